package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// lists are the jobs for the places where attachments are listed. The later ones seldom have any.
func (f *finder) lists() (first, later []job) {
	subject := digest.Digest(f.target.Reference)
	tag := fmt.Sprintf("%s-%.64s", subject.Algorithm(), subject.Encoded())
	if !f.search.SkipsSignatures {
		first = append(first, f.tagJob(tag+".sig", SignatureTag))
	}
	if !f.search.SkipsAttestations {
		first = append(first, f.tagJob(tag+".att", AttestationTag))
	}
	api, fallback := f.pageJob(f.target.resource("referrers", f.target.Reference), 1, MaxDescriptors), f.tagJob(tag, Bundle)
	switch has, isKnown := f.client.hasReferrers.Get(f.target.Endpoint); {
	case !isKnown:
		return append(first, api, fallback), nil
	case has.Value:
		return append(first, api), []job{fallback}
	}
	return append(first, fallback), []job{api}
}

// hidesMissingTags reports whether a 403 is for a tag that is not there, as Artifactory's can be: the same login reads the image.
func (f *finder) hidesMissingTags(ctx context.Context, err error) bool {
	if !hasStatus(err, http.StatusForbidden) {
		return false
	}
	_, _, err = f.getOnce(ctx, f.target.resource("manifests", f.target.Reference), 0, 0)
	return err == nil
}

func (f *finder) tagJob(tag string, format AttachmentFormat) job {
	return job{lane: listLane, key: tag, run: func(ctx context.Context) ([]job, error) {
		body, _, err := f.getList(ctx, f.target.resource("manifests", tag))
		switch {
		case f.isMissing(err), f.hidesMissingTags(ctx, err):
			return nil, nil
		case err != nil:
			return nil, err
		case isHTML(body): // nobody can push that, so it is not the registry that has answered
			return nil, htmlPage(f.target)
		case len(body) == 0: // nor this
			return nil, noManifest(f.target)
		}
		f.served.Store(true)
		list := f.parse("tag "+tag, body, MaxManifestSize)
		if format == Bundle {
			return f.referrerJobs(list.Manifests.valid), nil
		}
		return f.layerJobs(list.Layers.valid, format, ""), nil
	}}
}

// pageJob reads a page of the referrers API, and up to room of its entries.
func (f *finder) pageJob(page *url.URL, number, room int) job {
	return job{lane: listLane, key: page.String(), run: func(ctx context.Context) ([]job, error) {
		body, header, err := f.getList(ctx, page)
		switch {
		case number == 1 && f.lacksReferrers(body, err):
			f.client.hasReferrers.Put(f.target.Endpoint, false, challengeTTL)
			return nil, nil
		case hasStatus(err, http.StatusNotFound):
			f.skip("page %d of the referrers is missing", number)
			return nil, nil
		case err != nil:
			return nil, err
		}
		f.served.Store(true)
		f.client.hasReferrers.Put(f.target.Endpoint, true, challengeTTL)
		entries := f.parse(fmt.Sprintf("page %d of the referrers", number), body, MaxManifestSize).Manifests.valid
		jobs := f.referrerJobs(entries[:min(len(entries), room)])
		next, ok := nextPage(f.target.resource("referrers", f.target.Reference), page, header.Values("Link"))
		switch {
		case len(entries) > room, len(entries) == room && next != nil:
			f.cut("only %d entries of the referrers were read", MaxDescriptors)
		case !ok:
			f.cut("a link to more referrers was not followed, since it leads to another host or repository")
		case next == nil:
		case number == MaxReferrerPages:
			f.cut("only %d pages of referrers were read", MaxReferrerPages)
		default:
			jobs = append(jobs, f.pageJob(next, number+1, room-len(entries)))
		}
		return jobs, nil
	}}
}

// getList gives up on a long list, waits for memory, and asks again. To wait with the
// response open would leave it in the buffers of HTTP/2.
func (f *finder) getList(ctx context.Context, u *url.URL) ([]byte, http.Header, error) {
	body, header, err := f.getOnce(ctx, u, LargeBlobSize, 0)
	if err != nil || len(body) <= LargeBlobSize {
		return body, header, err
	}
	if !f.awaitListMemory() {
		return nil, nil, noRoom("a long list of signatures")
	}
	return f.get(ctx, u, MaxManifestSize, MaxManifestSize)
}

// lacksReferrers reports whether an answer is that of a registry with no referrers API.
// If a refusal is meant for the login, the tags get it too.
func (f *finder) lacksReferrers(body []byte, err error) bool {
	if err == nil {
		return isHTML(body)
	}
	return f.reasonOf(err) == image.Unauthorized ||
		hasStatus(err, http.StatusNotFound, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented)
}

// referrerJobs read the manifests of the referrers that may be wanted bundles.
func (f *finder) referrerJobs(referrers []Entry) []job {
	var jobs []job
	for _, d := range referrers {
		switch {
		case d.likelihood() == foreign:
			f.skip("referrers that are no signatures or bundles were passed over, such as one of type %s", image.Quote(d.ArtifactType))
		case !f.wants(d.Annotations[bundleHint]), slices.Contains(f.search.Known, d.Digest):
		case d.Size > MaxReferrerManifestSize:
			f.skip("the manifest of referrer %s has more than %d KiB", d.Digest, MaxReferrerManifestSize>>10)
		default:
			jobs = append(jobs, job{
				lane: manifestLane, key: string(d.Digest), likelihood: d.likelihood(), size: d.Size,
				run: f.readReferrer(d.Digest),
			})
		}
	}
	return jobs
}

func (f *finder) readReferrer(manifest digest.Digest) func(context.Context) ([]job, error) {
	return func(ctx context.Context) ([]job, error) {
		body, ok, err := f.download(ctx, "manifests", manifest, MaxReferrerManifestSize, 0)
		if !ok {
			return nil, err
		}
		list := f.parse("referrer "+string(manifest), body, MaxReferrerManifestSize)
		if !f.wants(list.Annotations.Hint) {
			return nil, nil
		}
		jobs := f.layerJobs(list.Layers.valid, "", manifest)
		if list.Annotations.Hint == signaturePredicate {
			for i := range jobs {
				jobs[i].likelihood = labelledSignature
			}
		}
		return jobs, nil
	}
}

// parse returns what can be read of a list, and notes what cannot.
func (f *finder) parse(name string, body []byte, limit int) listing {
	if len(body) > limit {
		f.cut("%s has more than %d KiB", name, limit>>10)
		return listing{}
	}
	var list listing
	if json.Unmarshal(body, &list) != nil {
		f.skip("%s is malformed", name)
		return listing{}
	}
	if list.Manifests.hasMalformed || list.Layers.hasMalformed {
		f.skip("%s has a malformed entry", name)
	}
	if list.Manifests.isLong || list.Layers.isLong {
		f.cut("only %d entries of %s were read", MaxDescriptors, name)
	}
	return list
}
