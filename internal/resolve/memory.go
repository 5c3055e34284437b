package resolve

import (
	"sync"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// RefusalTTL is the longest that a registry's "no" is remembered.
	RefusalTTL = 5 * time.Second
	// Refusals have a cache of their own, so that a flood of mistyped tags cannot
	// evict the answers that an outage will need.
	maxRefusals = 2048
)

// serial numbers lookups in the order in which they began. A clock can give two the same time.
type serial uint64

// memory is what registries have said. Lookups end in any order, so one rule holds
// throughout: what was learned from a later question is never replaced or removed
// because of an earlier one.
type memory struct {
	serials atomic.Uint64

	// mu makes each change one step. Reading needs only the caches' own locks.
	mu       sync.Mutex
	answers  cache.Cache[answerKey, found]
	refusals cache.Cache[refusalKey, refusal]
}

type found struct {
	registry.Manifest
	serial serial
}

type refusal struct {
	problem *image.Problem
	serial  serial
}

// loginQuery is one lookup with one login.
type loginQuery struct {
	answerKey  answerKey
	refusalKey refusalKey
	serial     serial
	asked      time.Time
}

func (m *memory) next() serial { return serial(m.serials.Add(1)) }

// recall returns what was learned about the same question less than MaxAge before it was asked.
func (m *memory) recall(q loginQuery, f Freshness) (Answer, bool) {
	if held, ok := m.refusals.Stale(q.refusalKey); ok && q.asked.Sub(held.At) < f.MaxAge && (f.OrRefused || q.asked.Before(held.Expires)) {
		return held.Value.answer(verdict.FromCache), true
	}
	if held, ok := m.answers.Stale(q.answerKey); ok && q.asked.Sub(held.At) < f.MaxAge {
		return answerOf(held, verdict.FromCache), true
	}
	return Answer{}, false
}

// newer returns what a later question has already learned. It needs m.mu.
func (m *memory) newer(q loginQuery) (Answer, bool) {
	if held, ok := m.refusals.Stale(q.refusalKey); ok && held.Value.serial > q.serial {
		return held.Value.answer(verdict.FromRegistry), true
	}
	if held, ok := m.answers.Stale(q.answerKey); ok && held.Value.serial > q.serial {
		return answerOf(held, verdict.FromRegistry), true
	}
	return Answer{}, false
}

// noteFound returns the answer, unless a later question has found the tag gone.
func (m *memory) noteFound(q loginQuery, manifest registry.Manifest, ttl time.Duration) Answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := cache.Entry[found]{Value: found{manifest, q.serial}, At: q.asked, Expires: q.asked.Add(ttl)}
	newer, isOutdated := m.newer(q)
	switch {
	case !isOutdated:
		m.answers.PutEntry(q.answerKey, entry)
		m.refusals.Remove(q.refusalKey)
	case newer.Problem != nil:
		return newer
	}
	return answerOf(entry, verdict.FromRegistry)
}

// noteRefused returns the refusal, unless a later question has been answered.
func (m *memory) noteRefused(q loginQuery, problem *image.Problem, ttl time.Duration, keepAnswer bool) Answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if answer, ok := m.newer(q); ok {
		return answer
	}
	refused := refusal{problem, q.serial}
	m.refusals.Put(q.refusalKey, refused, min(RefusalTTL, ttl))
	if !keepAnswer {
		m.answers.Remove(q.answerKey)
	}
	return refused.answer(verdict.FromRegistry)
}

// forget keeps a later outage from reviving a tag that the registry has denied. It
// removes the plan's answers to questions before the given one.
func (m *memory) forget(p plan, before serial) {
	for _, s := range p {
		for _, login := range s.Logins {
			m.answers.RemoveIf(s.answerKey(login), func(held cache.Entry[found]) bool { return held.Value.serial < before })
		}
	}
}

// newest returns the answer to the latest question that any attempt in the plan has asked.
func (m *memory) newest(p plan) (cache.Entry[found], bool) {
	var newest cache.Entry[found]
	for _, s := range p {
		for _, login := range s.Logins {
			if entry, ok := m.answers.Stale(s.answerKey(login)); ok && entry.Value.serial > newest.Value.serial {
				newest = entry
			}
		}
	}
	return newest, newest.Value.serial > 0
}

func (r refusal) answer(source verdict.Source) Answer {
	return Answer{Problem: r.problem, Source: source, serial: r.serial}
}

func answerOf(entry cache.Entry[found], source verdict.Source) Answer {
	m := entry.Value
	return Answer{Digest: m.Digest, Index: m.Index, MediaType: m.MediaType, Source: source, ResolvedAt: entry.At, serial: m.serial}
}
