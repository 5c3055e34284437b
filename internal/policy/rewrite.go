package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// Rewrite replaces one tag with another reference, or one prefix with another.
type Rewrite struct {
	From Location `json:"from"`
	To   Location `json:"to"`
}

func (r *Rewrite) check() error {
	switch {
	case r.From == Location{} || r.To == Location{}:
		return errors.New("give both from and to")
	case r.From.isRef() != r.To.isRef():
		return errors.New("from and to must both name a tag, or both be a prefix")
	case r.From.ref.IsPinned():
		return errors.New("from takes no digest")
	}
	return nil
}

// renamed is what the repository named exactly From becomes, if there is one.
// To need not cover it: "docker.io/x" as a whole name is "docker.io/library/x".
func (r *Rewrite) renamed() (image.Ref, bool) {
	from, problem := image.Parse(r.From.String())
	if problem != nil || from.Name() != r.From.String() {
		return image.Ref{}, false
	}
	return r.move(from)
}

// move replaces the prefix of ref. It reports false if that leaves no path, or
// one that is too long.
func (r *Rewrite) move(ref image.Ref) (image.Ref, bool) {
	if ref.Name() == r.From.String() && r.To.prefix.Path() == "" {
		return ref, false
	}
	moved, problem := image.Parse(r.To.String() + strings.TrimPrefix(ref.String(), r.From.String()))
	if problem != nil {
		return ref, false
	}
	return moved, true
}

// undo returns an image that r would rewrite to ref. A pinned one may have lost its tag.
func (r *Rewrite) undo(ref image.Ref) (image.Ref, bool) {
	if r.To.isRef() {
		return r.From.ref, ref.Name() == r.To.ref.Name() && (ref.Tag() == "" || ref.Tag() == r.To.ref.Tag())
	}
	if !r.To.covers(ref) {
		return ref, false
	}
	return (&Rewrite{From: r.To, To: r.From}).move(ref)
}

// feeds returns a test of whether an output of r could match a From.
func (r *Rewrite) feeds() func(from Location) bool {
	if r.To.isRef() {
		return func(from Location) bool { return from.covers(r.To.ref) }
	}
	to := r.To.String() + "/"
	renamed, renames := r.renamed()
	return func(from Location) bool {
		if from.isRef() {
			return r.To.covers(from.ref) || renames && renamed.Name() == from.ref.Name()
		}
		prefix := from.String() + "/"
		return strings.HasPrefix(to, prefix) || strings.HasPrefix(prefix, to) || renames && from.covers(renamed)
	}
}

// Rewrites apply once: the first match wins.
type Rewrites []Rewrite

// checkItems makes rewriting idempotent, which a webhook that is reinvoked needs.
func (rs Rewrites) checkItems() (int, error) {
	for i, producer := range rs {
		feeds := producer.feeds()
		for j, consumer := range rs {
			if feeds(consumer.From) {
				return i, fmt.Errorf("the output of rule %d (to: %s) could match rule %d (from: %s); rewrite straight to the final name",
					i, producer.To, j, consumer.From)
			}
		}
	}
	return 0, nil
}

// Apply returns the rewritten reference, and whether a rule matched.
func (rs Rewrites) Apply(ref image.Ref) (image.Ref, bool) {
	for i := range rs {
		r := &rs[i]
		if !r.From.covers(ref) {
			continue
		}
		if r.To.isRef() {
			return r.To.ref, true
		}
		return r.move(ref)
	}
	return ref, false
}

// SurvivePinning reports whether a reference that is rewritten to rewritten still
// leads to that repository once a digest is added to it. A rewrite of one tag does
// not match a pinned reference, so it survives only within one repository.
func (rs Rewrites) SurvivePinning(original, rewritten image.Ref) bool {
	pinned, _ := rs.Apply(original.Pin(digest.FromString("any digest will do")))
	return pinned.Name() == rewritten.Name()
}

// Location is one side of a Rewrite: a reference with a tag, or a prefix.
type Location struct {
	ref    image.Ref
	prefix image.Pattern
}

func (l Location) isRef() bool { return l.ref != image.Ref{} }

func (l Location) covers(ref image.Ref) bool {
	if !l.isRef() {
		return l.prefix.Match(ref)
	}
	tagged, _ := ref.Tagged()
	return !ref.IsPinned() && tagged == l.ref
}

func (l Location) String() string {
	if l.isRef() {
		return l.ref.String()
	}
	return l.prefix.String()
}

// MarshalText gives the qualified form. A bare host ends in a slash, so that
// "registry:5000/" cannot be read back as a tag.
func (l Location) MarshalText() ([]byte, error) {
	if !l.isRef() && l.prefix.Path() == "" {
		return []byte(l.String() + "/"), nil
	}
	return []byte(l.String()), nil
}

// UnmarshalText tells "nginx:1" from "registry.corp:5000" as a runtime does.
func (l *Location) UnmarshalText(text []byte) error {
	typed := string(text)
	slash := strings.LastIndexByte(typed, '/')
	name, _, hasColon := strings.Cut(typed[slash+1:], ":")
	isHost := strings.HasSuffix(typed[:slash+1], "://") ||
		slash < 0 && (strings.ContainsAny(name, ".[") || strings.EqualFold(name, "localhost"))
	if hasColon && !isHost {
		ref, problem := image.Parse(typed)
		if problem != nil {
			return fmt.Errorf("%s: %s", image.Quote(typed), problem.Detail)
		}
		*l = Location{ref: ref}
		return nil
	}
	prefix, err := image.ParsePattern(typed)
	if err != nil {
		return fmt.Errorf("%w (to rewrite one tag, write it out, as in nginx:latest)", err)
	}
	if !prefix.IsLiteral() {
		return fmt.Errorf(`%s: a rewrite takes no "*"`, image.Quote(typed))
	}
	*l = Location{prefix: prefix}
	return nil
}
