package trust

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/trust/publicroot"
)

// maxUnsigned is five times what a certificate, a log entry and a timestamp take. It keeps
// padded copies of a good signature from filling the evidence store.
const maxUnsigned = 64 << 10

// attachmentCheck holds the attachments of one digest against some rules.
type attachmentCheck struct {
	location image.Ref
	// asked are the rules that must hold. others are waived or for other namespaces,
	// and are tried as well, which spares those namespaces the fetch.
	asked, others []*policy.Requirement
	// public is nil while the public root is missing.
	public *publicroot.Root
	now    time.Time
	// observe, if set, gets each statement that meets a need for any one. It is then not kept.
	observe func(*statement)

	mu sync.Mutex
	// seen counts the times that each attachment has come.
	seen map[digest.Digest]int
	// met has, for each need, the ways in which it was met.
	met map[*policy.Need][]author
	// newest has the statements that decide a need for the newest. outdated has the origins of the others.
	newest   map[*policy.Need][]*statement
	outdated []digest.Digest
	parts    parts
	// findings describe each attachment. kept are those that met a need in a new way.
	findings []*finding
	kept     []registry.Attachment
	// lacksRoot is set if a keyless attachment was passed over. It is not among the seen.
	lacksRoot bool
}

// finding is what became of one attachment.
type finding struct {
	predicateType policy.PredicateType
	authors       []author
	// flaw says why it has no authors.
	flaw string
	// unmet says why it has not met a need that one of its authors could.
	unmet map[*policy.Need]string
}

func newExamination(location image.Ref, asked, others []*policy.Requirement, now time.Time) *attachmentCheck {
	return &attachmentCheck{
		location: location, asked: asked, others: others, now: now, parts: newParts(),
		seen: map[digest.Digest]int{}, met: map[*policy.Need][]author{}, newest: map[*policy.Need][]*statement{},
	}
}

func (e *attachmentCheck) rules() []*policy.Requirement { return slices.Concat(e.asked, e.others) }

// needsOf returns the needs for a type of statement, and the signers that they name. A signature
// can vouch for the statements in an index, so it is held against every signer.
func needsOf(rules []*policy.Requirement, t policy.PredicateType) (needs []*policy.Need, signers map[policy.SignerName]*policy.Signer) {
	signers = map[policy.SignerName]*policy.Signer{}
	for _, rule := range rules {
		before := len(needs)
		for i := range rule.Needs {
			for _, need := range []*policy.Need{&rule.Needs[i], rule.Needs[i].VEX} {
				if need != nil && need.Takes(t) {
					needs = append(needs, need)
				}
			}
		}
		if len(needs) > before || t == policy.Signature {
			maps.Copy(signers, rule.Signers)
		}
	}
	return needs, signers
}

// wants leaves out the scans of the other rules, which would be asked for again anyway.
func (e *attachmentCheck) wants(predicateType string) bool {
	asked, _ := needsOf(e.asked, policy.PredicateType(predicateType))
	others, _ := needsOf(e.others, policy.PredicateType(predicateType))
	return asked != nil || slices.ContainsFunc(others, func(need *policy.Need) bool { return !need.IsNewestOnly() })
}

// examine is safe for concurrent use. It reports whether the asked rules now hold, whatever else is attached.
func (e *attachmentCheck) examine(ctx context.Context, a registry.Attachment) (isEnough bool) {
	defer func() { // anybody can attach bytes, and no HTTP server's recovery covers this goroutine
		if recover() != nil {
			e.note(a, &finding{flaw: flawUnreadable})
		}
	}()
	id := identify(a)
	e.mu.Lock()
	e.seen[id]++
	isNew := e.seen[id] == 1
	e.mu.Unlock()
	if a.Format == registry.Part {
		e.examinePart(ctx, a)
	} else if isNew {
		e.examineNew(ctx, a)
	}
	return e.isSatisfied()
}

const flawUnreadable = "an attachment that cannot be read"

func identify(a registry.Attachment) digest.Digest {
	return digest.FromString(fmt.Sprint(a.Format, digest.FromBytes(a.Content), a.Annotations, a.About))
}

func (e *attachmentCheck) examineNew(ctx context.Context, a registry.Attachment) {
	c, err := readClaim(a)
	if err != nil {
		e.note(a, &finding{flaw: flawUnreadable})
		return
	}
	d, f := cmp.Or(a.About, e.location.Digest()), &finding{predicateType: c.predicateType, unmet: map[*policy.Need]string{}}
	needs, signers := needsOf(e.rules(), c.predicateType)
	switch {
	case len(signers) == 0: // anybody can make up a type, of any length
		f.predicateType = policy.PredicateType(strings.Clone(string(c.predicateType[:min(len(c.predicateType), longestQuote+1)])))
	case c.about(d) == nil:
		f.flaw = "for another digest"
	case c.unsignedSize(a) > maxUnsigned:
		f.flaw = "that is padded with unsigned bytes"
	default:
		f.authors, f.flaw = authorsOf(ctx, c, d, signers, e.public, e.now)
	}
	if e.note(a, f); f.authors == nil {
		return
	}
	s := newStatement(a, c, d, f)
	if c.predicateType == policy.Signature {
		e.noteSigned(d, s)
	}
	for _, need := range needs {
		switch {
		case a.About != "":
		case need.IsNewestOnly():
			e.offer(need, s)
		case e.meet(need, e.weigh(ctx, need, s, nil)):
			e.keep(a)
		}
	}
}

func (e *attachmentCheck) note(a registry.Attachment, f *finding) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f.flaw == flawNoRoot {
		e.lacksRoot = true
		delete(e.seen, identify(a))
	} else {
		e.findings = append(e.findings, f)
	}
}

// meet reports whether one of the authors meets a need in a new way, or for longer.
func (e *attachmentCheck) meet(need *policy.Need, authors []author) (isNew bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, by := range authors {
		if !slices.ContainsFunc(e.met[need], func(old author) bool {
			return old.signer == by.signer && old.key == by.key && earlier(old.until, by.until).Equal(by.until)
		}) {
			e.met[need], isNew = append(e.met[need], by), true
		}
	}
	return isNew
}

func (e *attachmentCheck) keep(attachments ...registry.Attachment) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.observe == nil {
		e.kept = append(e.kept, attachments...)
	}
}

// evidence is what is worth storing, by identify. A scan that fails is, so that an outage cannot bring back an older one.
func (e *attachmentCheck) evidence() (attachments []registry.Attachment, ids []digest.Digest) {
	all := slices.Clone(e.kept)
	for _, statements := range e.newest {
		for _, s := range statements {
			all = append(all, s.attachment)
		}
	}
	slices.SortFunc(all[len(e.kept):], func(a, b registry.Attachment) int { return bytes.Compare(a.Content, b.Content) })
	for _, a := range all {
		if id := identify(a); !slices.Contains(ids, id) {
			attachments, ids = append(attachments, a), append(ids, id)
		}
	}
	return attachments, ids
}

func sizeOf(attachments []registry.Attachment) (size int) {
	for _, a := range attachments {
		size += len(a.Content)
	}
	return size
}

func (e *attachmentCheck) isSatisfied() bool {
	return !slices.ContainsFunc(e.asked, func(rule *policy.Requirement) bool { return rule.AsksAgain || e.passOf(rule) == nil })
}

// passOf names one signer for each need of a rule, and is nil unless all are met.
func (e *attachmentCheck) passOf(rule *policy.Requirement) *pass {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := &pass{askedAt: e.now}
	for i := range rule.Needs {
		need := &rule.Needs[i]
		if e.met[need] == nil {
			return nil
		}
		best := slices.MinFunc(e.met[need], func(a, b author) int {
			if a.until.Equal(b.until) {
				return slices.Index(need.SignedBy, a.signer) - slices.Index(need.SignedBy, b.signer)
			} else if earlier(a.until, b.until).Equal(b.until) {
				return -1
			}
			return 1
		})
		p.signers, p.until = append(p.signers, best.signer), earlier(p.until, best.until)
	}
	return p
}
