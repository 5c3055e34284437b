package server_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

func (f fixture) get(t *testing.T, query string, headers ...string) servicetest.Reply {
	t.Helper()
	return f.call(t, http.MethodGet, "/v1/resolve?"+query, "", headers...)
}

func TestResolve(t *testing.T) {
	f := start(t, "")
	for _, c := range []struct {
		image, options, pinned string
		source                 verdict.Source
	}{
		{"REG/app:1", "", "REG/app:1@DIGEST", verdict.FromRegistry},
		{"REG/app:1", "&maxAge=60s", "REG/app:1@DIGEST", verdict.FromCache},
		{"REG/app:1", "&maxAge=0s&anyTag=false&platform=", "REG/app:1@DIGEST", verdict.FromRegistry},
		{"REG/app", "&anyTag=true", "REG/app:latest@DIGEST", verdict.FromRegistry},
		{"REG/app:latest@" + given, "", "REG/app:latest@" + given, verdict.Given},
		{"REG/broken@" + given, "", "REG/broken@" + given, verdict.Given},
	} {
		reply := f.get(t, "image="+c.image+c.options)
		got := decode[api.Result](t, reply)
		want := api.Result{Image: f.expand(c.image), Pinned: f.expand(c.pinned), Source: c.source, MediaType: indexType, ResolvedAt: got.ResolvedAt}
		want.Digest = digest.Digest(want.Pinned[strings.Index(want.Pinned, "@")+1:])
		if c.source == verdict.Given {
			want.MediaType = ""
		}
		equal(t, c.image+c.options, got, want)
		equal(t, "asked the registry", f.registry.Counts().Total() > 0, c.source == verdict.FromRegistry)
		equal(t, "Cache-Control", reply.Header.Get("Cache-Control"), "no-store")
	}
}

func TestResolveFailures(t *testing.T) {
	// None of these keys is for the API.
	f := start(t, `
actions: [Warn]
onLookupFailure: Allow
namespaces: [{match: ["*"], forbiddenTags: []}]
exceptions: [{name: vendor, images: [foreign.example], effect: Skip}]
`)
	for _, c := range []struct {
		image, options string
		status         int
		problem        string
	}{
		{"", "", 400, "InvalidReference: the reference is empty; write [host/]path:tag or [host/]path:tag@sha256:digest"},
		{"foreign.example/app:1", "&anyTag=true", 403, foreign},
		{"foreign.example/app@" + given, "", 403, foreign},
		{"REG/app", "", 403, latest},
		{"REG/app:2", "", 404, missing},
		{"REG/private:1", "", 502, unauthorized},
		{"REG/broken:1", "", 503, unavailable},
		{"REG/busy:1", "", 503, "RateLimited: registry REG is limiting requests ..."},
	} {
		reason, _, _ := strings.Cut(c.problem, ":")
		reply := f.get(t, "image="+c.image+c.options, "Accept", "text/plain")
		isProblem(t, reply, c.status, reason, f.expand(fmt.Sprintf("image %q: %s", c.image, c.problem)))
		equal(t, "image", decode[api.Problem](t, reply).Image, f.expand(c.image))
		equal(t, "finding", string(decode[api.Problem](t, reply).Findings[0].Reason), reason)
	}
	isProblem(t, f.get(t, "image=%ff%0a"), 400, "InvalidReference", `image "\xff\n": InvalidReference: ...`)
}

func TestMalformedQueryNamesTheCause(t *testing.T) {
	f := start(t, "")
	for query, detail := range map[string]string{
		"":                               "the parameter image is missing",
		"image=%zz":                      "the query is malformed: ...",
		"image=a&image=b":                `parameter "image": is given twice; POST takes many images`,
		"image=REG/app:1&maxAge=60":      `parameter "maxAge": "60" is not a duration such as 30s, 5m or 1h`,
		"image=REG/app:1&maxAge=-1s":     `parameter "maxAge": "-1s" is not a duration such as 30s, 5m or 1h`,
		"image=REG/app:1&anyTag=yes":     `parameter "anyTag": must be true or false`,
		"image=REG/app:1&platform=arm64": `platform "arm64" is not os/architecture[/variant], such as linux/arm64`,
		"image=REG/app:1&arch=arm64":     `parameter "arch": is unknown; the parameters are image (GET only), maxAge, platform, anyTag and namespace`,
	} {
		isProblem(t, f.get(t, query), http.StatusBadRequest, "BadRequest", detail)
	}
	equal(t, "requests", f.registry.Counts().Total(), 0)
}

func TestAcceptChoosesPlainText(t *testing.T) {
	f := start(t, "")
	for accept, plain := range map[string]bool{
		"text/plain":                         true,
		"Text/Plain; charset=utf-8":          true,
		"text/plain, */*":                    true,
		"application/json;q=0.5, text/plain": true,
		"":                                   false,
		"*/*":                                false,
		"text/html":                          false,
		"application/json, text/plain, */*":  false,
		"text/plain;q=0.5, application/json": false,
		"text/plain;q=0":                     false,
	} {
		reply := f.get(t, "image=REG/app:1", "Accept", accept)
		equal(t, "plain for "+accept, string(reply.Body) == f.expand("REG/app:1@DIGEST\n"), plain)
		equal(t, "status for "+accept, reply.Status, http.StatusOK)
	}
}

func TestResolveIsFreshUnlessMaxAgePermits(t *testing.T) {
	f := start(t, "")
	pinned := func(options string) string {
		return decode[api.Result](t, f.get(t, "image=REG/app:2"+options)).Pinned
	}
	equal(t, "before the push", pinned(""), "")
	first := f.registry.Pinned("app:2")
	equal(t, "after the first push", pinned(""), first)
	second := f.registry.Pinned("app:2")
	equal(t, "within maxAge", pinned("&maxAge=20s"), first)
	equal(t, "after the second push", pinned(""), second)
	third := f.registry.Pinned("app:2")
	f.Advance(21 * time.Second)
	equal(t, "past maxAge", pinned("&maxAge=20s"), third)

	f.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	f.Advance(21 * time.Second)
	equal(t, "in an outage", pinned(""), "")
	equal(t, "in an outage, past maxAge", pinned("&maxAge=20s"), "")
}

func TestResolveJoinsNoEarlierLookup(t *testing.T) {
	f := start(t, "")
	// The first lookup is held up with the old digest as its answer.
	first, held, release := make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	first <- struct{}{}
	f.registry.Intercept(registrytest.OnManifests(func(w http.ResponseWriter, _ *http.Request) bool {
		select {
		case <-first:
		default:
			return false
		}
		close(held)
		<-release
		w.Header().Set("Content-Type", indexType)
		w.Header().Set("Content-Length", "2")
		w.Header().Set("Docker-Content-Digest", given)
		return true
	}))
	earlier := make(chan servicetest.Reply)
	go func() { earlier <- f.Do(http.MethodGet, f.expand("/v1/resolve?image=REG/app:1"), nil) }()
	<-held
	pushed := f.registry.Pinned("app:1")
	later := f.get(t, "image=REG/app:1")
	close(release)
	equal(t, "the earlier answer", decode[api.Result](t, <-earlier).Digest, given)
	equal(t, "the later answer", decode[api.Result](t, later).Pinned, pushed)
	equal(t, "what the cache keeps", decode[api.Result](t, f.get(t, "image=REG/app:1&maxAge=1m")).Pinned, pushed)
}

func TestPlatformPicksAChild(t *testing.T) {
	f := start(t, "")
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	amd64, arm64 := digest.FromString("amd64"), digest.FromString("arm64")
	index := f.registry.PushRaw("multi:1", indexType, fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"manifests":[
		{"mediaType":%[2]q,"size":1,"digest":%[3]q,"platform":{"os":"linux","architecture":"amd64"}},
		{"mediaType":%[2]q,"size":1,"digest":%[4]q,"platform":{"os":"linux","architecture":"arm64","variant":"v8"}}]}`,
		indexType, manifestType, amd64, arm64))
	// With maxAge, so that one platform's answer could be mistaken for another's.
	for _, c := range []struct{ image, platform, pinned, mediaType string }{
		{"REG/multi:1", "linux/arm64", "REG/multi:1@" + arm64.String(), ""},
		{"REG/multi:1", "linux/amd64", "REG/multi:1@" + amd64.String(), ""},
		{"REG/multi:1", "", "REG/multi:1@" + index.String(), indexType},
		{"REG/multi@" + index.String(), "linux/arm64/v8", "REG/multi@" + arm64.String(), ""},
	} {
		got := decode[api.Result](t, f.get(t, "maxAge=1m&image="+c.image+"&platform="+c.platform))
		equal(t, c.platform, got.Pinned, f.expand(c.pinned))
		equal(t, c.platform+": media type", string(got.MediaType), cmp.Or(c.mediaType, manifestType))
	}
	batch := decode[api.Results](t, f.call(t, http.MethodPost, "/v1/resolve", `{"images":["REG/multi:1"],"platform":"linux/arm64"}`))
	equal(t, "in a batch", batch.Results[0].Digest, arm64)
	isProblem(t, f.get(t, "image=REG/multi:1&platform=linux/s390x"), http.StatusNotFound, "NotFound",
		f.expand(`image "REG/multi:1": NotFound: registry REG has no linux/s390x build of multi:1; build one, or ask for another platform`))
}

func TestPolicyInForceIsShown(t *testing.T) {
	f := start(t, "requireDigest: true")
	got := decode[struct {
		Revision      string
		RequireDigest bool
		ForbiddenTags []string
		Registries    struct{ Allow []string }
	}](t, f.call(t, http.MethodGet, "/v1/policy", ""))
	equal(t, "policy", fmt.Sprint(got), fmt.Sprintf("{%s true [latest] {[%s]}}", f.Records()[0].Revision, f.registry.Host))
}
