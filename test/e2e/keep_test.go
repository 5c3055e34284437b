//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pinner.dev/pinner/test/rig"
)

func TestKeptDigestsOutlastTheRegistrysCollector(t *testing.T) {
	t.Parallel()
	c, registry := rig.StartCluster(t), rig.StartRegistry(t)
	c.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(t)
	c.Kubectl("wait", "--for=condition=Established", "crd", "--all").OK(t)
	inPod, inLock, unused := registry.Push("app:1"), registry.Push("app:1"), registry.Push("app:1")
	registry.Push("app:1")
	pod := created(t, c, rig.Pod(inPod))
	c.Apply(imageLock("images", inLock)).OK(t)
	config := rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(registry.Host, registry.CAFile))
	keep := func(flags ...string) string {
		return rig.CLI(t, append([]string{"keep", "--kubeconfig", c.Kubeconfig, "--config", config}, flags...)...).OK(t)
	}
	contains(t, keep("--dry-run"), "dry run: 6 tagged, 0 present")
	contains(t, keep(), "6 tagged, 0 present", registry.Image("app:pinner-keep-"+strings.TrimPrefix(digestIn(inPod), "sha256:")))
	equal(t, "a second run", keep(), "0 tagged, 6 present, 0 pruned, 0 left, 0 failed\n")

	registry.CollectGarbage()
	equal(t, "what is left", fmt.Sprint(registry.Has(inPod), registry.Has(inLock), registry.Has(unused)), "true true false")
	rig.CLI(t, "scan", "--kubeconfig", c.Kubeconfig, "--config", config, "--only", "missing").OK(t) // it asks for every child

	c.Kubectl("delete", "pod", pod.Name).OK(t)
	contains(t, keep("--prune"), "cannot delete a tag from app", "3 present, 0 pruned, 3 left")
	equal(t, "the digest whose tag stays", registry.Has(inPod), true)
}
