//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// TestLocksAndEvidenceOpenInBothDirections has each build take over in an outage, so that only what the other has stored can admit a pod.
func TestLocksAndEvidenceOpenInBothDirections(t *testing.T) {
	t.Parallel()
	c, registry, certs, key := rig.StartCluster(t), registrytest.New(t), rig.NewCerts(t), sigstoretest.NewKey(t)
	applyCRDs := func(chart string) {
		c.Kubectl("apply", "-f", filepath.Join(chart, "crds")).OK(t)
		c.Kubectl("wait", "--for=condition=Established", "crd", "--all").OK(t)
	}
	applyCRDs(rig.ReleasedChart(t))
	c.CreateNamespace(rig.OwnNamespace)
	policy := rig.Allow(registry.Host, registry.CAFile) +
		fmt.Sprintf("signers: {release: {keys: [%q]}}\nverify: [{images: ['*'], signedBy: [release]}]\nrequireLock: true\n", key.PEM())
	p := rig.StartBinary(t, rig.ReleasedBinary(t), certs, policy, "--kubeconfig", c.Kubeconfig, "--namespace", rig.OwnNamespace)
	c.Register(p.URL(), certs, "v1")

	var builds []string
	admitsAll := func() {
		t.Helper()
		for _, pinned := range builds {
			tag, _, _ := strings.Cut(pinned, "@")
			equal(t, "the image from "+p.Binary, created(t, c, rig.Pod(tag)).Spec.Containers[0].Image, pinned)
		}
	}
	store := func(name string) {
		t.Helper()
		pinned := registry.Pinned(name + ":1")
		registry.Attach(name, digest.Digest(digestIn(pinned)), key.Signature(digest.Digest(digestIn(pinned))))
		registry.Push(name + ":1")
		c.Apply(imageLock(name, pinned)).OK(t)
		builds = append(builds, pinned)
		admitsAll()
		rig.Eventually(t, func() error {
			if n := strings.Count(c.Kubectl("get", "imageevidence", "-A", "-o", "name").OK(t), "\n"); n != len(builds) {
				return fmt.Errorf("there is evidence of %d builds", n)
			}
			return nil
		})
	}
	takeOver := func(binary string) {
		t.Helper()
		p.Kill()
		registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		p.Binary = binary
		p.Start()
		admitsAll()
		registry.Intercept(nil)
	}
	store("released")
	takeOver(rig.Binary())
	applyCRDs(rig.Path("deploy/helm/pinner"))
	takeOver(rig.Binary())
	store("present")
	rig.Eventually(t, func() error {
		if c.Field("imagelock/present", ".status") == "" {
			return fmt.Errorf("%s has written no status", p.Binary)
		}
		return nil
	})
	takeOver(rig.ReleasedBinary(t))
}
