package trust_test

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/trust/evidence"
)

const (
	provenance = "https://slsa.dev/provenance/v1"
	sbom       = "https://spdx.dev/Document"
	byRelease  = "verify: [{images: [REG], signedBy: [release]}]\n"
)

// world has a registry, a cluster, a Sigstore, and the keys that its policies name.
type world struct {
	*testing.T
	registry             *registrytest.Registry
	cluster              *kubetest.Server
	sigstore             *sigstoretest.Sigstore
	release, next, thief *sigstoretest.Key
	images               int
}

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, registry: registrytest.New(t), cluster: kubetest.New(t), sigstore: sigstoretest.New(t),
		release: sigstoretest.NewKey(t), next: sigstoretest.NewKey(t), thief: sigstoretest.NewKey(t),
	}
	w.cluster.Keep(evidence.Resource)
	w.cluster.Keep(pin.Resource)
	return w
}

// policy adds the allow-list, and unless text has its own, the signers release and next.
// REG is the registry, and ROOT, RELEASE and NEXT are the root and the keys.
func (w *world) policy(text string) string {
	if !strings.Contains(text, "signers:") {
		text += "\nsigners: {release: {keys: [RELEASE]}, next: {keys: [NEXT]}}"
	}
	quoted := func(s string) string { return fmt.Sprintf("%q", s) }
	values := map[string]string{
		"[REG]": "[" + quoted(w.registry.Host) + "]", "REG": w.registry.Host, "ROOT": quoted(string(w.sigstore.TrustedRoot())),
		"RELEASE": quoted(w.release.PEM()), "NEXT": quoted(w.next.PEM()),
	}
	// The first choice passes over base64, which can spell the others by chance.
	words := regexp.MustCompile(`[A-Za-z0-9+/]{24,}|\[REG\]|REG|ROOT|RELEASE|NEXT`)
	return servicetest.Allow(w.registry) + words.ReplaceAllStringFunc(text, func(word string) string { return cmp.Or(values[word], word) })
}

func (w *world) start(text string, options ...func(*service.Options)) *servicetest.Pinner {
	w.Helper()
	return servicetest.Start(w.T, w.policy(text), options...)
}

// inCluster is an option that gives a pinner the evidence store.
func (w *world) inCluster(o *service.Options) {
	o.Cluster, o.Namespace = w.cluster.Client, "pinner-system"
}

// change returns once the policy is in force.
func (w *world) change(p *servicetest.Pinner, text string) {
	w.Helper()
	w.afterReload(p, func() { servicetest.WriteFile(w.T, p.PolicyFile, w.policy(text)) })
}

func (w *world) afterReload(p *servicetest.Pinner, edit func()) {
	w.Helper()
	before := strings.Count(p.Log.String(), "policy in force")
	edit()
	servicetest.Eventually(w.T, "the new policy", func() bool { return strings.Count(p.Log.String(), "policy in force") > before })
}

// attachment makes a layer for a digest.
type attachment func(digest.Digest) sigstoretest.Signed

func attests(attest func(digest.Digest, string, []byte) sigstoretest.Signed, predicateType, predicate string) attachment {
	return func(d digest.Digest) sigstoretest.Signed { return attest(d, predicateType, []byte(predicate)) }
}

// build is an image in the repository app.
type build struct {
	tag, pinned string
	digest      digest.Digest
}

func (w *world) push(attachments ...attachment) build {
	w.images++
	name := fmt.Sprint("app:", w.images)
	b := build{tag: w.registry.Image(name), digest: w.registry.Push(name)}
	b.pinned = b.tag + "@" + b.digest.String()
	w.attach(b, attachments...)
	return b
}

func (w *world) attach(b build, attachments ...attachment) {
	for _, a := range attachments {
		w.registry.Attach("app", b.digest, a(b.digest))
	}
}

func (w *world) mustRun(p *servicetest.Pinner, b build) {
	w.Helper()
	p.Run(b.tag).MustRun(w.T, b.pinned)
}

// mustRefuse takes a pinned image too, since /mutate pins whatever the signatures say.
func (w *world) mustRefuse(got servicetest.Admission, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if got.Allowed || !strings.Contains(got.Message, part) {
			w.Errorf("want a refusal with %q, got allowed %t: %s", part, got.Allowed, got.Message)
		}
	}
}
