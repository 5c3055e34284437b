package trust

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

const (
	// conditionTimeout backs up the cost limit, which counts steps and not their size.
	conditionTimeout = 2 * time.Second
	// maxUnsigned is five times what a certificate, a log entry and a timestamp take. It keeps
	// padded copies of a good signature from filling the evidence store.
	maxUnsigned = 64 << 10
)

// attachmentCheck holds the attachments of one digest against some rules.
type attachmentCheck struct {
	digest digest.Digest
	// asked are the rules that must hold. others are waived or for other namespaces,
	// and are tried as well, which spares those namespaces the fetch.
	asked, others []*policy.Requirement
	// trusted is nil while the public root is missing.
	trusted *root.TrustedRoot

	mu   sync.Mutex
	seen map[digest.Digest]bool
	// met has, for each need, the ways in which it was met.
	met map[*policy.Attestation][]signerAndKey
	// findings describe each attachment. kept are those that met a need in a new way.
	findings []finding
	kept     []registry.Attachment
	// lacksRoot is set if a keyless attachment was passed over. It is not among the seen.
	lacksRoot bool
}

// signerAndKey is a signer, and which of its keys signed.
type signerAndKey struct {
	signer policy.SignerName
	key    int
}

// finding is what became of one attachment.
type finding struct {
	predicateType policy.PredicateType
	authors       []signerAndKey
	// flaw says why it has no authors.
	flaw string
	// unmet says, for each need with a condition, why that did not hold.
	unmet map[*policy.Attestation]string
}

func newExamination(d digest.Digest, asked, others []*policy.Requirement, trusted *root.TrustedRoot) *attachmentCheck {
	return &attachmentCheck{
		digest: d, asked: asked, others: others, trusted: trusted,
		seen: map[digest.Digest]bool{}, met: map[*policy.Attestation][]signerAndKey{},
	}
}

func (e *attachmentCheck) rules() []*policy.Requirement { return slices.Concat(e.asked, e.others) }

// needsOf returns the needs for a type of statement, and the signers that they name.
func (e *attachmentCheck) needsOf(t policy.PredicateType) ([]*policy.Attestation, map[policy.SignerName]*policy.Signer) {
	var needs []*policy.Attestation
	signers := map[policy.SignerName]*policy.Signer{}
	for _, rule := range e.rules() {
		for i := range rule.Needs {
			if rule.Needs[i].Type == t {
				needs = append(needs, &rule.Needs[i])
				maps.Copy(signers, rule.Signers)
			}
		}
	}
	return needs, signers
}

func (e *attachmentCheck) wants(predicateType string) bool {
	needs, _ := e.needsOf(policy.PredicateType(predicateType))
	return needs != nil
}

// examine is safe for concurrent use. It reports whether the asked rules now hold.
func (e *attachmentCheck) examine(ctx context.Context, a registry.Attachment) bool {
	id := identify(a)
	e.mu.Lock()
	isNew := !e.seen[id]
	e.seen[id] = true
	e.mu.Unlock()
	if isNew {
		e.examineNew(ctx, a)
	}
	return e.isSatisfied()
}

func identify(a registry.Attachment) digest.Digest {
	return digest.FromString(fmt.Sprint(a.Format, digest.FromBytes(a.Content), a.Annotations))
}

func (e *attachmentCheck) examineNew(ctx context.Context, a registry.Attachment) {
	defer func() { // anybody can attach bytes, and no HTTP server's recovery covers this goroutine
		if recover() != nil {
			e.note(a, finding{flaw: "an attachment that cannot be read"}, nil)
		}
	}()
	c, err := readClaim(a)
	if err != nil {
		e.note(a, finding{flaw: "an attachment that cannot be read"}, nil)
		return
	}
	f := finding{predicateType: c.predicateType, unmet: map[*policy.Attestation]string{}}
	needs, signers := e.needsOf(c.predicateType)
	switch {
	case needs == nil: // anybody can make up a type, of any length
		f.predicateType = policy.PredicateType(strings.Clone(string(c.predicateType[:min(len(c.predicateType), longestQuote+1)])))
	case !c.isAbout(e.digest):
		f.flaw = "for another digest"
	case c.unsignedSize(a) > maxUnsigned:
		f.flaw = "that is padded with unsigned bytes"
	default:
		f.authors, f.flaw = e.authorsOf(c, signers)
	}
	for _, need := range needs {
		if need.Condition != nil && len(f.authorsAmong(need.SignedBy)) > 0 {
			f.unmet[need] = whyUnmet(ctx, need.Condition, c.predicate)
		}
	}
	e.note(a, f, needs)
}

// flawNoRoot marks a finding that must be made again.
const flawNoRoot = "that is keyless, with no trusted root at hand"

// authorsOf returns the signers that made a claim, or else who did.
func (e *attachmentCheck) authorsOf(c *claim, signers map[policy.SignerName]*policy.Signer) (authors []signerAndKey, flaw string) {
	var keyless []policy.SignerName
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		if signers[name].IsKeyless() {
			keyless = append(keyless, name)
		}
		for i, key := range signers[name].Keys {
			if isSignedWith(key.Key, c.bundle, func() sigstore.ArtifactPolicyOption { return c.artifact(e.digest) }) {
				authors = append(authors, signerAndKey{name, i})
			}
		}
	}
	switch {
	case !c.hasCertificate():
		return authors, "by another key"
	case keyless == nil:
		return authors, "that is keyless"
	case e.trusted == nil:
		return authors, flawNoRoot
	}
	id, err := identityOf(c.bundle, e.trusted, c.artifact(e.digest))
	if err != nil {
		return authors, "that does not verify under the trusted root (" + quote(err.Error()) + ")"
	}
	for _, name := range keyless {
		if signers[name].Accepts(id) {
			authors = append(authors, signerAndKey{signer: name})
		}
	}
	return authors, "by another identity (" + describeIdentity(id) + ")"
}

// whyUnmet is empty if the condition holds.
func whyUnmet(ctx context.Context, condition *policy.Condition, predicate []byte) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), conditionTimeout)
	defer cancel()
	holds, err := condition.Holds(ctx, predicate)
	switch {
	case err != nil:
		return "for which the condition fails with " + quote(err.Error())
	case !holds:
		return "for which the condition " + image.Quote(condition.String()) + " is false"
	}
	return ""
}

func (f *finding) authorsAmong(signers []policy.SignerName) []signerAndKey {
	return slices.DeleteFunc(slices.Clone(f.authors), func(a signerAndKey) bool { return !slices.Contains(signers, a.signer) })
}

func (e *attachmentCheck) note(a registry.Attachment, f finding, needs []*policy.Attestation) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f.flaw == flawNoRoot {
		e.lacksRoot = true
		delete(e.seen, identify(a))
	} else {
		e.findings = append(e.findings, f)
	}
	isUseful := false
	for _, need := range needs {
		for _, by := range f.authorsAmong(need.SignedBy) {
			if f.unmet[need] == "" && !slices.Contains(e.met[need], by) {
				e.met[need] = append(e.met[need], by)
				isUseful = true
			}
		}
	}
	if isUseful {
		e.kept = append(e.kept, a)
	}
}

func (e *attachmentCheck) isSatisfied() bool {
	return !slices.ContainsFunc(e.asked, func(rule *policy.Requirement) bool { return e.signersOf(rule) == nil })
}

// signersOf names one signer for each need of a rule, and is nil unless all are met.
func (e *attachmentCheck) signersOf(rule *policy.Requirement) []policy.SignerName {
	e.mu.Lock()
	defer e.mu.Unlock()
	var names []policy.SignerName
	for i := range rule.Needs {
		need := &rule.Needs[i]
		first := slices.IndexFunc(need.SignedBy, func(name policy.SignerName) bool {
			return slices.ContainsFunc(e.met[need], func(by signerAndKey) bool { return by.signer == name })
		})
		if first < 0 {
			return nil
		}
		names = append(names, need.SignedBy[first])
	}
	return names
}
