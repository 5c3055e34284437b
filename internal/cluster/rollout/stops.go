package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// StopsName is that of the ConfigMap, in pinner's namespace, that holds the Stops.
	StopsName = "pinner-follow"
	// MaxStops bounds them. Past it, the namespace that has caused the most loses its oldest.
	MaxStops = 1000
	// lifted is what a person writes in place of a stop. Deleted, it would be found again.
	lifted = "lifted"
	// timeSuffix ends a second key, which keeps the time of a stop that is lifted.
	timeSuffix = ".at"
)

// Stops are the digests that follow must not roll to. Each value is a time, a workload and a cause, with spaces between.
type Stops map[string]string

// Cause is why a digest is stopped.
type Cause string

// The causes.
const (
	Failed     Cause = "failed"
	RolledBack Cause = "was rolled back"
)

// StopKey is a digest as a ConfigMap can have it for a key.
func StopKey(d digest.Digest) string { return strings.Replace(d.String(), ":", "-", 1) }

// Has reports whether a digest is stopped.
func (s Stops) Has(d digest.Digest) bool {
	value, ok := s[StopKey(d)]
	return ok && !strings.EqualFold(strings.TrimSpace(value), lifted)
}

// ReadStops asks the API server.
func ReadStops(ctx context.Context, cluster *kube.Client, namespace string) (Stops, error) {
	stored, err := kube.Get[corev1.ConfigMap](ctx, cluster, kube.ConfigMaps, namespace, StopsName)
	if apierrors.IsNotFound(err) {
		return Stops{}, nil
	} else if err != nil {
		return nil, err
	}
	return stored.Data, nil
}

// Stop adds the digests of a workload's rollout. One that has been stopped since the rollout started stays as it is, even if lifted.
func Stop(ctx context.Context, cluster *kube.Client, namespace string, w verdict.Workload, cause Cause, started time.Time, images []image.Ref) error {
	return retry.OnError(retry.DefaultRetry, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, func() error {
		stored, err := kube.Get[corev1.ConfigMap](ctx, cluster, kube.ConfigMaps, namespace, StopsName)
		if apierrors.IsNotFound(err) {
			stored = &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: StopsName}}
		} else if err != nil {
			return err
		}
		stops, now := Stops{}, time.Now().UTC().Format(time.RFC3339)
		maps.Copy(stops, stored.Data)
		for _, pinned := range images {
			key := StopKey(pinned.Digest())
			if last, _ := time.Parse(time.RFC3339, stops[key+timeSuffix]); !stops.Has(pinned.Digest()) && started.After(last) {
				stops[key], stops[key+timeSuffix] = fmt.Sprintf("%s %s %s with %.300s", now, w, cause, pinned.Name()), now
			}
		}
		if maps.Equal(stops, stored.Data) {
			return nil
		}
		stops.trim()
		if stored.Data = stops; stored.ResourceVersion == "" {
			_, err = kube.Create(ctx, cluster, kube.ConfigMaps, namespace, stored)
		} else {
			_, err = kube.Update(ctx, cluster, kube.ConfigMaps, namespace, StopsName, stored)
		}
		return err
	})
}

func (s Stops) trim() {
	for len(s) > 2*MaxStops {
		byNamespace := map[string][]string{}
		for key, value := range s {
			_, rest, _ := strings.Cut(value, " ")
			namespace, _, _ := strings.Cut(rest, "/")
			if _, hasStop := s[strings.TrimSuffix(key, timeSuffix)]; !hasStop || !strings.HasSuffix(key, timeSuffix) {
				byNamespace[namespace] = append(byNamespace[namespace], key)
			}
		}
		most := slices.MaxFunc(slices.Collect(maps.Values(byNamespace)), func(a, b []string) int { return len(a) - len(b) })
		oldest := slices.MinFunc(most, func(a, b string) int { return strings.Compare(s[a], s[b]) })
		delete(s, oldest)
		delete(s, oldest+timeSuffix)
	}
}
