package trust_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/trust"
	"pinner.dev/pinner/internal/trust/publicroot"
)

const twoRules = "verify: [{images: [REG], signedBy: [release]}, {name: trial, images: [REG], signedBy: [next], actions: [Warn]}]\n"

// replica is a Verifier with an empty memory, and a request about one build.
type replica struct {
	*trust.Verifier
	request trust.Request
	rules   []*policy.Requirement
}

func (w *world) replica(text string, b build) replica {
	w.Helper()
	file, err := policy.Parse([]byte(w.policy(text)))
	if err != nil {
		w.Fatal(err)
	}
	p := policy.New(file)
	return replica{
		Verifier: trust.New(trust.Options{
			Resolver: resolve.New(registry.New(registry.Options{Now: time.Now}), 10, time.Now),
			Evidence: w.store(), PublicRoot: publicroot.New(publicroot.Options{Log: slog.New(slog.DiscardHandler), Now: time.Now}), Size: 10, Now: time.Now,
		}),
		request: trust.Request{Query: resolve.Query{Ref: b.location(), Rules: p.For("shop")}},
		rules:   p.Requirements,
	}
}

// ask gives the signers, or the reason.
func (r replica) ask(ctx context.Context, rule int, afresh bool) string {
	r.request.Afresh = afresh
	signers, problem := r.Verify(ctx, r.request, r.rules[rule])
	if problem != nil {
		return string(problem.Reason)
	}
	return fmt.Sprint(signers)
}

func (w *world) equal(got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("got %s, want %s", got, want)
	}
}

func TestRulesShareASearch(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		build         build
		registry      registrytest.Interceptor
		first, second string
	}{
		{w.push(w.release.Signature, w.next.Signature), nil, "[release]", "[next]"},
		{w.push(w.release.Signature), nil, "[release]", "Unverified"},
		{w.push(w.next.Signature), nil, "Unverified", "[next]"},
		{w.push(), nil, "Unverified", "Unverified"},
		{w.push(), registrytest.Status(http.StatusBadGateway), "Unavailable", "Unavailable"},
	} {
		w.registry.Intercept(c.registry)
		for _, afresh := range []bool{false, true} {
			r := w.replica(twoRules, c.build)
			w.equal(r.ask(t.Context(), 0, afresh), c.first)
			if _, ok := r.Peek(r.request, r.rules[1]); ok != (c.second == "[next]") {
				t.Errorf("%s, %s: Peek reports %t", c.first, c.second, ok)
			}
			w.registry.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
				if c.second != "[next]" || c.first != "[release]" { // a search that has enough leaves requests behind
					t.Errorf("%s, %s: the second rule asked for %s", c.first, c.second, req.URL)
				}
				return false
			})
			w.equal(r.ask(t.Context(), 1, false), c.second)
			w.registry.Intercept(c.registry)
		}
	}
}

func TestARuleThatHoldsDoesNotDependOnOneThatFails(t *testing.T) {
	w := newWorld(t)
	b := w.push(w.release.Signature)
	r := w.replica(twoRules, b)
	_, problem := r.Verify(t.Context(), r.request, r.rules[1])
	w.equal(fmt.Sprint(problem), fmt.Sprintf("%s: trial wants a signature by next, and found one by release; have the digest signed at %s, or roll out a build that is",
		image.Unverified, b.location()))
	w.awaitKept(b)

	release := make(chan struct{})
	defer close(release)
	ctx, cancel := context.WithCancel(t.Context())
	w.registry.Intercept(func(http.ResponseWriter, *http.Request) bool {
		cancel()
		<-release
		return false
	})
	cold := w.replica(twoRules, b)
	w.equal(cold.ask(ctx, 0, false), "[release]")
	w.equal(cold.ask(ctx, 1, false), "Unavailable")
}

func TestAfreshForgetsTheRefusalsOfEveryRule(t *testing.T) {
	w := newWorld(t)
	b := w.push(w.release.Signature)
	r := w.replica(twoRules, b)
	w.equal(r.ask(t.Context(), 1, false), "Unverified")
	w.attach(b, w.next.Signature)
	w.equal(r.ask(t.Context(), 1, false), "Unverified")
	w.equal(r.ask(t.Context(), 0, true), "[release]")
	w.equal(r.ask(t.Context(), 1, false), "[next]")
}

func TestAFailureIsNotHeldAgainstTheNextRequest(t *testing.T) {
	w := newWorld(t)
	r := w.replica(twoRules, w.push(w.release.Signature, w.next.Signature))
	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	w.equal(r.ask(t.Context(), 0, false)+r.ask(t.Context(), 1, false), "UnavailableUnavailable")
	w.registry.Intercept(nil)
	w.equal(r.ask(t.Context(), 0, false)+r.ask(t.Context(), 1, false), "[release][next]")
}

func TestAWaivedRuleIsNotSearchedFor(t *testing.T) {
	const waived = twoRules + "exceptions: [{name: a, namespaces: [shop], effect: Waive, waive: [trial]}]\n"
	w := newWorld(t)
	b := w.push(w.release.Signature)
	w.equal(w.replica(waived, b).ask(t.Context(), 0, false), "[release]")
	w.awaitKept(b)
	cold := w.replica(waived, b)
	w.registry.Counts()
	w.equal(cold.ask(t.Context(), 0, false), "[release]")
	w.registry.Expect(t, registrytest.Counts{})
	w.equal(cold.ask(t.Context(), 1, false), "Unverified")
}
