package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// maxRepeats bounds the layers that share a blob above signatureSize, since each is verified.
const maxRepeats = 4

// blob is one download. Its size is part of what it is, so that a false size spoils no true entry.
type blob struct {
	format AttachmentFormat
	digest digest.Digest
	size   int64
	// referrer is set if that lists the blob with annotations of its own.
	referrer digest.Digest
}

func (b blob) lane() lane {
	switch {
	case b.size > LargeBlobSize:
		return largeLane
	case b.format == SignatureTag:
		return signatureLane
	case b.format == AttestationTag:
		return attestationLane
	}
	return bundleLane
}

// layerFormats has, by media type, the layers that are no bundles.
var layerFormats = map[string]AttachmentFormat{
	signatureLayer: SignatureTag, attestationLayer: AttestationTag, "application/jose+json": NotationJWS, "application/cose": NotationCOSE,
}

func formatOf(layer Entry) AttachmentFormat {
	if bundleType.MatchString(layer.MediaType) {
		return Bundle
	}
	return layerFormats[layer.MediaType]
}

// layerJobs download each blob once. Signatures by several keys share a blob, and differ in their
// annotations. only is the format of a tag's layers. A referrer's can have any.
func (f *finder) layerJobs(layers []Entry, only AttachmentFormat, referrer digest.Digest) []job {
	var blobs []blob
	annotations := map[blob][]map[string]string{}
	for _, layer := range layers {
		b := blob{formatOf(layer), layer.Digest, layer.Size, referrer}
		if b.format != SignatureTag && b.format != AttestationTag {
			layer.Annotations, b.referrer = nil, ""
		}
		switch {
		case b.format == "" || only != "" && b.format != only:
			f.skip("layers that hold no signature or attestation were passed over, such as one of type %s", image.Quote(layer.MediaType))
		case b.format == AttestationTag && !f.wants(layer.Annotations[layerHint]), slices.Contains(f.search.Known, b.digest):
		case b.size > MaxBlobSize:
			f.cut("blob %s has more than %d MiB", b.digest, MaxBlobSize>>20)
		case layer.Annotations == nil && annotations[b] != nil:
		case b.size > signatureSize && len(annotations[b]) == maxRepeats:
			f.cut("only %d layers with blob %s were read", maxRepeats, b.digest)
		default:
			if annotations[b] == nil {
				blobs = append(blobs, b)
			}
			annotations[b] = append(annotations[b], layer.Annotations)
		}
	}
	var jobs []job
	for _, b := range blobs {
		jobs = append(jobs, job{lane: b.lane(), key: fmt.Sprint(b), size: b.size, run: func(ctx context.Context) ([]job, error) {
			return nil, f.visit(ctx, b, annotations[b], cmp.Or(referrer, b.digest))
		}})
	}
	return jobs
}

// visit downloads a blob, and visits it once for each layer's annotations.
func (f *finder) visit(ctx context.Context, b blob, layers []map[string]string, origin digest.Digest) error {
	key := visitKey{f.target.Endpoint, b}
	if f.search.Progress.hasVisited(key) {
		return nil
	}
	release, ok := f.client.budget.hold(ctx, f.caller.Tenant, b.size)
	if !ok {
		return noRoom("blob " + string(b.digest))
	}
	defer release()
	content, ok, err := f.download(ctx, "blobs", b.digest, b.size, b.size)
	if !ok {
		return err
	}
	endVisit, ok := f.client.budget.visit(ctx, b.size)
	if !ok {
		return noRoom("blob " + string(b.digest))
	}
	defer endVisit()
	for _, annotations := range layers {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if f.search.Visit(Attachment{Format: b.format, Content: content, Annotations: annotations, Origin: origin}) {
			f.sawEnough()
		}
	}
	f.search.Progress.noteVisited(key)
	return nil
}

func noRoom(what string) error {
	problem := image.Problemf(image.Unavailable, "%s waited too long behind other large attestations; try again", what)
	return &failure{Problem: problem, blameless: true}
}

// download gets content by its digest. It reports false with an error, or with a note
// if the content is junk.
func (f *finder) download(ctx context.Context, kind string, d digest.Digest, limit, expected int64) ([]byte, bool, error) {
	if i := slices.IndexFunc(f.search.Payloads, func(payload []byte) bool { return digest.FromBytes(payload) == d }); i >= 0 {
		return f.search.Payloads[i], true, nil
	}
	get := f.getOnce
	if kind == "blobs" {
		get = f.get
	}
	content, _, err := get(ctx, f.target.resource(kind, string(d)), limit, expected)
	switch {
	case hasStatus(err, http.StatusNotFound, http.StatusGone) && kind == "blobs":
		f.cut("%s is listed, but missing", d)
	case hasStatus(err, http.StatusNotFound, http.StatusGone): // a fallback tag still lists a referrer that is deleted
		f.skip("%s is listed, but missing", d)
	case err != nil:
		return nil, false, err
	case int64(len(content)) > limit:
		f.cut("%s is longer than its entry says", d)
	case d.Algorithm().FromBytes(content) != d:
		f.cut("the content of %s does not match that digest", d)
	default:
		return content, true, nil
	}
	return nil, false, nil
}

// getOnce is get for what a later try at the search should not ask for again.
func (f *finder) getOnce(ctx context.Context, u *url.URL, limit, expected int64) ([]byte, http.Header, error) {
	r := f.search.Progress.recall(request{fmt.Sprint(u, " ", limit), f.caller.Login.Fingerprint}, func() (r reply) {
		r.body, r.header, r.err = f.get(ctx, u, limit, expected)
		return r
	})
	return r.body, r.header, r.err
}

// get reads at most one byte more than limit, into a buffer of the expected size.
func (f *finder) get(ctx context.Context, u *url.URL, limit, expected int64) ([]byte, http.Header, error) {
	s, err := f.client.open(ctx, f.target, f.caller.Login) // a session serves one request at a time
	if err != nil {
		return nil, nil, err
	}
	resp, err := s.get(ctx, u)
	if status, ok := errors.AsType[*statusError](err); ok && status.status == http.StatusTooManyRequests {
		f.search.Progress.isLimited.Store(true)
		if _, isForToken := errors.AsType[*tokenError](err); status.onwardHost != "" && !isForToken { // that host's limit is not the registry's
			problem := image.Problemf(image.RateLimited, "%s, where registry %s sent pinner, is limiting requests; try again", image.Quote(status.onwardHost), f.target.Host)
			return nil, nil, &failure{Problem: problem, blameless: true}
		}
	}
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, expected+1+bytes.MinRead))
	_, err = body.ReadFrom(io.LimitReader(resp.Body, limit+1))
	return body.Bytes(), resp.Header, err
}
