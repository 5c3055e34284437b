//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/test/rig"
)

// BenchmarkAbuseLocks sends pods that are off their locks. Each makes pinner read its namespace's locks again,
// and is refused for another reason if that read times out.
func BenchmarkAbuseLocks(b *testing.B) {
	for _, c := range []struct {
		name                                   string
		namespaces, locks, entries, nameLength int
	}{
		{name: "full-locks-in-one-namespace", namespaces: 1, locks: 16, entries: lock.MaxEntries, nameLength: 16},
		{name: "full-locks-in-many-namespaces", namespaces: 16, locks: 1, entries: lock.MaxEntries, nameLength: 16},
		{name: "longest-entries", namespaces: 1, locks: 16, entries: lock.MaxEntries, nameLength: 230},
		{name: "small-locks", namespaces: 1, locks: 2000, entries: 1, nameLength: 16},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster, healthy := rig.StartCluster(b), newOrdinaryRegistry(b)
			cluster.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(b)
			cluster.Kubectl("wait", "--for=condition=Established", "crd/imagelocks.pinner.dev").OK(b)
			f := flood{clients: 256, refusal: image.NotLocked}
			var writes errgroup.Group
			writes.SetLimit(4)
			for i := range c.namespaces {
				namespace := fmt.Sprint("team-", i)
				cluster.CreateNamespace(namespace)
				f.bodies = append(f.bodies, reviewOf(namespace, healthy.Pinned("unlisted:1")))
				for j := range c.locks {
					writes.Go(func() error {
						_, err := kube.Create(b.Context(), cluster.Client, lock.Resource, namespace, lockObject(fmt.Sprint("lock-", j), c.entries, c.nameLength))
						return err
					})
				}
			}
			rig.Must(b, writes.Wait())
			policy := rig.Allow(healthy.Host, healthy.CAFile) + `namespaces: [{match: ["team-*"], requireLock: true}]`
			p := rig.NewPinner(b, policy, "--kubeconfig", cluster.Kubeconfig)
			f.run(b, p, healthy)
			rig.Eventually(b, func() error {
				if held := p.Metric("pinner_locks"); held != float64(c.namespaces*c.locks) {
					return fmt.Errorf("pinner holds %v locks", held)
				}
				return nil
			})
		})
	}
}

func lockObject(name string, entries, nameLength int) *lock.Object {
	object := new(lock.Object)
	object.APIVersion, object.Kind = lock.Resource.APIVersion, "ImageLock"
	object.Name = name
	for i := range entries {
		tag := fmt.Sprintf("registry.example/%s:%s-%d", strings.Repeat("a", nameLength), name, i)
		object.Spec.Images = append(object.Spec.Images, lock.Entry{Image: tag, Digest: digest.FromString(tag)})
	}
	return object
}
