package validate_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

const (
	bans   = "deniedDigests: [{digest: DIGEST, reason: CVE-1}]\n"
	denied = `DeniedDigest: the policy denies DIGEST ("CVE-1"); roll out another build`
)

func TestOnlyAnExemptionGetsPastABan(t *testing.T) {
	for _, c := range []struct{ name, policy, image, denial string }{
		{"by tag", "", "REG/app:1", denied},
		{"before the digest is required", "requireDigest: true", "REG/app:1", denied + `. container "c0", image "REG/app:1": NotPinned: the policy requires a digest; add one, as pinner pin does`},
		{"in another repository", "", "REG/other@DIGEST", denied},
		{"beside another tag", "", "REG/app:2@DIGEST", denied},
		{"CheckOnly", "exceptions: [{name: e, images: [REG], effect: CheckOnly}]", "REG/app:1", denied},
		{"Skip", "exceptions: [{name: e, images: [REG], effect: Skip}]", "REG/app@DIGEST", denied},
		{"a tag under Skip", "exceptions: [{name: e, images: [REG], effect: Skip}]", "REG/app:1", ""},
	} {
		f := start(t, bans+c.policy)
		pod := f.pod(c.image)
		equal(t, c.name, f.validate(t, servicetest.Create(pod)), answer{Denial: f.about(c.image, c.denial)})
		equal(t, c.name+", running", f.validate(t, servicetest.Update(pod, pod)), answer{})
	}
}

func TestAnIndexThatCannotBeReadPassesNoBanInSilence(t *testing.T) {
	f := start(t, bans)
	for _, written := range []string{"REG/app:1" + given, "REG/private" + given} {
		f.Admit(f.pod(written)).MustRun(t, f.expand(written)).MustWarn(t, "could not be searched for denied digests")
	}
}

func TestARewriteTakesNoImageOutFromUnderVerify(t *testing.T) {
	for _, other := range []string{"namespaces: [prod]", "selector: {matchLabels: {a: b}}", "actions: [Warn]"} {
		f := start(t, fmt.Sprintf("signers: {ci: {keys: [%q]}}\nrewrites: [{from: public.example/app, to: REG/app}]\n"+
			"verify: [{name: public, images: [public.example], signedBy: [ci]}, {images: [REG], %s, signedBy: [ci]}]", sigstoretest.NewKey(t).PEM(), other))
		if a := f.Run("public.example/app:1"); a.Allowed || !strings.Contains(a.Message, "Unverified") {
			t.Errorf("with %s: %+v", other, a)
		}
	}
}

func TestWithNoClusterRequireLockAdmitsNothing(t *testing.T) {
	f := start(t, "requireLock: true")
	for _, written := range []string{"REG/app:1", "REG/app@DIGEST"} {
		if a := f.Admit(f.pod(written)); a.Allowed || !strings.Contains(a.Message, "NotLocked") || !strings.Contains(a.Message, "--kubeconfig") {
			t.Errorf("%s: %+v", written, a)
		}
	}
}

func TestATemplateFailsOnlyOnADigestThatItSpellsOut(t *testing.T) {
	f := start(t, bans)
	equal(t, "digest", f.validate(t, servicetest.Create(templates(f.pod("REG/app@DIGEST"))[0])), answer{Denial: f.about("REG/app@DIGEST", denied)})
	equal(t, "tag", f.validate(t, servicetest.Create(templates(f.pod("REG/app:1"))[0])), answer{Warnings: f.about("REG/app:1", denied)})
}

func TestAChangeThatKeepsAForbiddenImageIsWarnedOf(t *testing.T) {
	const consequence = " (the template had this image already, so the change is admitted, but its new pods will be refused)"
	for _, c := range []struct {
		policy, image, warning string
		asks                   bool
	}{
		{image: "REG/app", warning: latest + consequence},
		{image: "foreign.example/app:1", warning: foreign + consequence},
		{policy: "actions: [Warn]", image: "REG/app", warning: latest},
		{policy: "actions: [Audit]", image: "REG/app"},
		{image: "REG/app:2"},
		{policy: bans, image: "REG/app@DIGEST", warning: denied + consequence},
		{policy: bans, image: "REG/app:1", warning: denied + consequence, asks: true},
		{policy: bans, image: "REG/broken:1", asks: true},
	} {
		f := start(t, c.policy)
		changed := f.pod(c.image)
		changed.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "NEW", Value: "1"}}
		after := templates(changed)
		for i, before := range templates(f.pod(c.image)) {
			req := servicetest.Update(before, after[i])
			equal(t, req.Kind.Kind+" with "+c.image, f.validate(t, req), answer{Warnings: f.about(c.image, c.warning)})
		}
		equal(t, "asked about "+c.image, f.registry.Counts().Total() > 0, c.asks)

		before := templates(f.pod(c.image))[0].(*appsv1.Deployment)
		scaled := before.DeepCopy()
		scaled.Spec.Replicas, scaled.Labels = new(int32(3)), map[string]string{"seen": "yes"}
		equal(t, "scaling with "+c.image, f.validate(t, servicetest.Update(before, scaled)), answer{})
	}
}

func TestARefusalNamesTheEntryThatApplied(t *testing.T) {
	other := registrytest.New(t)
	f := start(t, `namespaces: [{match: [a], forbiddenTags: [dev]}, {match: [b, "c-*"], allow: ["*"]}]`)
	in := func(namespace, image string) string {
		pod := f.pod(image)
		pod.Namespace = namespace
		return f.validate(t, servicetest.Create(pod)).Denial
	}
	equal(t, "an entry with no allow-list", in("a", "foreign.example/app:1"), f.about("foreign.example/app:1", foreign))
	equal(t, "an internal address", in("c-1", other.Image("app:1")), f.about(other.Image("app:1"), fmt.Sprintf(
		`RegistryNotAllowed: registry %[1]s has an internal address, which "*" does not cover; have %[1]s named in namespaces[1].allow (the entry that matches [b c-*])`, other.Host)))
	in("a", "REG/app:1")
	in("team", "REG/app")
	var entries []string
	for _, r := range f.Records()[1:] {
		entries = append(entries, r.NamespaceRule)
	}
	equal(t, "records", entries, []string{"namespaces[0]", "namespaces[1]", "", ""})
}
