package trust

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// parts follows the attestation manifests that BuildKit puts into an index. Their statements are unsigned. A signature
// on the index covers them all, and one on such a manifest covers its statements and the platform that they name. The image
// meets a need if each platform does. The index, the signatures, a manifest and its statements must come in that order.
type parts struct {
	// entries has each attestation manifest's platform, in the index's own word.
	entries   map[digest.Digest]digest.Digest
	platforms []digest.Digest
	// signed has the signatures on the index and on its entries.
	signed map[digest.Digest][]*statement
	// entryOf says which manifest lists a statement.
	entryOf map[digest.Digest]digest.Digest
	covered map[coverage][]digest.Digest
	// proof is all that has counted so far.
	proof []registry.Attachment
}

const maxProof = 16 << 20

type coverage struct {
	need   *policy.Need
	signer policy.SignerName
	key    int
}

func newParts() parts {
	return parts{entries: map[digest.Digest]digest.Digest{}, signed: map[digest.Digest][]*statement{}, entryOf: map[digest.Digest]digest.Digest{}, covered: map[coverage][]digest.Digest{}}
}

func (e *attachmentCheck) noteSigned(d digest.Digest, s *statement) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.parts.signed[d]) < maxUnordered {
		e.parts.signed[d] = append(e.parts.signed[d], s)
	}
}

// vouchers are the signatures that cover an attestation manifest.
func (e *attachmentCheck) vouchers(entry digest.Digest) []*statement {
	return slices.Concat(e.parts.signed[e.location.Digest()], e.parts.signed[entry])
}

// examinePart must not run beside another examination.
func (e *attachmentCheck) examinePart(ctx context.Context, a registry.Attachment) {
	p, d := &e.parts, e.location.Digest().Algorithm().FromBytes(a.Content)
	switch {
	case d == e.location.Digest():
		p.readIndex(a)
	case p.entries[d] != "" && e.vouchers(d) != nil:
		manifest, _ := registry.ParseDocument(a.Content)
		if !manifest.IsAttestation() { // a signed SBOM or report about an image is no signature of it
			return
		}
		for _, layer := range manifest.Layers {
			p.entryOf[layer.Digest] = d
		}
		for _, s := range e.vouchers(d) {
			p.proof = append(p.proof, s.attachment)
		}
		if p.proof = append(p.proof, a); manifest.Subject != nil && manifest.Subject.Digest == p.entries[d] {
			e.coverBySignatures(ctx, d)
		}
	case p.entryOf[d] != "" && sizeOf(p.proof) < maxProof:
		e.examineStatement(ctx, a, p.entryOf[d])
	}
}

func (p *parts) readIndex(a registry.Attachment) {
	index, ok := registry.ParseDocument(a.Content)
	if !ok || len(index.Manifests) > 2*registry.MaxPlatforms || p.platforms != nil {
		return
	}
	for _, entry := range index.Manifests {
		if entry.IsRunnable() {
			p.platforms = append(p.platforms, entry.Digest)
		} else if entry.Annotations["vnd.docker.reference.type"] == "attestation-manifest" && entry.Digest.Validate() == nil {
			p.entries[entry.Digest] = digest.Digest(entry.Annotations["vnd.docker.reference.digest"])
		}
	}
	maps.DeleteFunc(p.entries, func(_, platform digest.Digest) bool { return !slices.Contains(p.platforms, platform) })
	p.proof = append(p.proof, a)
}

func (e *attachmentCheck) examineStatement(ctx context.Context, a registry.Attachment, entry digest.Digest) {
	platform := e.parts.entries[entry]
	c, err := readStatement(a.Content)
	if err != nil || c.about(platform) == nil || c.predicateType == policy.Signature {
		return
	}
	if e.observe == nil {
		e.parts.proof = append(e.parts.proof, a)
	}
	e.coverBySignatures(ctx, entry)
	needs, _ := needsOf(e.rules(), c.predicateType)
	if needs == nil {
		return
	}
	f := &finding{predicateType: c.predicateType, unmet: map[*policy.Need]string{}}
	for _, s := range e.vouchers(entry) {
		f.authors = append(f.authors, s.authors...)
	}
	e.note(a, f)
	for _, need := range needs {
		if !need.IsNewestOnly() {
			e.cover(ctx, need, platform, newStatement(a, c, platform, f))
		}
	}
}

func (e *attachmentCheck) coverBySignatures(ctx context.Context, entry digest.Digest) {
	needs, _ := needsOf(e.rules(), policy.Signature)
	for _, need := range needs {
		for _, s := range e.parts.signed[entry] {
			e.cover(ctx, need, e.parts.entries[entry], s)
		}
	}
}

func (e *attachmentCheck) cover(ctx context.Context, need *policy.Need, platform digest.Digest, s *statement) {
	for _, by := range e.weigh(ctx, need, s, nil) {
		key := coverage{need, by.signer, by.key}
		e.parts.covered[key] = append(e.parts.covered[key], platform)
		e.unmet(need, s, "by "+string(by.signer)+" for only some of the platforms")
		isWhole := !slices.ContainsFunc(e.parts.platforms, func(one digest.Digest) bool { return !slices.Contains(e.parts.covered[key], one) })
		if isWhole && e.meet(need, []author{by}) {
			e.keep(e.parts.proof...)
		}
	}
}

// readParts goes on into the index, if its parts might meet a need that is unmet.
func (s *search) readParts(ctx context.Context) {
	isUnmet := func(rule *policy.Requirement) bool {
		for i := range rule.Needs {
			if need := &rule.Needs[i]; s.met[need] == nil && !need.IsNewestOnly() && rule.SignaturesIn == "" {
				return true
			}
		}
		return false
	}
	if _, isPlain := s.partless.Stale(s.location); isPlain || s.failure != nil || !slices.ContainsFunc(s.asked, isUnmet) {
		return
	}
	if s.parts.platforms == nil {
		index, problem := s.Resolver.Index(ctx, s.query(s.location.Digest()))
		if problem != nil {
			s.fail(problem)
			return
		}
		s.examine(ctx, registry.Attachment{Format: registry.Part, Content: index})
	}
	if len(s.parts.entries) == 0 {
		s.partless.Put(s.location, struct{}{}, 0)
		return
	}
	if !s.needsSignature() {
		s.findSignatures(ctx, "")
	}
	for _, entry := range slices.Sorted(maps.Keys(s.parts.entries)) {
		if !s.isVouchedForByIndex() {
			s.findSignatures(ctx, entry)
		}
		if s.failure != nil || s.vouchers(entry) == nil {
			return
		}
		s.fail(s.Resolver.Statements(ctx, s.query(entry), registry.Search{
			Wants: s.wants, Progress: s.progress, Visit: func(a registry.Attachment) bool { return s.examine(ctx, a) },
		}))
	}
}

// isVouchedForByIndex reports whether the signatures of the index will do for every need that is unmet.
func (s *search) isVouchedForByIndex() bool {
	for _, rule := range s.asked {
		for i := range rule.Needs {
			need := &rule.Needs[i]
			isTrusted := slices.ContainsFunc(s.parts.signed[s.location.Digest()], func(one *statement) bool { return s.trustedAuthors(need, one) != nil })
			if s.met[need] == nil && !need.IsNewestOnly() && (need.Type == policy.Signature || !isTrusted) {
				return false
			}
		}
	}
	return true
}

// findSignatures looks for those of an attestation manifest, or else of the index.
func (s *search) findSignatures(ctx context.Context, entry digest.Digest) {
	q := s.query(cmp.Or(entry, s.location.Digest()))
	_, problem := s.Resolver.Attachments(ctx, q, registry.Search{
		Wants: func(string) bool { return false }, SkipsAttestations: true, Payloads: usualPayloads(q.Ref), Progress: s.progress,
		Visit: func(a registry.Attachment) bool {
			a.About = entry
			s.examine(ctx, a)
			return false
		},
	})
	s.fail(problem)
}

// fail notes a failed lookup. Any other problem with a part only means that it does not count.
func (s *search) fail(problem *image.Problem) {
	if problem != nil && problem.Reason.IsLookupFailure() {
		s.failure = problem
	}
}
