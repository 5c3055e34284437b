package policy

import (
	"errors"
	"fmt"
	"strings"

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

// Rewrites apply once: the first match wins.
type Rewrites []Rewrite

// check makes rewriting idempotent, which a webhook that is reinvoked needs.
func (rs *Rewrites) check() error {
	for i, producer := range *rs {
		for j, consumer := range *rs {
			if producer.To.overlaps(consumer.From) {
				return fmt.Errorf("the output of rule %d (to: %s) could match rule %d (from: %s); rewrite straight to the final name",
					i, producer.To, j, consumer.From)
			}
		}
	}
	return nil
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
		moved, problem := image.Parse(r.To.String() + strings.TrimPrefix(ref.String(), r.From.String()))
		if problem != nil || !r.To.coversName(moved) { // no path left, or one that is too long
			return ref, false
		}
		return moved, true
	}
	return ref, false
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

// coversName allows for "docker.io/x", which as a whole name is "docker.io/library/x".
func (l Location) coversName(ref image.Ref) bool {
	official, ok := l.official()
	return l.prefix.Match(ref) || ok && official.Name() == ref.Name()
}

// official is the repository that a one-segment Docker Hub prefix names.
func (l Location) official() (image.Ref, bool) {
	if l.prefix.Host() != image.DockerHub || l.prefix.Path() == "" {
		return image.Ref{}, false
	}
	ref, problem := image.Parse(l.String())
	return ref, problem == nil
}

// overlaps reports whether a reference that was rewritten to l could match from.
func (l Location) overlaps(from Location) bool {
	switch {
	case l.isRef():
		return from.covers(l.ref)
	case from.isRef():
		return l.coversName(from.ref)
	}
	a, b := l.String()+"/", from.String()+"/"
	official, ok := l.official()
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) || ok && from.covers(official)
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
