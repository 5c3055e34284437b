package audit_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/verdict"
)

// expectMarks compares a line for each image: its workload, its pods, and pinned, signed and locked.
func (f *fixture) expectMarks(pol *policy.Policy, scope audit.Scope, want ...string) *audit.Audit {
	f.t.Helper()
	result, err := f.scanner(pol).Audit(f.t.Context(), scope)
	f.must(err)
	words := map[audit.State]string{audit.Yes: "yes", audit.No: "no", audit.Excepted: "excepted", audit.Unknown: "unknown", audit.NotRequired: "-"}
	word := func(m audit.Mark) string { return strings.TrimSpace(words[m.State] + " " + m.Note) }
	var got []string
	for _, img := range result.Images {
		got = append(got, fmt.Sprintf("%s %d: %s, %s, %s", img.Name, img.Pods, word(img.Pinned), word(img.Signed), word(img.Locked)))
	}
	equal(f.t, got, want)
	return result
}

// signedPolicy wants a signature on the repository app, and signs a new digest for each word.
func (f *fixture) signedPolicy(words ...string) string {
	key := sigstoretest.NewKey(f.t)
	for _, word := range words {
		d := f.registry.Push("app:" + word)
		f.registry.Attach("app", d, key.Signature(d))
		f.name(word, d)
	}
	return fmt.Sprintf("signers: {release: {keys: [%q]}}\nverify: [{images: [REG/app], signedBy: [release]}]\n", key.PEM())
}

func TestAuditCountsOnlyAVerifiedDigestAsSigned(t *testing.T) {
	f := newFixture(t)
	rules := f.signedPolicy("A", "B")
	f.push("C", "app:C")
	f.push("D", "other:1")
	f.put("Pod/banned", spec("REG/app:B@$B"))
	f.put("Pod/by-tag", spec("REG/app:A"))
	f.put("Pod/signed", spec("REG/app:A@$A"))
	f.put("Pod/uncovered", spec("REG/other:1@$D"))
	f.put("Pod/unsigned", spec("REG/app:C@$C"))
	f.put("Deployment/idle", replicas(0, "REG/app:A"))
	f.expectMarks(f.policy(rules+"deniedDigests: [{digest: '$B', reason: CVE}]"), audit.Scope{},
		"idle 0: unknown no pod yet, unknown no pod yet, -",
		"banned 1: yes, yes release, -",
		"by-tag 1: no, no not pinned, -",
		"signed 1: yes, yes release, -",
		"uncovered 1: yes, -, -",
		"unsigned 1: yes, no, -")
}

func TestAuditGuessesNothingThatItCouldNotCheck(t *testing.T) {
	f := newFixture(t)
	pol := f.policy(f.signedPolicy("A"))
	f.put("Pod/web", spec("REG/app:A@$A"))
	f.cluster.Before(func(req *http.Request) int32 {
		return map[string]int32{"/apis/pinner.dev/v1alpha1/imagelocks": http.StatusForbidden, "/apis/pinner.dev/v1alpha1": http.StatusForbidden}[req.URL.Path]
	})
	f.expectMarks(pol, audit.Scope{Offline: true}, "web 1: yes, unknown offline, unknown locks not read")
	f.registry.Expect(t, registrytest.Counts{})

	f.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	audit := f.expectMarks(pol, only(verdict.Unpinned), "web 1: yes, unknown Unavailable, unknown locks not read")
	f.expect(audit.Report, "unchecked web Unavailable")
}

func TestAuditUnderRequireLockAndExceptions(t *testing.T) {
	f := newFixture(t)
	rules := f.signedPolicy("A", "B")
	f.push("C", "app:C")
	f.put("ImageLock/images", "spec: {images: [{image: 'REG/app:A', digest: '$A'}]}")
	f.put("Pod/behind", spec("REG/app:A@$B"))
	f.put("Pod/locked", spec("REG/app:A@$A"))
	f.put("Pod/unlisted", spec("REG/app:B@$B"))
	f.put("vendor:Pod/skipped", spec("REG/app:C"))
	audit := f.expectMarks(f.policy(rules+"requireLock: true\nexceptions: [{name: vendor, namespaces: [vendor], effect: Skip}]"), audit.Scope{},
		"behind 1: yes, yes release, no off-lock",
		"locked 1: yes, yes release, yes images",
		"unlisted 1: yes, yes release, no not listed",
		"skipped 1: excepted, excepted, excepted")
	equal(t, audit.Images[3].Exception, "vendor")
}

// CheckOnly lifts the need for a digest, and neither a verify rule nor requireLock.
func TestAuditDoesNotShowAFailureAsExceptedUnderCheckOnly(t *testing.T) {
	f := newFixture(t)
	rules := f.signedPolicy()
	f.push("C", "app:C")
	f.push("D", "other:1")
	f.put("Pod/by-tag", spec("REG/app:C"))
	f.put("Pod/uncovered", spec("REG/other:1"))
	f.put("Pod/unsigned", spec("REG/app:C@$C"))
	rules += "exceptions: [{name: operator, namespaces: [team], effect: CheckOnly}]\n"
	f.expectMarks(f.policy(rules), audit.Scope{},
		"by-tag 1: no, no not pinned, -",
		"uncovered 1: excepted, -, -",
		"unsigned 1: yes, no, -")
	f.expectMarks(f.policy(rules+"requireLock: true"), audit.Scope{},
		"by-tag 1: no, no not pinned, no not pinned",
		"uncovered 1: no, -, no not pinned",
		"unsigned 1: yes, no, no not listed")
}
