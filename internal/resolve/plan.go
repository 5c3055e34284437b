package resolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"strconv"
	"time"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
)

// plan is the places to ask, in order. It has at least one.
type plan []stop

// stop is one place to ask, with at least one login.
type stop struct {
	target registry.Target
	credentials.Found
}

// answerKey outlives the rotation of a cloud token; refusalKey does not. They are
// hashes, which take a third of the memory of their parts.
type (
	answerKey  [sha256.Size]byte
	refusalKey [sha256.Size]byte
)

func (s *stop) answerKey(login credentials.Login) answerKey { return s.key(string(login.Identity)) }

func (s *stop) refusalKey(login credentials.Login) refusalKey {
	return s.key(string(login.Fingerprint))
}

// key covers the parts of a target on which its answer depends. None holds a space.
func (s *stop) key(who string) [sha256.Size]byte {
	t, text := &s.target, make([]byte, 0, 256)
	for _, part := range [...]string{t.Host, t.Root, t.Path, t.Reference, t.Upstream, t.Platform, strconv.FormatBool(t.Trusted), strconv.FormatBool(t.ConfirmDigest)} {
		text = append(append(text, part...), ' ')
	}
	return sha256.Sum256(append(text, who...))
}

var anonymous = []credentials.Login{{}}

// newPlan is short enough to be inlined, which keeps a plan of one stop off the heap.
func (r *Resolver) newPlan(ctx context.Context, q Query, since time.Time) plan {
	return r.addStops(ctx, make(plan, 0, 1), &q, since)
}

func (r *Resolver) addStops(ctx context.Context, p plan, q *Query, since time.Time) plan {
	host := q.Ref.Host()
	settings := q.Rules.Policy.Host(host)
	upstream := registry.Target{
		Endpoint:      registry.Endpoint{Host: host, PlainHTTP: settings.PlainHTTP, CAFile: settings.CAFile, Trusted: q.Rules.Trusts(host)},
		Path:          q.Ref.Path(),
		Reference:     cmp.Or(string(q.Ref.Digest()), q.Ref.Tag()),
		Platform:      q.Platform,
		ConfirmDigest: settings.ConfirmDigest,
	}
	for _, mirror := range settings.Mirrors {
		own, t := q.Rules.Policy.Host(mirror.Host()), upstream
		t.Endpoint = registry.Endpoint{Host: mirror.Host(), Root: mirror.Root(), PlainHTTP: own.PlainHTTP, CAFile: cmp.Or(own.CAFile, settings.CAFile), Trusted: true}
		t.Path, t.Upstream, t.ConfirmDigest = mirror.Path(t.Path), host, t.ConfirmDigest || own.ConfirmDigest
		p = append(p, stop{target: t})
	}
	if !settings.MirrorsOnly {
		p = append(p, stop{target: upstream})
	}
	for i := range p {
		s := &p[i]
		if q.Keychain != nil {
			s.Found = q.Keychain.Find(ctx, credentials.Repo{Host: s.target.Host, Path: s.target.Path}, since)
		}
		if len(s.Logins) == 0 {
			s.Logins = anonymous
		}
		if repo, ok := r.registries.RedirectOf(s.target); ok && q.Keychain != nil {
			s.addOnward(repo.Host, q.Keychain.Find(ctx, repo, since))
		}
	}
	return p
}

// maxOnwardLogins bounds the pairs of logins that one stop tries.
const maxOnwardLogins = 32

// addOnward pairs the stop's logins with those for a host that it redirects to.
// The pairs go first. The plain logins stay, and so do their cached answers.
func (s *stop) addOnward(host string, found credentials.Found) {
	var pairs []credentials.Login
	for _, login := range s.Logins {
		for _, onward := range found.Logins {
			if !onward.IsAnonymous() && len(pairs) < maxOnwardLogins {
				pairs = append(pairs, login.WithOnward(host, onward))
			}
		}
	}
	s.Logins = append(pairs, s.Logins...)
	s.Incomplete = s.Incomplete || found.Incomplete
}

func (p plan) incomplete() bool {
	return slices.ContainsFunc(p, func(s stop) bool { return s.Incomplete })
}

func (p plan) notes() []string {
	var notes []string
	for _, s := range p {
		for _, note := range s.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// sameLogins includes the sources that could not be asked.
func (p plan) sameLogins(other plan) bool {
	return slices.EqualFunc(p, other, func(a, b stop) bool {
		return a.Incomplete == b.Incomplete &&
			slices.EqualFunc(a.Logins, b.Logins, func(a, b credentials.Login) bool { return a.Fingerprint == b.Fingerprint })
	})
}
