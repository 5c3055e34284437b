package source

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/revision"
)

// Service is safe for concurrent use.
type Service struct {
	Resolver *resolve.Resolver

	credentials *credentials.Finder
	store       *revision.Store
	locks       lock.Source
	isFrozen    bool
	// The sources for a pod with a revision, and for every other subject.
	owned, unowned Sources
	goroutines     atomic.Int32
}

// New returns a Service. store is nil where there is no cluster to keep pins in, and locked where no locks are known.
func New(resolver *resolve.Resolver, logins *credentials.Finder, store *revision.Store, locked lock.Source) *Service {
	s := &Service{Resolver: resolver, credentials: logins, store: store, locks: locked}
	s.unowned = Sources{Known(given), locks{}, registries{resolver}}
	if store != nil {
		s.owned = Sources{typedDigests{store}, Known(given), pins{store}, locks{}, registries{resolver}}
	}
	return s
}

// Freeze has every later subject use its locks alone, and no network.
func (s *Service) Freeze() { s.unowned, s.isFrozen = Sources{Known(frozen)}, true }

// All returns an answer for each reference, in order.
func (s *Service) All(ctx context.Context, subject *Subject, refs []image.Ref) []resolve.Answer {
	answers := make([]resolve.Answer, len(refs))
	var waiting map[image.Ref][]int
	var order []image.Ref
	for i, ref := range refs {
		var ok bool
		if answers[i], ok = subject.sources.Peek(subject, ref); ok {
			continue
		}
		if waiting == nil {
			waiting = map[image.Ref][]int{}
		}
		if waiting[ref] == nil {
			order = append(order, ref)
		}
		waiting[ref] = append(waiting[ref], i)
	}
	if order != nil {
		askAll(ctx, *subject, order, waiting, answers)
	}
	return answers
}

// askAll fills in the answers at the indexes that wait for each reference.
func askAll(ctx context.Context, subject Subject, order []image.Ref, waiting map[image.Ref][]int, answers []resolve.Answer) {
	if subject.owner.Kind != "" {
		subject.logins = digest.FromString(strings.Join(subject.secrets, "/"))
	}
	found := make([]resolve.Answer, len(order))
	failures := subject.InParallel(ctx, len(order), func(ctx context.Context, i int) {
		found[i] = subject.sources.Ask(ctx, &subject, order[i])
	})
	for i, ref := range order {
		if failures[i] != nil {
			found[i] = resolve.Answer{Problem: failures[i]}
		}
		for _, at := range waiting[ref] {
			answers[at] = found[i]
		}
	}
}

// Warnings collects the distinct warnings of answers.
func Warnings(answers []resolve.Answer) []string {
	var warnings []string
	for i := range answers {
		warnings = append(warnings, answers[i].Warnings...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
