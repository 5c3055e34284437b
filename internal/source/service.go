package source

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/running"
)

// Options are what a Service needs. Resolver, Logins and Now are required.
type Options struct {
	Resolver *resolve.Resolver
	Logins   *credentials.Finder
	// Cluster is nil if there is none. A node's platform is read from it.
	Cluster *kube.Client
	// Inventory and Events are set for a service that keeps pins.
	Inventory *inventory.Inventory
	Events    *event.Sender
	// Sightings is nil for a command that reads no cluster. No cooldown applies then.
	Sightings *sighting.Store
	// Locks is nil if it is not known which there are. With IsFrozen, they are the only source.
	Locks    lock.Source
	IsFrozen bool
	// Exempt are the namespaces that the webhooks skip. A review from one may well be forged.
	Exempt []string
	Now    func() time.Time
}

// Service is safe for concurrent use.
type Service struct {
	Options
	Inspector *running.Inspector
	// Pins is nil without an Inventory.
	Pins *Store

	// The sources of a subject with no revision, of one that only reads its revision's
	// pins, of one that may add to them, and of one whose revision is a snapshot.
	unowned, reading, pinning, predicting Sources
	goroutines                            atomic.Int32
}

// New starts nothing, and makes no call.
func New(o Options) *Service {
	s := &Service{Options: o, Inspector: running.NewInspector(o.Resolver, o.Cluster, o.Now)}
	fresh := Sources{locks{}, refreshed{}, cooldown{}, registries{o.Resolver}}
	s.unowned = append(Sources{Known(given)}, fresh...)
	s.predicting = append(Sources{Known(given), gonePins{}, listedPins{}}, fresh...)
	if o.Inventory != nil {
		s.Pins = newStore(s)
		s.reading = append(Sources{Known(given), heldPins{s.Pins}}, fresh...)
		s.pinning = append(Sources{typedDigests{s.Pins}, Known(given), gonePins{}, newPins{s.Pins}}, fresh...)
	}
	if o.IsFrozen {
		s.unowned = Sources{Known(frozen)}
	}
	return s
}

// Choose returns a Choice for each reference, in order. It stores no pin.
func (s *Service) Choose(ctx context.Context, subject *Subject, wants []Want) []Choice {
	choices := slices.Grow(subject.Spare[:0], len(wants))[:len(wants)]
	subject.Spare = nil
	clear(choices)
	var waiting map[image.Ref][]int
	var order []Want
	for i, want := range wants {
		var ok bool
		if choices[i].Answer, ok = subject.sources.Peek(subject, want.Ref); ok {
			continue
		}
		if waiting == nil {
			waiting = map[image.Ref][]int{}
		}
		if waiting[want.Ref] == nil {
			order = append(order, want)
		}
		waiting[want.Ref] = append(waiting[want.Ref], i)
	}
	if order == nil {
		return choices
	}
	asker := *subject // a lookup may outlive its request
	found := make([]Choice, len(order))
	failures := subject.InParallel(ctx, len(order), func(ctx context.Context, i int) { found[i] = asker.sources.Ask(ctx, &asker, order[i]) })
	for i, want := range order {
		if failures[i] != nil {
			found[i] = Choice{Answer: resolve.Answer{Problem: failures[i]}}
		}
		for _, at := range waiting[want.Ref] {
			choices[at] = found[i]
		}
	}
	return choices
}
