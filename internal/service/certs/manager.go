package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
)

const (
	// RotateAnnotation on the Secret asks for a Rotation.
	RotateAnnotation = "pinner.dev/rotate"

	// settleTime is for every API server to take in a changed configuration.
	settleTime     = 10 * time.Second
	steadyInterval = 5 * time.Second
	busyInterval   = 500 * time.Millisecond
	syncTimeout    = 15 * time.Second
)

// Managed says where pinner keeps the certificates that it makes itself.
type Managed struct {
	// Secret is namespace/name. It must exist, and may be empty.
	Secret string
	Names  []string
	// Mutating and Validating name the webhook configurations to write caBundle in.
	Mutating, Validating string
}

// Manager keeps the Secret current and its CAs published. Every replica runs one:
// writes are conditional on what was read, so they need no leader.
//
// The cert-controller library is not used because it replaces a CA in one step,
// which fails pods until every replica has the new certificate.
type Manager struct {
	Managed
	Cluster *kube.Client
	Log     *slog.Logger
	// Serve takes each new certificate. Report takes the outcome of each round.
	Serve  func(*tls.Certificate)
	Report func(ok bool)

	held secretData
	// trustedSince is when the configurations were first seen with the held bundle.
	trustedSince time.Time
}

// Check reports settings that could never work.
func (m Managed) Check() error {
	if namespace, name, _ := strings.Cut(m.Secret, "/"); namespace == "" || name == "" {
		return errors.New("--cert-secret is written NAMESPACE/NAME")
	}
	if len(m.Names) == 0 {
		return errors.New("--cert-secret needs --cert-names, such as pinner.pinner-system.svc")
	}
	_, err := secretData{}.advance(m.Names, "", false, time.Now())
	return err
}

// Run returns when ctx ends. While it fails, the last certificate is still served.
func (m *Manager) Run(ctx context.Context) {
	for i, name := range m.Names {
		m.Names[i] = strings.ToLower(strings.TrimSpace(name))
	}
	repeat(ctx, m.Log.With("secret", m.Secret), "cannot keep the certificate current", func(ctx context.Context) (bool, error) {
		steady, err := m.sync(ctx)
		if !apierrors.IsConflict(err) {
			m.Report(err == nil)
		}
		if err != nil && !apierrors.IsConflict(err) {
			m.trustedSince = time.Time{}
		}
		return steady && err == nil, err
	})
}

// repeat calls sync until ctx ends, and often until that reports that all is steady. It logs a lasting failure once.
func repeat(ctx context.Context, log *slog.Logger, failure string, sync func(context.Context) (steady bool, _ error)) {
	for lastError := ""; ctx.Err() == nil; {
		call, cancel := context.WithTimeout(ctx, syncTimeout)
		steady, err := sync(call)
		cancel()
		switch {
		case err == nil, apierrors.IsConflict(err), ctx.Err() != nil: // on a conflict, another replica has done it
			lastError = ""
		case err.Error() != lastError:
			lastError = err.Error()
			log.Error(failure, "error", err)
		}
		pause := busyInterval
		if steady {
			pause = steadyInterval
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (m *Manager) sync(ctx context.Context) (steady bool, err error) {
	// Read in this order, a configuration is never newer than the Secret, so no
	// replica can put an older bundle back.
	configs, configErr := readConfigs(ctx, m.Cluster, m.Mutating, m.Validating)
	namespace, name, _ := strings.Cut(m.Secret, "/")
	secret, err := m.Cluster.Secret(ctx, namespace, name)
	if err != nil {
		return false, err
	}
	data := secretData(secret.Data)
	if len(data) == 0 { // emptied by a forced upgrade, or new
		data = m.held
	}
	if len(data) == 0 { // replicas that are running may serve under the published CAs
		data = secretData{bundleKey: configs.published()}
	}
	if configErr != nil || !configs.have(data[bundleKey], bytes.Equal) || !bytes.Equal(data[bundleKey], m.held[bundleKey]) || m.trustedSince.IsZero() {
		m.trustedSince = time.Now()
	}
	if data, err = m.store(ctx, secret, data); err != nil {
		return false, err
	}
	err = errors.Join(configErr, configs.publish(ctx, m.Cluster, data[bundleKey]))
	if !bytes.Equal(data.pair(servingKey).Cert, m.held.pair(servingKey).Cert) {
		certificate, parseErr := data.pair(servingKey).Parse()
		if parseErr != nil {
			return false, parseErr
		}
		m.Serve(certificate)
		m.Log.Info("serving a managed certificate", "expires", certificate.Leaf.NotAfter)
	}
	if !bytes.Equal(data[bundleKey], m.held[bundleKey]) {
		m.trustedSince = time.Now()
	}
	m.held = data
	return data.pair(nextKey).Cert == nil && configs.allExist(), err
}

// store advances data, and writes it unless the Secret has that already.
func (m *Manager) store(ctx context.Context, secret *corev1.Secret, data secretData) (secretData, error) {
	typed, annotated := secret.Annotations[RotateAnnotation]
	asked := Rotation(strings.ToLower(strings.TrimSpace(typed)))
	data, err := data.advance(m.Names, asked, time.Since(m.trustedSince) >= settleTime, time.Now())
	if err != nil || !annotated && maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return data, err
	}
	if annotated && asked != RotateCA && asked != RotateCertificate {
		m.Log.Warn(fmt.Sprintf("%s is neither %s nor %s; nothing is rotated", RotateAnnotation, RotateCA, RotateCertificate), "value", typed)
	}
	delete(secret.Annotations, RotateAnnotation)
	secret.Data = data
	_, err = kube.Update(ctx, m.Cluster, kube.Secrets, secret.Namespace, secret.Name, secret)
	return data, err
}
