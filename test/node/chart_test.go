//go:build e2e && linux

package node

import (
	"fmt"
	"testing"

	"pinner.dev/pinner/test/rig"
)

// installChart installs or upgrades the chart with an image of this build. It
// enforces, so that no pod passes unpinned. One replica is enough for one emulated core.
func (l *lab) installChart(t *testing.T, pinnedForm string, flags ...string) {
	t.Helper()
	l.registry.Put("pinner:test", pinnerImage(t, l.certs))
	l.Helm(fmt.Sprintf(`
enforce: true
replicas: 1
webhooks: {timeoutSeconds: 30}
policy:
  pinnedForm: %s
  registries: {allow: [%q, %q]}`, pinnedForm, l.registry.Host, l.private.Host),
		append(flags, "--set", "image.repository="+l.registry.Image("pinner"), "--set", "image.tag=test")...).OK(t)
	l.Kubectl("-n", rig.OwnNamespace, "rollout", "status", "deployment/pinner", "--timeout", patience.String()).OK(t)
	// A kubelet brings a changed ConfigMap after a minute or more, but at once if the pod changes.
	l.Kubectl("-n", rig.OwnNamespace, "annotate", "pods", "--all", "--overwrite", "example.com/form="+pinnedForm).OK(t)
}

// awaitPinning waits until a pod with an image would be admitted with another.
func (l *lab) awaitPinning(t *testing.T, image, want string) {
	t.Helper()
	await(t, func() error {
		out := l.Kubectl("run", "probe", "--image", image, "--dry-run=server", "-o", "jsonpath={.spec.containers[0].image}")
		if out.Stdout != want {
			return fmt.Errorf("%s is not pinned as %s: %s", image, want, out)
		}
		return nil
	})
}
