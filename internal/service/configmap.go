package service

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
)

// mountedPolicy follows the ConfigMap that the policy file is mounted from. A kubelet
// takes a minute or more to deliver a change, and the API server tells of it at once.
// Whichever has changed last is in force, so the file still works while the watch does not.
type mountedPolicy struct {
	folder, key string

	mu sync.Mutex
	// data is the ConfigMap's as last seen. It is waiting until choose has taken it.
	data      map[string]string
	isWaiting bool
	// replaced are the policies that the ConfigMap has had since the file last matched it.
	// The kubelet may still deliver one of them.
	replaced []string
	// file is the policy file as last seen, and chosen is what stands for it.
	file, chosen []byte
	// isSource is set once the two have been the same. Until then the file may come from elsewhere.
	isSource bool
}

// followConfigMap does nothing unless --config-map is given.
func (s *Service) followConfigMap(ctx context.Context) error {
	o := s.options
	if s.mounted = new(mountedPolicy); o.ConfigMap == "" {
		return nil
	}
	if o.Config == nil || o.Namespace == "" || o.Cluster == nil {
		return errors.New("--config-map needs --config, --namespace and cluster access")
	}
	s.mounted.folder, s.mounted.key = filepath.Split(o.Config[0])
	query := kube.Query{Namespace: o.Namespace, Fields: "metadata.name=" + o.ConfigMap}
	s.background.Go(func() { o.Cluster.Follow(ctx, kube.ConfigMaps, query, s.mounted.sink(o.Log)) })
	return nil
}

func (m *mountedPolicy) sink(log *slog.Logger) kube.Sink {
	var wasFailing bool
	return kube.Sink{
		Change: func(object kube.Raw, exists bool) {
			if configMap := new(corev1.ConfigMap); exists && workload.Decode(object, configMap) == nil {
				m.see(configMap)
			}
		},
		Health: func(err error) {
			defer func() { wasFailing = err != nil }()
			if err != nil && !wasFailing {
				log.Warn("cannot watch the policy's ConfigMap, so a change applies only once the kubelet has delivered it", "error", err)
			}
		},
	}
}

func (m *mountedPolicy) see(configMap *corev1.ConfigMap) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !maps.Equal(configMap.Data, m.data) {
		if previous, exists := m.data[m.key]; exists && m.isSource {
			m.replaced = append(m.replaced, previous)
		}
		// The first sight of what the file has is no news, and must not undo the file's next change.
		policy, exists := configMap.Data[m.key]
		m.isWaiting = exists && (m.data != nil || policy != string(m.file))
		m.data = configMap.Data
		m.compare()
	}
}

// compare notes when the file has caught up with the ConfigMap.
func (m *mountedPolicy) compare() {
	if policy, exists := m.data[m.key]; exists && policy == string(m.file) {
		m.isSource = true
		m.replaced = nil
	}
}

// hasNews reports whether choose would take a new policy from the ConfigMap.
func (m *mountedPolicy) hasNews() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.canTake()
}

// choose takes the content of the policy file, and returns the policy to apply.
func (m *mountedPolicy) choose(file []byte) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !bytes.Equal(file, m.file) {
		m.file = file
		m.compare()
		if !slices.Contains(m.replaced, string(file)) {
			m.chosen = file
		}
	}
	if m.canTake() {
		m.chosen = []byte(m.data[m.key])
		m.isWaiting = false
	}
	return m.chosen
}

func (m *mountedPolicy) canTake() bool { return m.isWaiting && m.isSource && m.othersHaveArrived() }

// othersHaveArrived reports whether the folder has the ConfigMap's other files. Keys
// are read from there, and a new policy must not be paired with old ones.
func (m *mountedPolicy) othersHaveArrived() bool {
	for name, want := range m.data {
		if name == m.key {
			continue
		}
		if content, err := os.ReadFile(filepath.Join(m.folder, name)); err != nil || string(content) != want {
			return false
		}
	}
	return true
}
