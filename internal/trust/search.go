package trust

import (
	"context"
	"errors"
	"slices"
	"time"

	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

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

// outcome has the signers for each rule's fingerprint, or the problem.
type outcome struct {
	signers map[digest.Digest][]policy.SignerName
	problem *image.Problem
}

// search looks for what the rules need at one location: in the cluster, then at the registry.
type search struct {
	*Verifier
	*attachmentCheck
	request  Request
	location image.Ref
	// public is nil unless the check has used the public root.
	public *publicroot.Root
}

func (v *Verifier) newSearch(q Request, location image.Ref) *search {
	var asked, others []*policy.Requirement
	for _, rule := range q.Rules.Policy.Requirements {
		isCovered := rule.Images.Match(q.Ref)
		switch {
		case rule.Location(q.Ref) != location:
		case isCovered && rule.Applies(q.Rules.Namespace, q.Ref):
			asked = append(asked, rule)
		case isCovered, rule.SignaturesIn != "": // they share the location's evidence
			others = append(others, rule)
		}
	}
	s := &search{Verifier: v, attachmentCheck: newExamination(location.Digest(), asked, others, nil), request: q, location: location}
	if own := q.Rules.Policy.TrustedRoot; own != nil {
		s.trusted = own.Root
	} else if s.public = v.PublicRoot.Current(); s.public != nil {
		s.trusted = s.public.Material
	}
	return s
}

func (s *search) run(ctx context.Context) outcome {
	if result, ok := s.recalled(); ok && !s.request.isRecheck {
		return result
	}
	source := verdict.FromEvidence
	isUnread := !s.readEvidence(ctx, clusterPatience)
	if s.wantsRoot() && s.awaitRoot(ctx, clusterPatience) == nil { // just after a start, it is on its way
		isUnread = !s.readEvidence(ctx, clusterPatience)
	}
	stored := len(s.kept)
	var problem *image.Problem
	if !s.isSatisfied() {
		source = verdict.FromRegistry
		problem = s.fetch(ctx, isUnread)
	}
	result := verdict.Passed
	if problem != nil {
		result = verdict.ResultOf(problem.Reason)
	}
	if s.Observer != nil {
		s.Observer.Verification(source, result)
	}
	if problem != nil {
		return outcome{problem: problem}
	}
	if s.Evidence == nil || len(s.kept) == stored {
		return s.remember(recheckStored)
	}
	if s.request.DryRun {
		return s.remember(0)
	}
	return s.store(ctx)
}

// recalled is the outcome of another search, if that has ended since the caller looked in memory.
func (s *search) recalled() (outcome, bool) {
	result := outcome{signers: map[digest.Digest][]policy.SignerName{}}
	for _, rule := range s.asked {
		held, ok := s.passes.Stale(newPassKey(rule, s.location, s.public))
		if !ok {
			return outcome{}, false
		}
		result.signers[rule.Fingerprint] = held.Value
	}
	return result, true
}

// readEvidence examines what the cluster holds. It reports false if the cluster did not say.
func (s *search) readEvidence(ctx context.Context, patience time.Duration) bool {
	if s.Evidence == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-ctx.Done():
		return false
	}
	content, err := s.Evidence.Get(ctx, s.location)
	var attachments []registry.Attachment
	if err == nil && json.Unmarshal(content, &attachments) == nil {
		for _, a := range attachments {
			s.examine(ctx, a)
		}
	}
	return err == nil || errors.Is(err, evidence.ErrNone)
}

// fetch asks the registry, and returns nil if the rules then hold.
func (s *search) fetch(ctx context.Context, isEvidenceUnread bool) *image.Problem {
	left, failure := s.askRegistry(ctx)
	// The root is awaited last, so that it never holds up a signature by a plain key.
	if s.wantsRoot() {
		if err := s.awaitRoot(ctx, clusterTimeout); err != nil {
			return image.Problemf(image.Unavailable, "a keyless signature cannot be verified: %v", err)
		}
		left, failure = s.askRegistry(ctx)
		isEvidenceUnread = true
	}
	if isEvidenceUnread && !s.isSatisfied() {
		s.readEvidence(ctx, clusterTimeout)
	}
	switch {
	case s.isSatisfied():
		return nil
	case failure != nil:
		return whileFetching(failure)
	}
	return s.explain(s.location, left)
}

func (s *search) askRegistry(ctx context.Context) (registry.Leftovers, *image.Problem) {
	query := s.request.Query
	query.Ref, query.Platform = s.location, ""
	return s.Resolver.Attachments(ctx, query, registry.Search{
		Wants: s.wants,
		Visit: func(a registry.Attachment) bool { return s.examine(ctx, a) },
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
func (s *search) store(ctx context.Context) outcome {
	result := s.remember(recheckUnsafe)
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
	return result
}

// remember notes every rule that holds.
func (s *search) remember(recheck time.Duration) outcome {
	result := outcome{signers: map[digest.Digest][]policy.SignerName{}}
	for _, rule := range s.rules() {
		if names := s.signersOf(rule); names != nil {
			result.signers[rule.Fingerprint] = names
			s.passes.Put(newPassKey(rule, s.location, s.public), names, recheck)
		}
	}
	return result
}
