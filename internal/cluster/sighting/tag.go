package sighting

import (
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
)

// Resource is the ImageSighting resource.
var Resource = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imagesightings"}

const (
	// MaxDigests bounds those of one tag.
	MaxDigests = 24
	// A tag in use has its LastUsed renewed this often.
	renewEvery = 7 * 24 * time.Hour
)

// Object is an ImageSighting.
type Object struct {
	metav1.TypeMeta
	Metadata struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Spec Tag `json:"spec"`
}

// nameOf is part of the stored format: replicas of every release must agree on it.
func nameOf(tag string) string { return "tag-" + digest.FromString(tag).Encoded()[:40] }

// Tag is what pinner has seen under one tag. It never changes.
type Tag struct {
	// Image is host/path:tag.
	Image string `json:"image"`
	// Namespace has first used the tag, and is charged for it.
	Namespace string `json:"namespace"`
	// Digests are in the order in which the tag last named them.
	Digests []Sighting `json:"digests"`
	// MovedAt is when the last of them became the tag's.
	MovedAt  time.Time `json:"movedAt"`
	LastUsed time.Time `json:"lastUsed"`
}

// Sighting is one digest of a tag.
type Sighting struct {
	Digest    digest.Digest `json:"digest"`
	FirstSeen time.Time     `json:"firstSeen"`
	// IsFirst is set for the digest that the tag had when pinner first saw it.
	IsFirst bool `json:"first,omitzero"`
	// WasRunning is set if pods ran it before the rule came.
	WasRunning bool `json:"wasRunning,omitzero"`
}

// Sight is a registry's answer for a tag.
type Sight struct {
	Tag    image.Ref
	Digest digest.Digest
	// AskedAt tells an answer from before the tag's last move, which a cache may still give.
	AskedAt   time.Time
	Namespace string
	// LongestAge is that of the policy's rules.
	LongestAge time.Duration
	// IsForTeam is set if only a team's own rule covers the tag.
	IsForTeam bool
	// RanBefore, if set, is when the rule came. Pods ran the digest before then.
	RanBefore time.Time
}

// Find returns the place of a digest, or -1. t may be nil.
func (t *Tag) Find(d digest.Digest) int {
	if t == nil {
		return -1
	}
	return slices.IndexFunc(t.Digests, func(s Sighting) bool { return s.Digest == d })
}

// Knows reports whether a sight would add nothing. t may be nil.
func (t *Tag) Knows(s Sight) bool {
	i := t.Find(s.Digest)
	return i >= 0 && !t.movesBack(i, s) && !t.Digests[i].turnsOutRunning(s)
}

func (t *Tag) movesBack(i int, s Sight) bool {
	return i < len(t.Digests)-1 && s.AskedAt.After(t.MovedAt)
}

func (one *Sighting) turnsOutRunning(s Sight) bool {
	return one.IsFirst && !one.WasRunning && !s.RanBefore.IsZero() && !one.FirstSeen.Before(s.RanBefore)
}

// With returns the Tag after a sight. t may be nil.
func (t *Tag) With(s Sight, now time.Time) *Tag {
	next := Tag{Image: s.Tag.String(), Namespace: s.Namespace}
	if t != nil {
		next = *t
		next.Digests = slices.Clone(t.Digests)
	}
	now = now.UTC()
	next.LastUsed = now
	switch i := t.Find(s.Digest); {
	case i < 0:
		next.Digests, next.MovedAt = append(next.Digests, Sighting{Digest: s.Digest, FirstSeen: now, IsFirst: t == nil}), now
	case t.movesBack(i, s):
		next.Digests, next.MovedAt = append(slices.Delete(next.Digests, i, i+1), t.Digests[i]), now
	}
	if one := &next.Digests[next.Find(s.Digest)]; one.turnsOutRunning(s) {
		one.WasRunning = true
	}
	if len(next.Digests) > MaxDigests {
		// No number of pushes may crowd out the digest that stands in, or keep the next from getting old enough.
		drop := len(next.Digests) - 2
		if slices.ContainsFunc(next.Digests[1:], func(one Sighting) bool { return now.Sub(one.FirstSeen) >= s.LongestAge }) {
			drop = 0
		}
		next.Digests = slices.Delete(next.Digests, drop, drop+1)
	}
	return &next
}
