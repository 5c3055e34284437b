//go:build e2e && linux

package node

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The steps share one guest. The first two need a cluster without pinner, so the order matters.
func TestOnARealNode(t *testing.T) {
	l := startLab(t)
	t.Run("ScanReadsWhatTheNodeReports", l.scanReadsWhatTheNodeReports)
	t.Run("ARevisionOlderThanPinnerKeepsItsBuild", l.aRevisionOlderThanPinnerKeepsItsBuild)
	t.Run("APrivateImagePullsWithItsSecret", l.aPrivateImagePullsWithItsSecret)
	t.Run("ATenantsPodGainsNothingAtEitherPort", l.aTenantsPodGainsNothingAtEitherPort)
	t.Run("BothPinnedFormsRun", l.bothPinnedFormsRun)
	t.Run("AHostileBuildNeverRunsAndAFixIsFollowed", l.aHostileBuildNeverRunsAndAFixIsFollowed)
	t.Run("ACollectedDigestIsHealedOrKept", l.aCollectedDigestIsHealedOrKept)
}

func (l *lab) aRevisionOlderThanPinnerKeepsItsBuild(t *testing.T) {
	tag := l.registry.Image("shop:1")
	old := l.registry.Put("shop:1", index(t, "old shop", "old shop for arm"))
	// The node gives the second container an imageID in the first one's repository.
	oldCopy := l.registry.Put("store:1", index(t, "old shop", "old shop for arm"))
	l.deploy(t, "shop", tag, l.registry.Image("store:1"))
	l.reports(t, "shop", 1, old, old)
	first := l.running(t, "shop", 1)[0]
	l.runs(t, first, tag, "old shop")

	moved := l.registry.Put("shop:1", index(t, "new shop", "new shop for arm"))
	l.registry.Put("store:1", index(t, "new shop", "new shop for arm"))
	l.installChart(t, "TagAndDigest")
	l.awaitPinning(t, tag, moved)
	await(t, func() error {
		owners := l.Kubectl("get", "imagepins", "-l", "pinner.dev/adopted=true", "-o", "jsonpath={..ownerReferences[*].uid}")
		if strings.Count(owners.Stdout, string(first.OwnerReferences[0].UID)) != 2 {
			return fmt.Errorf("%s has not two adopted pins: %s", first.OwnerReferences[0].Name, owners)
		}
		return nil
	})

	l.Kubectl("delete", "pod", first.Name, "--wait=false").OK(t)
	replacement := l.running(t, "shop", 1)[0]
	l.runs(t, replacement, old, "old shop")
	equal(t, "the image of the copy", replacement.Spec.Containers[1].Image, oldCopy)

	l.Kubectl("rollout", "restart", "deployment/shop").OK(t)
	l.Kubectl("rollout", "status", "deployment/shop", "--timeout", patience.String()).OK(t)
	l.runs(t, l.running(t, "shop", 1)[0], moved, "new shop")
}

func (l *lab) aPrivateImagePullsWithItsSecret(t *testing.T) {
	l.installChart(t, "TagAndDigest")
	l.awaitPinning(t, l.registry.Image("open:1"), l.registry.Put("open:1", build(t, "open")))
	pinned := l.private.Put("ledger:1", index(t, "ledger", "ledger for arm"))
	create := []string{"run", "ledger", "--labels=app=ledger", "--image", l.private.Image("ledger:1")}
	l.Kubectl(create...).Refused(t, "Unauthorized")

	l.Kubectl("create", "secret", "docker-registry", "pull", "--docker-server", l.private.Host, "--docker-username", user, "--docker-password", password).OK(t)
	l.Kubectl(append(create, `--overrides={"spec": {"imagePullSecrets": [{"name": "pull"}]}}`)...).OK(t)
	l.runs(t, l.running(t, "ledger", 1)[0], pinned, "ledger")
}

func (l *lab) bothPinnedFormsRun(t *testing.T) {
	for _, c := range []struct{ form, app, tag string }{
		{form: "TagAndDigest", app: "tagged", tag: ":1"},
		{form: "Digest", app: "bare"},
	} {
		image := l.registry.Image(c.app + ":1")
		want := l.registry.Image(c.app) + c.tag + "@" + digestOf(l.registry.Put(c.app+":1", index(t, c.app, c.app+" for arm")))
		l.installChart(t, c.form)
		l.awaitPinning(t, image, want)
		l.deploy(t, c.app, image)
		l.runs(t, l.running(t, c.app, 1)[0], want, c.app)
	}
}

// runs checks the image that a pod names, and the build that its container prints.
func (l *lab) runs(t *testing.T, pod corev1.Pod, image, build string) {
	t.Helper()
	equal(t, "the image of "+pod.Name, pod.Spec.Containers[0].Image, image)
	equal(t, "the build of "+pod.Name, l.printed(t, pod), build)
}

func digestOf(pinned string) string {
	_, digest, _ := strings.Cut(pinned, "@")
	return digest
}
