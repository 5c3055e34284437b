package trust

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/trust/publicroot"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// maxReading bounds the evidence that is read at once. One piece can be megabytes.
	maxReading = 2
	// A pod waits clusterPatience for the API server, and then goes on without it.
	clusterPatience = 2 * time.Second
	// clusterTimeout bounds a call that the registry cannot stand in for.
	clusterTimeout = 30 * time.Second
)

// answer has the signers that meet a rule, or the problem.
type answer struct {
	signers []policy.SignerName
	problem *image.Problem
}

// outcome is what one search found.
type outcome struct {
	answers map[verdict.RuleName]answer
	// problem is the first among the answers.
	problem *image.Problem
	// retriedBy is the first rule that was told of a failed lookup. The failure is kept only for the
	// image's later rules: when this one is asked again, that is a new request, which gets a new search.
	retriedBy atomic.Pointer[policy.Requirement]
}

func (o *outcome) tell(rule *policy.Requirement) answer {
	got := o.answers[rule.Name]
	if got.problem != nil && got.problem.Reason.IsLookupFailure() {
		o.retriedBy.CompareAndSwap(nil, rule)
	}
	return got
}

// search looks for what the rules need at one location: in the cluster, then at the registry.
type search struct {
	*Verifier
	*attachmentCheck
	request  Request
	location image.Ref
	// public is nil unless the check has used the public root.
	public *publicroot.Root

	// isEvidenceUnread is set while the cluster has not said what it holds.
	isEvidenceUnread bool
	// left and failure are the registry's last word, and noRoot says why the public root is missing.
	left    registry.Leftovers
	failure *image.Problem
	noRoot  error
}

// newSearch takes rules that have one location.
func (v *Verifier) newSearch(q Request, asked []*policy.Requirement) *search {
	location := asked[0].Location(q.Ref)
	others := slices.DeleteFunc(slices.Clone(q.Rules.Policy.Requirements), func(rule *policy.Requirement) bool {
		sharesEvidence := rule.Location(q.Ref) == location && (rule.Images.Match(q.Ref) || rule.SignaturesIn != "")
		return !sharesEvidence || slices.Contains(asked, rule)
	})
	s := &search{Verifier: v, attachmentCheck: newExamination(location.Digest(), asked, others, nil), request: q, location: location}
	if own := q.Rules.Policy.TrustedRoot; own != nil {
		s.trusted = own.Root
	} else if s.public = v.PublicRoot.Current(); s.public != nil {
		s.trusted = s.public.Material
	}
	return s
}

func (s *search) run(ctx context.Context) *outcome {
	if result := s.recalled(); result != nil && !s.request.isRecheck {
		return result
	}
	s.readEvidence(ctx, clusterPatience)
	if s.wantsRoot() && s.awaitRoot(ctx, clusterPatience) == nil { // just after a start, it is on its way
		s.readEvidence(ctx, clusterPatience)
	}
	stored := len(s.kept)
	source, label := verdict.FromEvidence, verdict.Passed
	if !s.isSatisfied() {
		source = verdict.FromRegistry
		s.fetch(ctx)
	}
	result := &outcome{answers: map[verdict.RuleName]answer{}}
	anyHolds := false
	for _, rule := range s.asked {
		got := s.answer(rule)
		result.answers[rule.Name], result.problem, anyHolds = got, cmp.Or(result.problem, got.problem), anyHolds || got.problem == nil
	}
	if result.problem != nil {
		label = verdict.ResultOf(result.problem.Reason)
	}
	if s.Observer != nil {
		s.Observer.Verification(source, label)
	}
	switch {
	case !anyHolds:
	case s.Evidence == nil || len(s.kept) == stored:
		s.remember(recheckStored)
	case s.request.DryRun, s.isEvidenceUnread && result.problem != nil: // a write could replace the proof of the rule that failed
		s.rememberUnstored()
	default:
		s.store(ctx)
	}
	return result
}

func (s *search) answer(rule *policy.Requirement) answer {
	switch signers := s.signersOf(rule); {
	case signers != nil:
		return answer{signers: signers}
	case s.noRoot != nil && rule.NeedsPublicRoot:
		return answer{problem: image.Problemf(image.Unavailable, "a keyless signature cannot be verified: %v", s.noRoot)}
	case s.failure != nil:
		return answer{problem: whileFetching(s.failure)}
	}
	return answer{problem: s.explain(rule, s.location, s.left)}
}

// recalled is the outcome of another search, if that has ended since the caller looked in memory, or else nil.
func (s *search) recalled() *outcome {
	result := &outcome{answers: map[verdict.RuleName]answer{}}
	for _, rule := range s.asked {
		held, ok := s.passes.Stale(newPassKey(rule, s.location, s.public))
		if !ok {
			return nil
		}
		result.answers[rule.Name] = answer{signers: held.Value}
	}
	return result
}

// readEvidence examines what the cluster holds.
func (s *search) readEvidence(ctx context.Context, patience time.Duration) {
	if s.Evidence == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-ctx.Done():
		s.isEvidenceUnread = true
		return
	}
	content, err := s.Evidence.Get(ctx, s.location)
	var attachments []registry.Attachment
	if err == nil && json.Unmarshal(content, &attachments) == nil {
		for _, a := range attachments {
			s.examine(ctx, a)
		}
	}
	s.isEvidenceUnread = err != nil && !errors.Is(err, evidence.ErrNone)
}

// fetch asks the registry.
func (s *search) fetch(ctx context.Context) {
	s.askRegistry(ctx)
	// The root is awaited last, so that it never holds up a signature by a plain key.
	if s.wantsRoot() {
		if s.noRoot = s.awaitRoot(ctx, clusterTimeout); s.noRoot == nil {
			s.askRegistry(ctx)
			s.isEvidenceUnread = true
		}
	}
	if s.isEvidenceUnread && !s.isSatisfied() {
		s.readEvidence(ctx, clusterTimeout)
	}
}

// askRegistry remembers each rule as soon as it holds, so that a wait for another rule cannot fail it.
func (s *search) askRegistry(ctx context.Context) {
	query := s.request.Query
	query.Ref, query.Platform = s.location, ""
	s.rememberUnstored()
	s.left, s.failure = s.Resolver.Attachments(ctx, query, registry.Search{
		Wants: s.wants,
		Visit: func(a registry.Attachment) bool {
			isEnough := s.examine(ctx, a)
			if !isEnough {
				s.rememberUnstored()
			}
			return isEnough
		},
	})
}

// wantsRoot reports whether the public root might make an asked rule hold.
func (s *search) wantsRoot() bool {
	return s.lacksRoot && s.trusted == nil && slices.ContainsFunc(s.asked, func(rule *policy.Requirement) bool {
		return rule.NeedsPublicRoot && s.signersOf(rule) == nil
	})
}

func (s *search) awaitRoot(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	public, err := s.PublicRoot.Await(ctx)
	if err == nil {
		s.public, s.trusted = public, public.Material
	}
	return err
}

// store waits a moment for the write, so that the other replica finds the evidence.
func (s *search) store(ctx context.Context) {
	s.rememberUnstored()
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
		defer cancel()
		content, err := json.Marshal(s.kept, json.Deterministic(true))
		if err == nil && s.Evidence.Put(ctx, s.location, content) == nil { // the store logs a failure
			s.remember(recheckStored)
		}
	}()
	select {
	case <-done:
	case <-time.After(clusterPatience / 2):
	}
}

// rememberUnstored has the evidence looked at again soon: after a dry run, by the next real request.
func (s *search) rememberUnstored() {
	if s.request.DryRun {
		s.remember(0)
	} else {
		s.remember(recheckUnsafe)
	}
}

// remember notes every rule that holds.
func (s *search) remember(recheck time.Duration) {
	for _, rule := range s.rules() {
		if names := s.signersOf(rule); names != nil {
			s.passes.Put(newPassKey(rule, s.location, s.public), names, recheck)
		}
	}
}
