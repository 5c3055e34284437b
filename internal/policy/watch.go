package policy

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// DefaultWatchPeriod is that of a policy with no watch.every.
const DefaultWatchPeriod = 10 * time.Minute

// Watch is about the leader's checks. Its keys are nil unless they are set, so that a policy without them keeps its revision.
type Watch struct {
	Every *Duration `json:"every,omitzero"`
}

// Period is the time between two checks of a digest. It is 0 if no registry is to be asked.
func (w Watch) Period() time.Duration {
	return time.Duration(or(w.Every, Duration(DefaultWatchPeriod)))
}

func (w *Watch) check() error {
	if period := w.Period(); period > 0 && period < time.Second {
		return errors.New("every must be at least 1s; to ask no registry, write 0")
	}
	return nil
}

// RevisionPins is about the ImagePin store. All but Enabled are left out unless they are set.
type RevisionPins struct {
	Enabled bool `json:"enabled"`
	// Adopt is nil for true.
	Adopt *bool `json:"adopt,omitzero"`
	// WhenGone is empty for Replace.
	WhenGone WhenGone `json:"whenGone,omitzero"`
	// Owners are the controllers, besides the built-in ones, whose pods share pins.
	Owners []GroupKind `json:"owners,omitzero"`
}

// Adopts reports whether a revision with no pin takes the digest that its unpinned pods run.
func (r RevisionPins) Adopts() bool { return r.Enabled && or(r.Adopt, true) }

// HasOwner reports whether Owners lists a kind, in any letter case.
func (r RevisionPins) HasOwner(group, kind string) bool {
	return slices.ContainsFunc(r.Owners, func(o GroupKind) bool { return strings.EqualFold(o.Group, group) && strings.EqualFold(o.Kind, kind) })
}

// WhenGone says what becomes of a pin whose digest a pod needs, and the registry no longer has.
type WhenGone string

// The choices.
const (
	Replace WhenGone = "Replace"
	Keep    WhenGone = "Keep"
)

// UnmarshalText accepts any letter case.
func (w *WhenGone) UnmarshalText(text []byte) error { return OneOf(w, text, Replace, Keep) }

// GroupKind names a kind of controller.
type GroupKind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

func (g *GroupKind) check() error {
	if !strings.Contains(g.Group, ".") || strings.Contains(g.Group, "/") || g.Kind == "" {
		return errors.New("give group, with no version, and kind, as in {group: apps.kruise.io, kind: CloneSet}")
	}
	return nil
}
