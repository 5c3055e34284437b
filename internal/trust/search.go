package trust

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/trust/evidence"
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
	request Request
	// stored identifies the attachments that the cluster has, and read their content as a whole.
	read   digest.Digest
	stored []digest.Digest

	// isEvidenceUnread is set while the cluster has not said what it holds.
	isEvidenceUnread bool
	// left and failure are the registry's last word, and noRoot says why the public root is missing.
	left    registry.Leftovers
	failure *image.Problem
	noRoot  error
	// progress and known spare requests.
	progress  *registry.Progress
	known     []digest.Digest
	isResumed bool
	// decided are the rules that ask again, and have been answered.
	decided []*policy.Requirement
}

// newSearch takes rules that have one location.
func (v *Verifier) newSearch(q Request, asked []*policy.Requirement) *search {
	location := asked[0].Location(q.Ref)
	var others []*policy.Requirement
	for _, rule := range q.Rules.Policy.Requirements {
		if rule.Team() == asked[0].Team() && rule.Location(q.Ref) == location && (rule.Images.Match(q.Ref) || rule.SignaturesIn != "") {
			others = append(others, rule, rule.Started)
		}
	}
	others = slices.DeleteFunc(slices.Compact(others), func(rule *policy.Requirement) bool { return rule.Needs == nil || slices.Contains(asked, rule) })
	s := &search{Verifier: v, attachmentCheck: newExamination(location, asked, others, v.Now()), request: q, progress: new(registry.Progress)}
	s.public = v.PublicRoot.Current()
	return s
}

// resume takes over what an earlier search had found when the registry asked it to wait.
func (s *search) resume(key searchKey) {
	if earlier, ok := s.unfinished.Get(key); ok && earlier.Value.public == s.public {
		s.attachmentCheck, s.progress, s.stored = earlier.Value.attachmentCheck, earlier.Value.progress, earlier.Value.stored
		s.isResumed = true
		s.mu.Lock()
		s.now = s.Now()
		s.mu.Unlock()
	}
	s.unfinished.Remove(key)
	known, _ := s.outdatedScans.Stale(key)
	s.known = known.Value
}

// leave notes what spares the next search requests.
func (s *search) leave(key searchKey) {
	kept, _ := s.evidence()
	if s.failure != nil && s.failure.Reason == image.RateLimited && !s.lacksRoot && sizeOf(kept)+sizeOf(s.parts.proof) <= maxUnfinishedSize {
		s.unfinished.Put(key, s, resumeWithin)
	}
	known := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.known, s.outdated)))), func(origin digest.Digest) bool {
		return slices.ContainsFunc(kept, func(a registry.Attachment) bool { return a.Origin == origin })
	})
	if len(s.newest) > 0 && len(known) <= registry.MaxDescriptors && (s.hasSeenAll() || s.areNewestStored()) {
		s.outdatedScans.Put(key, known, 0)
	} else {
		s.outdatedScans.Remove(key)
	}
}

func (s *search) run(ctx context.Context) *outcome {
	if result := s.recalled(); result != nil && !s.request.isRecheck {
		return result
	}
	s.readEvidence(ctx, clusterPatience)
	if s.wantsRoot() && s.awaitRoot(ctx, clusterPatience) == nil { // just after a start, it is on its way
		s.readEvidence(ctx, clusterPatience)
	}
	s.noteStoredScans(ctx)
	source, label := verdict.FromEvidence, verdict.Passed
	if !s.isSatisfied() {
		source = verdict.FromRegistry
		s.fetch(ctx)
	}
	asksAgain := slices.ContainsFunc(s.asked, func(rule *policy.Requirement) bool { return rule.AsksAgain })
	hasDropped := asksAgain && s.hasSeenAll() && !s.left.IsIncomplete && s.dropUndated()
	s.decideNewest(ctx)
	kept, ids := s.evidence()
	result := &outcome{answers: map[verdict.RuleName]answer{}}
	anyHolds := false
	for _, rule := range s.asked {
		got := s.answer(rule)
		result.answers[rule.Name], result.problem, anyHolds = got, cmp.Or(result.problem, got.problem), anyHolds || got.problem == nil
		anyHolds = anyHolds || rule.Started.Needs != nil && s.passOf(rule.Started) != nil
	}
	if result.problem != nil {
		label = verdict.ResultOf(result.problem.Reason)
	}
	if s.Observer != nil {
		s.Observer.Verification(source, label)
	}
	switch {
	case !anyHolds && len(s.newest) == 0 && !hasDropped:
	case s.Evidence == nil || !hasDropped && !slices.ContainsFunc(ids, func(id digest.Digest) bool { return !slices.Contains(s.stored, id) }):
		s.remember(recheckStored)
	case s.request.DryRun, (!s.hasSeenAll() || s.left.IsIncomplete) && !s.areNewestStored(): // a newer scan may be unread
		s.rememberUnstored()
	default:
		s.store(ctx, kept)
	}
	return result
}

func (s *search) answer(rule *policy.Requirement) answer {
	if rule.AsksAgain {
		if got, isDecided := s.answerAgain(rule); isDecided {
			return got
		}
	}
	switch p := s.passOf(rule); {
	case p != nil:
		return answer{signers: p.signers}
	case s.noRoot != nil && rule.NeedsPublicRoot, s.failure != nil:
		return s.lookupFailure()
	}
	return answer{problem: s.explain(rule, s.location, s.left)}
}

// noteStoredScans has memory say what the evidence does, for a caller who cannot wait for the registry.
func (s *search) noteStoredScans(ctx context.Context) {
	if len(s.newest) == 0 || s.isResumed {
		return
	}
	s.decideNewest(ctx)
	for _, rule := range s.asked {
		key := newPassKey(rule, s.location, s.public)
		if p := s.passOf(rule); rule.AsksAgain && p == nil {
			s.passes.Remove(key)
		} else if _, isKnown := s.passes.Stale(key); rule.AsksAgain && !isKnown {
			p.askedAt = time.Time{}
			s.passes.Put(key, p, 0)
		}
	}
}

// answerAgain sees to it that a rule on the newest statement passes only if the registry has shown all, or is down.
func (s *search) answerAgain(rule *policy.Requirement) (got answer, isDecided bool) {
	key := newPassKey(rule, s.location, s.public)
	mayUseStored := s.request.OrStale && (s.failure == nil || s.failure.Reason.IsLookupFailure())
	switch held, _ := s.passes.Stale(key); {
	case !s.hasSeenAll() && mayUseStored && len(s.newest) == 0 && held.Value.lasts(s.Now()): // no evidence is kept
		return answer{signers: held.Value.signers}, true
	case !s.hasSeenAll() && (!mayUseStored || !s.areNewestStored()):
		return s.lookupFailure(), true
	case s.left.IsIncomplete:
		got.problem = image.Problemf(image.Unverified, "%s wants the newest attestation, which may be among those left unread: %s; remove the old or oversized ones at %s",
			rule.Name, list(s.left.Skipped), s.location)
	}
	if s.hasSeenAll() {
		s.passes.Remove(key)
	}
	if got.problem == nil {
		s.decided = append(s.decided, rule)
	}
	return got, got.problem != nil
}

// hasSeenAll reports whether a registry has shown all that is attached. Where stale answers do, a mirror will.
func (s *search) hasSeenAll() bool {
	return s.noRoot == nil && (s.failure == nil || s.left.IsWhole && (s.request.OrStale || !s.failure.Reason.IsLookupFailure()))
}

func (s *search) areNewestStored() bool {
	for _, statements := range s.newest {
		if slices.ContainsFunc(statements, func(one *statement) bool { return !slices.Contains(s.stored, identify(one.attachment)) }) {
			return false
		}
	}
	return true
}

// dropUndated forgets the stored statements with no time that the registry no longer has, as no newer one can replace them.
func (s *search) dropUndated() (hasDropped bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for need, statements := range s.newest {
		s.newest[need] = slices.DeleteFunc(statements, func(one *statement) bool {
			isGone := s.dated(one).IsZero() && s.seen[identify(one.attachment)] == 1 && slices.Contains(s.stored, identify(one.attachment)) && s.wants(string(one.predicateType))
			hasDropped = hasDropped || isGone
			return isGone
		})
		if len(s.newest[need]) == 0 {
			delete(s.newest, need)
			delete(s.met, need)
		}
	}
	return hasDropped
}

func (s *search) lookupFailure() answer {
	if s.failure == nil {
		return answer{problem: image.Problemf(image.Unavailable, "a keyless signature cannot be verified: %v", s.noRoot)}
	}
	return answer{problem: whileFetching(s.failure)}
}

// recalled is the outcome of another search, if that has ended since the caller looked in memory, or else nil.
func (s *search) recalled() *outcome {
	result := &outcome{answers: map[verdict.RuleName]answer{}}
	for _, rule := range s.asked {
		held, _ := s.passes.Stale(newPassKey(rule, s.location, s.public))
		if !held.Value.answers(rule, s.request, s.Now()) {
			return nil
		}
		result.answers[rule.Name] = answer{signers: held.Value.signers}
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
	slots := s.reading
	if s.asked[0].Team() != "" {
		slots = s.readingForTeams
	}
	if slots.Acquire(ctx, 1) != nil {
		s.isEvidenceUnread = true
		return
	}
	defer slots.Release(1)
	content, err := s.Evidence.Get(ctx, s.asked[0].Team(), s.location)
	s.read = digest.FromBytes(content)
	var attachments []registry.Attachment
	if err == nil && json.Unmarshal(content, &attachments) == nil {
		for _, a := range attachments {
			s.examine(ctx, a)
			s.stored = append(s.stored, identify(a))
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
			s.progress = new(registry.Progress)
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
	s.rememberUnstored()
	ways := 0
	for _, rule := range s.rules() {
		for _, signer := range rule.Signers {
			ways += max(len(signer.Keys), 1)
		}
	}
	s.left, s.failure = s.Resolver.Attachments(ctx, s.query(s.location.Digest()), registry.Search{
		Wants: s.wants, Payloads: usualPayloads(s.request.Ref), Known: s.known, Progress: s.progress, IsHasty: ways == 1,
		SkipsSignatures: !s.needsSignature(), SkipsAttestations: !s.hasNeed(func(need policy.Need) bool { return need.Type != policy.Signature }),
		Visit: func(a registry.Attachment) bool {
			isEnough := s.examine(ctx, a)
			if !isEnough {
				s.rememberUnstored()
			}
			return isEnough
		},
	})
	s.readParts(ctx)
}

// query is about a digest at the search's location.
func (s *search) query(d digest.Digest) resolve.Query {
	query := s.request.Query
	query.Ref, query.Platform = s.location.Pin(d), ""
	return query
}

func (s *search) hasNeed(isIt func(policy.Need) bool) bool {
	return slices.ContainsFunc(s.asked, func(rule *policy.Requirement) bool { return slices.ContainsFunc(rule.Needs, isIt) })
}

func (s *search) needsSignature() bool {
	return s.hasNeed(func(need policy.Need) bool { return need.Type == policy.Signature })
}

// wantsRoot reports whether the public root might make an asked rule hold.
func (s *search) wantsRoot() bool {
	return s.lacksRoot && s.public == nil && slices.ContainsFunc(s.asked, func(rule *policy.Requirement) bool {
		return rule.NeedsPublicRoot && (rule.AsksAgain || s.passOf(rule) == nil)
	})
}

func (s *search) awaitRoot(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	public, err := s.PublicRoot.Await(ctx)
	if err == nil {
		s.public = public
	}
	return err
}

// store waits a moment for the write, so that the other replica finds the evidence.
func (s *search) store(ctx context.Context, kept []registry.Attachment) {
	s.rememberUnstored()
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
		defer cancel()
		content, err := json.Marshal(kept, json.Deterministic(true))
		if err == nil && s.Evidence.Put(ctx, s.asked[0].Team(), s.location, content, s.read) == nil { // the store logs a failure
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
		key := newPassKey(rule, s.location, s.public)
		held, _ := s.passes.Stale(key)
		// A write may end after a later search has.
		if p := s.passOf(rule); p != nil && (!rule.AsksAgain || slices.Contains(s.decided, rule) && (held.Value == nil || !held.Value.askedAt.After(p.askedAt))) {
			s.passes.Put(key, p, recheck)
		}
	}
}
