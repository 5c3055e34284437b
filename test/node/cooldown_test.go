//go:build e2e && linux

package node

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/test/rig"
)

func (l *lab) aHostileBuildNeverRunsAndAFixIsFollowed(t *testing.T) {
	const age = time.Minute
	tag := l.registry.Image("cooled:1")
	old := l.registry.Put("cooled:1", build(t, "old build"))
	install := func(ban string) {
		l.installChart(t, "TagAndDigest", "--set-json", fmt.Sprintf(`policy.cooldown=[{"images": [%q], "age": %q}]`, l.registry.Image("cooled"), age),
			"--set-json", fmt.Sprintf(`policy.follow=[{"images": [%q]}]`, l.registry.Image("cooled")), "--set", "policy.watch.every=2s", "--set", "policy.cache.ttl=0s", "--set-json", "policy.deniedDigests=["+ban+"]")
	}
	install("")
	l.awaitPinning(t, tag, old)
	l.deploy(t, "cooled", tag)
	l.Kubectl("create", "cronjob", "nightly", "--schedule=0 0 29 2 *", "--image", tag).OK(t)
	l.runs(t, l.running(t, "cooled", 1)[0], old, "old build")
	await(t, func() error {
		if !strings.Contains(l.Kubectl("get", "imagesightings", "-n", rig.OwnNamespace).Stdout, tag) {
			return errors.New("the tag has no sighting")
		}
		return nil
	})

	hostile := l.registry.Put("cooled:1", build(t, "hostile build"))
	contains := func(out rig.Output, part string) {
		if out.OK(t); !strings.Contains(out.Stderr, part) {
			t.Errorf("%q is missing from %s", part, out)
		}
	}
	contains(l.Kubectl("rollout", "restart", "deployment/cooled"), "holds "+digestOf(hostile))
	l.Kubectl("create", "job", "tonight", "--from=cronjob/nightly").OK(t)
	install(fmt.Sprintf(`{"digest": %q}`, hostile))
	l.Kubectl("rollout", "status", "deployment/cooled", "--timeout", patience.String()).OK(t)
	l.runs(t, l.running(t, "cooled", 1)[0], old, "old build")
	l.runs(t, l.Pods("job-name=tonight")[0], old, "old build")

	pushed, fixed := time.Now(), l.registry.Put("cooled:1", build(t, "fixed build"))
	l.Kubectl("wait", "--for=jsonpath={.metadata.annotations.deployment\\.kubernetes\\.io/revision}=3", "deployment/cooled", "--timeout", (age + patience).String()).OK(t)
	if waited := time.Since(pushed); waited < age {
		t.Errorf("the fix was rolled after %s", waited)
	}
	l.Kubectl("rollout", "status", "deployment/cooled", "--timeout", patience.String()).OK(t)
	l.runs(t, l.running(t, "cooled", 1)[0], fixed, "fixed build")
	if strings.Contains(l.Kubectl("get", "imagepins", "-o", "yaml").OK(t), digestOf(hostile)) {
		t.Error("a revision has had the hostile build")
	}
	l.Kubectl("delete", "deployment/cooled", "cronjob/nightly", "--wait=false").OK(t)
}
