//go:build e2e

package e2e

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/test/rig"
)

const verifyingValues = `
policy:
  registries: {allow: [registry.example]}
  signers: {release: {keys: [2026.pub]}}
  verify: [{images: [registry.example], signedBy: [release]}]
`

func evidenceRef(name string) image.Ref {
	ref, _ := image.Parse("registry.example/app@" + digest.FromString(name).String())
	return ref
}

// bulk is 9 MB of JSON that compresses as badly as base64 can.
func bulk(seed byte) []byte {
	data := make([]byte, 9_000_000*3/4)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return fmt.Appendf(nil, "%q", base64.StdEncoding.EncodeToString(data))
}

// installOldestChart leaves the CRD that Helm never upgrades, and values that --reuse-values carries on.
func installOldestChart(t *testing.T, c *rig.Cluster) {
	t.Helper()
	c.Tool("helm", "", "install", "pinner", rig.OldestChart(t), "-n", rig.OwnNamespace, "--create-namespace", "--set", leastValues).OK(t)
}

func TestTheEvidenceStoreUnderTheChartsRights(t *testing.T) {
	t.Parallel()
	c, clock := rig.StartCluster(t), servicetest.NewClock()
	installOldestChart(t, c)
	account, err := kube.Connect(c.KubeconfigOf(rig.OwnNamespace, "pinner"))
	rig.Must(t, err)
	replica := func() *evidence.Store {
		return evidence.New(account, kubetest.Digests(account), rig.OwnNamespace, slog.New(slog.DiscardHandler), clock.Now)
	}
	own := func(args ...string) rig.Output {
		return c.Kubectl(append([]string{"-n", rig.OwnNamespace}, args...)...)
	}
	names := func() []string { return strings.Fields(own("get", "imageevidences", "-o", "name").OK(t)) }
	small := []byte(`{"signatures":[]}`)
	put := func(name string) error { return replica().Put(t.Context(), "", evidenceRef(name), small, "") }
	key := rig.WriteFile(t, t.TempDir(), "cosign.pub", sigstoretest.NewKey(t).PEM())

	t.Run("an upgrade from the oldest chart works, and says that the CRD is missing", func(t *testing.T) {
		contains(t, fmt.Sprint(put("first")), "give it the Role")
		notes := c.Helm(verifyingValues, "--reuse-values", "--set-file", "trustFiles.2026.pub="+key).OK(t)
		contains(t, notes, "ImageEvidence CRD is MISSING", "ImageLock CRD is MISSING")
		rig.Eventually(t, func() error {
			if err := put("first"); !errors.Is(err, evidence.ErrNoCRD) {
				return errors.Join(errors.New("the CRD is not missed"), err)
			}
			return nil
		})
		_, err := replica().Get(t.Context(), "", evidenceRef("first"))
		equal(t, "a read", err, evidence.ErrNone)

		c.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(t)
		rig.Eventually(t, func() error { return put("first") })
		contains(t, own("get", "imageevidences").OK(t), "registry.example/app", evidenceRef("first").Digest().String())
		equal(t, "the notes still miss the CRD", strings.Contains(c.Helm("", "--reuse-values").OK(t), "MISSING"), false)
	})

	t.Run("only pinner writes, and only in its namespace", func(t *testing.T) {
		first := names()[0]
		forged := strings.ReplaceAll(own("get", first, "-o", "yaml").OK(t), filepath.Base(first), "forged")
		own("create", "role", "all", "--verb=*", "--resource=imageevidences").OK(t)
		own("create", "rolebinding", "all", "--role=all", "--user=dev").OK(t)
		rig.Eventually(t, func() error {
			if out := c.Tool("kubectl", forged, "create", "--as=dev", "--dry-run=server", "-f", "-"); !strings.Contains(out.Stderr, "only pinner writes evidence") {
				return errors.New(out.String())
			}
			return nil
		})
		c.Tool("kubectl", forged, "create", "--dry-run=server", "-f", "-").OK(t) // as a restore does
		for _, patch := range []string{`{"spec":{"data":"AAAA"}}`, `{"metadata":{"annotations":{"pinner.dev/digest":"other"}}}`, `{"metadata":{"annotations":null}}`} {
			own("patch", first, "--type=merge", "-p", patch).Refused(t, "only pinner writes evidence")
		}
		own("label", first, "seen=yes").OK(t)
		elsewhere := evidence.New(account, kubetest.Digests(account), rig.Namespace, slog.New(slog.DiscardHandler), clock.Now)
		contains(t, fmt.Sprint(elsewhere.Put(t.Context(), "", evidenceRef("first"), small, "")), "may not keep evidence in namespace team")
		own("delete", first).OK(t)
	})

	t.Run("two replicas write 9 MB at once, and one's content is read whole", func(t *testing.T) {
		contents := [][]byte{bulk(1), bulk(2)}
		var writers sync.WaitGroup
		for _, content := range contents {
			writers.Go(func() { equal(t, "a write", replica().Put(t.Context(), "", evidenceRef("large"), content, ""), nil) })
		}
		writers.Wait()
		got, err := replica().Get(t.Context(), "", evidenceRef("large"))
		rig.Must(t, err)
		equal(t, "content", bytes.Equal(got, contents[0]) || bytes.Equal(got, contents[1]), true)
		equal(t, "objects", len(names()), 9)
	})

	c.StartControllers()

	t.Run("what a pod, a scale-up or a rollback needs is not collected", func(t *testing.T) {
		needed := []string{"pod", "idle", "old", "current"}
		for _, name := range needed {
			rig.Must(t, put(name))
		}
		created(t, c, rig.Pod(evidenceRef("pod").String()))
		c.Apply(deployment("idle", evidenceRef("idle").String(), 0)).OK(t)
		for revisions, name := range []string{"old", "current"} {
			c.Apply(workload("DaemonSet", "agent", evidenceRef(name).String(), "")).OK(t)
			rig.Eventually(t, func() error {
				if len(strings.Fields(c.Field("controllerrevisions", ".items[*].metadata.name"))) <= revisions {
					return errors.New("a revision is missing")
				}
				return nil
			})
		}
		for _, pause := range []time.Duration{time.Hour, evidence.Grace} {
			equal(t, "objects before the grace has passed", len(names()), 9+len(needed))
			clock.Advance(pause)
			rig.Must(t, replica().Collect(t.Context()))
		}
		equal(t, "objects", len(names()), len(needed))
		for _, name := range needed {
			_, err := replica().Get(t.Context(), "", evidenceRef(name))
			equal(t, name, err, nil)
		}
	})

	t.Run("evidence holds up no deletion", func(t *testing.T) {
		own("delete", names()[0], "--cascade=foreground", "--timeout=60s").OK(t)
		c.Kubectl("delete", "namespace", rig.OwnNamespace, "--timeout=90s").OK(t)
	})
}

func TestTheChartsTrustValues(t *testing.T) {
	t.Parallel()
	const text = "\ufeffone\r\ntwo: \"2\"\r\n"
	file := rig.WriteFile(t, t.TempDir(), "file", text)
	out := rig.Run(t, rig.Command(t.Context(), t, "helm", "template", "pinner", rig.Path("deploy/helm/pinner"), "--set", leastValues+",tuf.mirror=https://tuf.example",
		"--set-file", "trustFiles.2026.pub="+file+`,trustFiles.root\.json=`+file+",tuf.root="+file)).OK(t)
	anchor := "tuf-root-" + digest.FromString(text).Encoded()[:8] + ".json"
	contains(t, out, fmt.Sprintf(`"2026.pub": %q`, text), fmt.Sprintf(`"root.json": %q`, text), fmt.Sprintf("%s: %q", anchor, text),
		"--tuf-root=/etc/pinner/policy/"+anchor, "--tuf-mirror=https://tuf.example")
	equal(t, "may list workloads with no verify rule", strings.Contains(out, "kind: ClusterRole, name: pinner-evidence"), false)
	for _, mode := range []string{"managed", "certManager", "secret,certificates.secretName=s,certificates.caBundle=BEGIN CERTIFICATE"} {
		contains(t, render(t, leastValues, "certificates.mode="+mode).OK(t), `{name: PINNER_NAMESPACE, value: "pinner-system"}`)
	}
	for setting, want := range map[string]string{"trustFiles.policy.yaml=x": "another name", "trustFiles.keys/a=x": "keys/a", "trustFiles.empty=": "trustFiles", "tuf.mirror=tuf.example": "mirror"} {
		render(t, leastValues, setting).Refused(t, want)
	}
}
