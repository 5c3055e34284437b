package registry_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/testing/registrytest"
)

const (
	bundleHint = "dev.sigstore.bundle.predicateType"
	signHint   = "https://sigstore.dev/cosign/sign/v1"
)

var (
	subject     = digest.FromString("an image")
	fallbackTag = "app:sha256-" + subject.Encoded()
)

func sig(content, key string) registrytest.Layer {
	return registrytest.Layer{Format: registry.SignatureTag, Content: []byte(content), Annotations: map[string]string{"key": key}}
}

func att(content, hint string) registrytest.Layer {
	return registrytest.Layer{Format: registry.AttestationTag, Content: []byte(content), Annotations: map[string]string{"predicateType": hint}}
}

func bundle(content, hint string) registrytest.Layer {
	return registrytest.Layer{Format: registry.Bundle, Content: []byte(content), Annotations: map[string]string{bundleHint: hint}}
}

// signed is a registry and a client that looks for the subject's attachments in app.
type signed struct {
	*registrytest.Registry
	t      *testing.T
	client *registry.Client
	target registry.Target
	caller registry.Caller
	// onVisit is called at each visit, if it is set.
	onVisit func()
}

func newSigned(t *testing.T) *signed {
	r := registrytest.New(t)
	endpoint := registry.Endpoint{Host: r.Host, CAFile: r.CAFile, Trusted: true}
	return &signed{Registry: r, t: t, client: registry.New(registry.Options{}), target: registry.Target{Endpoint: endpoint, Path: "app", Reference: string(subject)}}
}

type findings struct {
	registry.Leftovers
	t       *testing.T
	seen    []string
	problem *image.Problem
}

func (s *signed) find() findings { return s.findWithin(s.t.Context()) }

// findWithin declines hints that start with "unwanted", and has enough at content that starts with "good".
func (s *signed) findWithin(ctx context.Context) findings {
	found := findings{t: s.t}
	var mu sync.Mutex
	found.Leftovers, found.problem = s.client.Attachments(ctx, s.target, s.caller, registry.Search{
		Wants: func(hint string) bool { return !strings.HasPrefix(hint, "unwanted") },
		Visit: func(a registry.Attachment) bool {
			if s.onVisit != nil {
				s.onVisit()
			}
			mu.Lock()
			defer mu.Unlock()
			start := strings.TrimSpace(string(a.Content[:min(len(a.Content), 16)]))
			found.seen = append(found.seen, strings.TrimSpace(string(a.Format)+" "+start+" "+a.Annotations["key"]+a.Annotations[bundleHint]))
			return strings.HasPrefix(start, "good")
		},
	})
	slices.Sort(found.seen)
	return found
}

func (f findings) mustSee(want ...string) findings {
	f.t.Helper()
	if f.problem != nil || !slices.Equal(f.seen, want) {
		f.t.Errorf("saw %q with problem %v and notes %q, want %q", f.seen, f.problem, f.Skipped, want)
	}
	return f
}

func (f findings) mustNote(parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(f.Skipped, "\n"), part) {
			f.t.Errorf("the notes %q lack %q", f.Skipped, part)
		}
	}
	if len(f.Skipped) != len(parts) {
		f.t.Errorf("the notes are %q, want %d", f.Skipped, len(parts))
	}
}

func (f findings) mustFail(reason image.Reason) {
	f.t.Helper()
	if f.problem == nil || f.problem.Reason != reason || strings.Contains(f.problem.Detail, registrytest.ErrorBody) {
		f.t.Errorf("the problem is %v, want %s", f.problem, reason)
	}
}

func (s *signed) mustCount(want registrytest.AttachmentCounts) {
	s.t.Helper()
	if got := s.AttachmentCounts(); got != want {
		s.t.Errorf("the registry got %+v, want %+v", got, want)
	}
}

func TestEveryFormatIsFoundAndWhatIsUnwantedIsNotDownloaded(t *testing.T) {
	for name, c := range map[string]struct {
		pageSize int
		want     registrytest.AttachmentCounts
	}{
		"fallback tag":  {0, registrytest.AttachmentCounts{Lists: 4, Manifests: 3, Blobs: 5}},
		"referrers API": {100, registrytest.AttachmentCounts{Lists: 4, Manifests: 2, Blobs: 5}},
		"three pages":   {1, registrytest.AttachmentCounts{Lists: 6, Manifests: 2, Blobs: 5}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSigned(t)
			s.ServeReferrers(c.pageSize)
			s.Attach("app", subject, sig("payload", "old"), sig("payload", "new"), att("a", "wanted"), att("b", ""), att("c", "unwanted 1"),
				bundle("d", signHint), bundle("e", "unwanted 2"), bundle("f", ""))
			found := s.find().mustSee("attestationTag a", "attestationTag b", "bundle d", "bundle f", "signatureTag payload new", "signatureTag payload old")
			found.mustNote()
			if !slices.Equal(found.Unwanted, []string{"unwanted 1", "unwanted 2"}) {
				t.Errorf("unwanted are %q", found.Unwanted)
			}
			s.mustCount(c.want)
			s.Expect(t, counts{Pings: 1, Tokens: 1, Gets: c.want.Total()})
			s.Detach("app", subject)
			s.find().mustSee().mustNote()
		})
	}
}

// on applies i to the requests whose path holds part.
func on(part string, i registrytest.Interceptor) registrytest.Interceptor {
	return func(w http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, part) && i(w, req)
	}
}

func blobOf(content string) string { return "/blobs/" + digest.FromString(content).String() }

func reply(body string, headers ...string) registrytest.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		_, _ = io.WriteString(w, body)
		return true
	}
}

func TestASignedImageTakesThreeRoundTrips(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, bundle("good 1", signHint), bundle("good 2", signHint))
	// No request is answered until all of its round have come.
	var lists, manifests, blobs sync.WaitGroup
	lists.Add(4)
	manifests.Add(2)
	blobs.Add(2)
	s.Intercept(on("/app/", func(_ http.ResponseWriter, req *http.Request) bool {
		round := &lists
		if strings.Contains(req.URL.Path, "/manifests/sha256:") {
			round = &manifests
		} else if strings.Contains(req.URL.Path, "/blobs/") {
			round = &blobs
		}
		round.Done()
		round.Wait()
		return false
	}))
	s.find().mustSee("bundle good 1", "bundle good 2")
}

func TestAnAttestationThatIsLabelledAsASignatureIsRead(t *testing.T) {
	s := newSigned(t)
	s.ServeReferrers(10)
	s.Attach("app", subject, bundle("provenance", signHint))
	_, problem := s.client.Attachments(t.Context(), s.target, s.caller, registry.Search{
		Wants: func(string) bool { return false },
		Visit: func(registry.Attachment) bool { return true },
	})
	if problem != nil {
		t.Error(problem)
	}
	s.mustCount(registrytest.AttachmentCounts{Lists: 4, Manifests: 1, Blobs: 1})
}

func TestTheFallbackTagIsReadBesideTheReferrersAPI(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, bundle("in both", signHint))
	s.ServeReferrers(10)
	s.Attach("app", subject, bundle("in the API", signHint))
	s.find().mustSee("bundle in both", "bundle in the API")
	s.mustCount(registrytest.AttachmentCounts{Lists: 4, Manifests: 2, Blobs: 2})
	s.Intercept(on("/referrers/", reply(`{"manifests":null}`)))
	s.find().mustSee("bundle in both").mustNote()
}

func TestARegistryNeedsNoReferrersAPI(t *testing.T) {
	answers := map[string]registrytest.Interceptor{
		"HTML":      reply("\n<html>"),
		"challenge": registrytest.Status(http.StatusUnauthorized, "WWW-Authenticate", `Basic realm="ui"`),
	}
	for _, status := range []int{400, 401, 403, 404, 405, 406, 501} {
		answers[strconv.Itoa(status)] = registrytest.Status(status)
	}
	for name, answer := range answers {
		t.Run(name, func(t *testing.T) {
			s := newSigned(t)
			s.Intercept(on("/referrers/", answer))
			s.find().mustSee().mustNote()
			s.Attach("app", subject, bundle("b", signHint))
			s.find().mustSee("bundle b").mustNote()
		})
	}
}

func TestAFailureIsAProblemUnlessEnoughWasSeen(t *testing.T) {
	for _, part := range []string{"/referrers/", ".att", "/manifests/sha256:", blobOf("b")} {
		for status, reason := range map[int]image.Reason{502: image.Unavailable, 429: image.RateLimited} {
			t.Run(fmt.Sprint(part, " ", status), func(t *testing.T) {
				s := newSigned(t)
				s.Intercept(on(part, registrytest.Status(status, "Retry-After", "60")))
				s.Attach("app", subject, bundle("b", signHint), sig("good", "k"))
				if found := s.find(); found.problem != nil {
					t.Error(found.problem)
				}
				s.Delete(fallbackTag + ".sig")
				s.find().mustFail(reason)
			})
		}
	}
}

func TestWhatIsNoRegistryDoesNotMakeAnImageUnsigned(t *testing.T) {
	for _, answer := range []registrytest.Interceptor{reply("<html>"), reply(""), registrytest.Status(http.StatusNotFound)} {
		s := newSigned(t)
		s.Intercept(answer)
		s.find().mustFail(image.Unavailable)
	}
}

func TestAPassingFailureOfABlobIsRetried(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, sig("good", "k"))
	var failed atomic.Bool
	s.Intercept(on("/blobs/", func(w http.ResponseWriter, req *http.Request) bool {
		return !failed.Swap(true) && registrytest.Status(http.StatusServiceUnavailable)(w, req)
	}))
	s.find().mustSee("signatureTag good k")
}

func TestPrivateAttachmentsNeedTheirOwnLogin(t *testing.T) {
	s := newSigned(t)
	s.Private("app", "a", "right")
	s.Attach("app", subject, bundle("good", signHint))
	s.caller = registry.Caller{Tenant: "a", Login: credentials.NewLogin("a", authn.AuthConfig{Username: "a", Password: "right"})}
	s.find().mustSee("bundle good")
	s.ExpireTokens()
	s.find().mustSee("bundle good")
	for _, login := range []credentials.Login{{}, credentials.NewLogin("b", authn.AuthConfig{Username: "a", Password: "wrong"})} {
		s.caller = registry.Caller{Tenant: "b", Login: login}
		s.find().mustFail(image.Unauthorized)
	}
}

func TestABlobMayComeFromAPublicStorageHost(t *testing.T) {
	s, network := newSigned(t), new(registrytest.Network)
	s.Registry = registrytest.New(t, "registry.example", "storage.example", "inside.example")
	network.Add("registry.example", public, s.Registry)
	network.Add("storage.example", "203.0.113.8", s.Registry)
	network.Add("inside.example", "10.0.0.7", s.Registry)
	options := registry.Options{Proxy: http.ProxyURL(nil)}
	network.Install(&options)
	s.client = registry.New(options)
	s.target.Endpoint = registry.Endpoint{Host: "registry.example", CAFile: s.CAFile}
	s.Attach("app", subject, sig("good", "k"))
	storeAt := func(host string) {
		s.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
			if req.Host != host {
				return on("/blobs/", registrytest.Status(http.StatusTemporaryRedirect, "Location", "https://"+host+"/bucket"))(w, req)
			}
			if req.Header.Get("Authorization") != "" {
				t.Error("the storage host got the registry's token")
			}
			return reply("good")(w, req)
		})
	}
	storeAt("storage.example")
	s.find().mustSee("signatureTag good k")
	storeAt("inside.example")
	s.find().mustFail(image.Unavailable)
	if network.Dialled("10.0.0.7") {
		t.Error("a public registry led inside")
	}
}

func TestWaitingInVainCountsAgainstNoBreaker(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, sig("junk", "k"))
	for range 6 {
		ctx, cancel := context.WithCancel(t.Context())
		s.Intercept(on(blobOf("junk"), func(w http.ResponseWriter, req *http.Request) bool {
			cancel()
			return registrytest.Hang(w, req)
		}))
		s.findWithin(ctx).mustFail(image.Unavailable)
	}
	s.Attach("app", subject, sig("good", "k"))
	for range 3 { // the grace ends each
		s.find().mustSee("signatureTag good k")
	}
	if s.client.IsSilent(s.target, credentials.Login{}) {
		t.Error("the repository counts as silent")
	}
}

func TestARegistryThatHangsFailsTheSearch(t *testing.T) {
	s := newSigned(t)
	s.client = registry.New(registry.Options{Timeout: 500 * time.Millisecond})
	s.Intercept(on(".sig", registrytest.Hang))
	s.find().mustFail(image.Unavailable)
}

// onResponse is an Observer that calls itself for each response.
type onResponse func()

func (f onResponse) RegistryRequest(string, int)        { f() }
func (onResponse) RegistryFailure(string, image.Reason) {}
func (onResponse) RegistryQuota(string, int)            {}

func TestAnAnswerToPinnersLeavingIsNotRead(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, sig("good", "k"))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var isAtBlob atomic.Bool
	s.client = registry.New(registry.Options{Observer: onResponse(func() {
		if isAtBlob.Load() {
			leave()
		}
	})})
	s.Intercept(on(blobOf("good"), func(http.ResponseWriter, *http.Request) bool {
		isAtBlob.Store(true)
		return true
	}))
	found := s.findWithin(ctx)
	found.mustFail(image.Unavailable)
	found.mustNote()
}

func TestAPanicInAVisitIsAProblem(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, sig("good", "k"))
	s.onVisit = func() { panic("a parser's fault") }
	s.find().mustFail(image.Unavailable)
}
