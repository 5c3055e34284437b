package registry_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/registrytest"
)

const (
	bundleType    = "application/vnd.dev.sigstore.bundle.v0.3+json"
	signatureType = "application/vnd.dev.cosign.simplesigning.v1+json"
)

func entry(field, kind string, d digest.Digest, size int) string {
	return fmt.Sprintf(`{%q:%q,"digest":%q,"size":%d}`, field, kind, d, size)
}

func (s *signed) put(content string) digest.Digest {
	return s.PushRaw("app:content", types.OCIManifestSchema1, []byte(content))
}

func (s *signed) layer(mediaType, content string) string {
	return entry("mediaType", mediaType, s.put(content), len(content))
}

func (s *signed) referrer(artifactType string, layers ...string) string {
	body := `{"layers":[` + strings.Join(layers, ",") + `]}`
	return entry("artifactType", artifactType, s.put(body), len(body))
}

func (s *signed) list(tag, field string, entries ...string) {
	s.PushRaw(tag, types.OCIManifestSchema1, fmt.Appendf(nil, `{%q:[%s]}`, field, strings.Join(entries, ",")))
}

func padded(start string, size int) string { return start + strings.Repeat(" ", size-len(start)) }

func TestBundlesOfEachVersionAreRead(t *testing.T) {
	s := newSigned(t)
	var referrers []string
	for i, suffix := range []string{"+json;version=0.1", "+json;version=0.2", "+json;version=0.3", ".v0.3+json"} {
		kind := "application/vnd.dev.sigstore.bundle" + suffix
		referrers = append(referrers, s.referrer(kind, s.layer(kind, fmt.Sprint(i))))
	}
	s.list(fallbackTag, "manifests", referrers...)
	s.find().mustSee("bundle 0", "bundle 1", "bundle 2", "bundle 3").mustNote()
}

func TestJunkLayersHideNoSignature(t *testing.T) {
	s := newSigned(t)
	s.list(fallbackTag+".sig", "layers",
		`7`, `{"digest":"sha256:../../other"}`, `{"size":"large"}`,
		entry("mediaType", signatureType, digest.FromString("absent"), 6),
		entry("mediaType", signatureType, digest.FromString("huge"), registry.MaxBlobSize+1),
		entry("mediaType", signatureType, digest.FromString("real"), 2),
		s.layer(signatureType, "swapped"), s.layer("text/\nplain", "readme"), s.layer(signatureType, "real"))
	s.PushRaw(fallbackTag+".att", types.OCIManifestSchema1, []byte(`{"layers":`))
	s.PushRaw(fallbackTag, types.OCIImageIndex, []byte(padded("{}", registry.MaxManifestSize+1)))
	s.Intercept(on(blobOf("swapped"), reply("another")))
	s.find().mustSee("signatureTag real").mustNote(".sig has a malformed entry", "but missing", "more than 12 MiB",
		"longer than its entry says", "does not match", `"text/\nplain"`, ".att is malformed", "more than 5120 KiB")
	s.mustCount(registrytest.AttachmentCounts{Lists: 5, Blobs: 4}) // a long list is requested twice
}

func TestAnEndlessBlobIsCutOff(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, sig("endless", "k"))
	s.Intercept(on("/blobs/", func(w http.ResponseWriter, _ *http.Request) bool {
		for {
			if _, err := w.Write(make([]byte, 4096)); err != nil {
				return true
			}
		}
	}))
	s.find().mustSee().mustNote("longer than its entry says")
}

func TestJunkReferrersHideNoBundle(t *testing.T) {
	s := newSigned(t)
	var referrers []string
	for i := range 600 {
		d := digest.FromString(fmt.Sprint(i))
		referrers = append(referrers, entry("artifactType", "application/spdx+json", d, 1), entry("artifactType", "", d, 1))
	}
	notJSON := entry("artifactType", bundleType, s.put("not JSON"), 8)
	huge := entry("artifactType", bundleType, digest.FromString("huge"), registry.MaxReferrerManifestSize+1)
	s.list(fallbackTag, "manifests", append(referrers, notJSON, huge, s.referrer(bundleType, s.layer(bundleType, "real")))...)
	s.find().mustSee("bundle real").mustNote("application/spdx+json", "but missing", "is malformed", "more than 64 KiB", "only 512 referrers")
	s.Expect(t, counts{Pings: 1, Tokens: 1, Gets: 4 + registry.MaxReferrerManifests + 1})
}

func TestASignatureGoesBeforeOtherBundles(t *testing.T) {
	s := newSigned(t)
	s.ServeReferrers(registry.MaxDescriptors)
	for i := range registry.MaxReferrerManifests + 1 {
		s.Attach("app", subject, bundle(fmt.Sprint(i), "other"), bundle(fmt.Sprint("u", i), fmt.Sprint("unwanted ", i)))
	}
	s.Attach("app", subject, bundle("the signature", signHint))
	found := s.find()
	found.mustNote("only 512 referrers", "only 256 bundles")
	if !slices.Contains(found.seen, "bundle the signature") || len(found.Unwanted) != 16 {
		t.Errorf("saw %q, and left %d hints", found.seen, len(found.Unwanted))
	}
}

func TestLongListsAreCut(t *testing.T) {
	s := newSigned(t)
	s.list(fallbackTag+".sig", "layers", append([]string{s.layer(signatureType, "real")}, slices.Repeat([]string{"{}"}, registry.MaxDescriptors)...)...)
	page := `{"manifests":[` + strings.Join(slices.Repeat([]string{entry("artifactType", "other", subject, 1)}, 3000), ",") + `]}`
	s.Intercept(on("/referrers/", func(w http.ResponseWriter, req *http.Request) bool {
		return reply(page, "Link", "<?n=1"+req.FormValue("n")+">; rel=next")(w, req)
	}))
	s.find().mustSee("signatureTag real").mustNote("malformed entry", "4096 entries of tag", "4096 entries of the referrers", `"other"`)
	s.mustCount(registrytest.AttachmentCounts{Lists: 7, Blobs: 1}) // two of the five are long
}

func TestLargeJunkUsesUpOnlyTheAllowanceOfLargeBlobs(t *testing.T) {
	s := newSigned(t)
	var layers []string
	for i := range 6 {
		layers = append(layers, entry("mediaType", signatureType, digest.FromString(fmt.Sprint(i)), registry.MaxBlobSize))
	}
	s.list(fallbackTag+".sig", "layers", layers...)
	s.Attach("app", subject, bundle("real", signHint))
	s.find().mustSee("bundle real").mustNote("but missing", "only 64 MiB")
	s.mustCount(registrytest.AttachmentCounts{Lists: 4, Manifests: 1, Blobs: 6})
}

func TestALargeBlobIsNotVerifiedOverAndOver(t *testing.T) {
	s := newSigned(t)
	s.Attach("app", subject, slices.Repeat([]registrytest.Layer{att(padded("large", 1<<20), "")}, 9)...)
	s.find().mustSee(slices.Repeat([]string{"attestationTag large"}, 4)...).mustNote("only 4 layers")
}

func TestLinksAreFollowedOnlySoFar(t *testing.T) {
	other := registrytest.New(t)
	for name, c := range map[string]struct {
		link, note string
		pages      int
	}{
		"endless":            {"?n=1%s", "only 32 pages", registry.MaxReferrerPages},
		"another host":       {"https://" + other.Host + "/v2/app/referrers/" + string(subject) + "?n=%s", "not followed", 1},
		"another repository": {"/v2/app/../other/referrers/" + string(subject) + "?n=%s", "not followed", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSigned(t)
			s.Attach("app", subject, sig("real", "k"))
			s.Intercept(on("/referrers/", func(w http.ResponseWriter, req *http.Request) bool {
				return reply(`{"manifests":[]}`, "Link", `</first>; rel="prev", <`+fmt.Sprintf(c.link, req.FormValue("n"))+`>; rel="next"`)(w, req)
			}))
			s.find().mustSee("signatureTag real k").mustNote(c.note)
			s.mustCount(registrytest.AttachmentCounts{Lists: 3 + c.pages, Blobs: 1})
			other.Expect(t, counts{})
		})
	}
}

func TestATenantHoldsTheLongListsOfOneSearchAtATime(t *testing.T) {
	slow, same, other := newSigned(t), newSigned(t), newSigned(t)
	slow.caller.Tenant, same.caller.Tenant, other.caller.Tenant = "a", "a", "b"
	same.client, other.client = slow.client, slow.client
	for _, s := range []*signed{slow, same, other} {
		for i := range 3 {
			junk := sig("junk", fmt.Sprint(i))
			junk.Annotations["padding"] = strings.Repeat("a", registry.LargeBlobSize/2)
			s.Attach("app", subject, junk)
		}
		s.Attach("app", subject, sig("real", "k"))
	}
	downloads := make(chan struct{}, 8)
	slow.Intercept(on("/blobs/", func(w http.ResponseWriter, req *http.Request) bool {
		downloads <- struct{}{}
		return registrytest.Hang(w, req)
	}))
	ctx, cancel := context.WithCancel(t.Context())
	var searches sync.WaitGroup
	searches.Go(func() { slow.findWithin(ctx) })
	<-downloads
	all := []string{"signatureTag junk 0", "signatureTag junk 1", "signatureTag junk 2", "signatureTag real k"}
	other.find().mustSee(all...)

	brief, stop := context.WithTimeout(ctx, 300*time.Millisecond)
	defer stop()
	if found := same.findWithin(brief); found.problem == nil || same.AttachmentCounts().Blobs > 0 {
		t.Error("a second search of the tenant has read its long list")
	}
	cancel()
	searches.Wait()
	same.find().mustSee(all...)
}

func TestASlowRegistryStopsNoOtherTenantsLargeBlobs(t *testing.T) {
	slow, quick := newSigned(t), newSigned(t)
	slow.caller.Tenant, quick.caller.Tenant, quick.client = "a", "b", slow.client
	slow.list(fallbackTag+".sig", "layers", entry("mediaType", signatureType, digest.FromString("slow"), registry.MaxBlobSize))
	downloads := make(chan struct{}, 8)
	slow.Intercept(on("/blobs/", func(w http.ResponseWriter, req *http.Request) bool {
		downloads <- struct{}{}
		return registrytest.Hang(w, req)
	}))
	ctx, cancel := context.WithCancel(t.Context())
	var searches sync.WaitGroup
	for range cap(downloads) {
		searches.Go(func() { slow.findWithin(ctx) })
	}
	<-downloads
	<-downloads
	quick.Attach("app", subject, bundle(padded("good", registry.MaxBlobSize), "sbom"))
	quick.find().mustSee("bundle good")
	quick.caller.Tenant = "a" // its small blobs do not wait either
	quick.Attach("app", subject, sig("good", "k"))
	quick.find().mustSee("signatureTag good k")
	if len(downloads) > 0 {
		t.Error("one tenant holds more than half of the memory")
	}
	cancel()
	searches.Wait()
	quick.Delete(fallbackTag + ".sig")
	quick.find().mustSee("bundle good")
}
