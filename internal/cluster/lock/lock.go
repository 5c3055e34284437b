package lock

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
)

// MaxEntries takes about 700 kB, half of what etcd stores in one object.
const MaxEntries = 4000

// Kind is that of a lock.
const Kind = "ImageLock"

// Resource is the ImageLock resource.
var Resource = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imagelocks"}

// Object is an ImageLock in a cluster.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Images []Entry `json:"images"`
	} `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Entry is one tag and its digest.
type Entry struct {
	Image  string        `json:"image"`
	Digest digest.Digest `json:"digest"`
}

// Entries has the digest of each host/path:tag.
type Entries map[image.Ref]digest.Digest

// Lock is one lock, ready to answer. It never changes.
type Lock struct {
	// Name is that of the object, or the path of the file.
	Name string
	// These are those of an object. Version is its resourceVersion.
	Generation int64
	Status     Status
	Created    time.Time
	UID        types.UID
	Version    string

	// entries are sorted. An object may list a tag twice, since its schema cannot refuse that.
	entries []Entry
}

// New returns the Lock of some entries.
func New(name string, entries Entries) *Lock {
	o := Object{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for tag, d := range entries {
		o.Spec.Images = append(o.Spec.Images, Entry{tag.String(), d})
	}
	return o.Lock()
}

// Lock passes over an entry that does not parse: no pod can name it.
func (o *Object) Lock() *Lock {
	entries := make([]Entry, 0, len(o.Spec.Images))
	for _, entry := range o.Spec.Images {
		if tag, err := parseTag(entry.Image); err == nil && entry.Digest.Validate() == nil {
			entries = append(entries, Entry{tag.String(), entry.Digest})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Image, b.Image) })
	return &Lock{Name: o.Name, UID: o.UID, Version: o.ResourceVersion, Generation: o.Generation, Status: o.Status, Created: o.CreationTimestamp.Time, entries: slices.Compact(entries)}
}

// SaysTheSame reports whether two versions of an object differ in nothing but their status and metadata.
func (l *Lock) SaysTheSame(other *Lock) bool {
	return l.UID == other.UID && slices.Equal(l.entries, other.entries) && l.Generation == other.Generation
}

// Entries are sorted by their images. The caller must not change them.
func (l *Lock) Entries() []Entry { return l.entries }

// from returns the entries from the first whose image is not before text.
func (l *Lock) from(text string) []Entry {
	i, _ := slices.BinarySearchFunc(l.entries, text, func(e Entry, text string) int { return strings.Compare(e.Image, text) })
	return l.entries[i:]
}

// find returns the digest of host/path:tag, and the second one if it is listed twice.
func (l *Lock) find(tag string) (d, twin digest.Digest) {
	rest := l.from(tag)
	if len(rest) > 0 && rest[0].Image == tag {
		d = rest[0].Digest
	}
	if len(rest) > 1 && rest[1].Image == tag {
		twin = rest[1].Digest
	}
	return d, twin
}

func parseTag(text string) (image.Ref, error) {
	text = strings.TrimSpace(text)
	ref, problem := image.Parse(text)
	switch {
	case problem != nil:
		return ref, fmt.Errorf("the image %s: %s", image.Quote(text), problem.Detail)
	case ref.IsPinned() || !strings.HasSuffix(text, ":"+ref.Tag()):
		return ref, fmt.Errorf("the image %s must have a tag and no digest; the digest has a key of its own", image.Quote(text))
	}
	return ref, nil
}

// DigestOf is empty if the lock does not list ref's tag.
func (l *Lock) DigestOf(ref image.Ref) digest.Digest {
	tag, _ := ref.Tagged()
	d, _ := l.find(tag.String())
	return d
}

// Covers reports whether the lock lists a pinned reference. One with no tag may be under any.
func (l *Lock) Covers(pinned image.Ref) bool {
	if tag, hasTag := pinned.Tagged(); hasTag {
		d, twin := l.find(tag.String())
		return d == pinned.Digest() && twin == ""
	}
	prefix := pinned.Name() + ":"
	for _, entry := range l.from(prefix) {
		if !strings.HasPrefix(entry.Image, prefix) {
			break
		}
		if entry.Digest == pinned.Digest() {
			return true
		}
	}
	return false
}

// Source gives the locks of a namespace.
type Source interface {
	// Locks answers from memory.
	Locks(namespace string) Locks
	// ReadLocks gives the locks as they are at the time of the call, or later.
	ReadLocks(ctx context.Context, namespace string) (Locks, error)
}

// Locks are all those that apply in one place, in the order of their names. As a
// Source, they apply in every namespace.
type Locks struct {
	All []*Lock
	// Missing, if set, says why none can apply.
	Missing string
	// Doubt, if set, says why they may be out of date.
	Doubt string
	// IsPartial is set if there are, or may well be, more than All.
	IsPartial bool
}

// Locks implements Source.
func (ls Locks) Locks(string) Locks { return ls }

// ReadLocks implements Source.
func (ls Locks) ReadLocks(context.Context, string) (Locks, error) { return ls, nil }

// AreInDoubt reports whether the namespace uses locks, or may, and what they say now is not known.
func (ls Locks) AreInDoubt() bool { return ls.IsPartial || ls.Doubt != "" && len(ls.All) > 0 }

// Find returns the digest of ref's tag, and the first lock that has it. Both are empty if none does.
func (ls Locks) Find(ref image.Ref) (d digest.Digest, from *Lock, conflict *image.Problem) {
	if len(ls.All) == 0 {
		return "", nil, nil
	}
	tagged, _ := ref.Tagged()
	tag := tagged.String()
	for _, l := range ls.All {
		switch own, twin := l.find(tag); {
		case own == "":
		case twin != "":
			return "", nil, image.Problemf(image.NotLocked, "the lock %s lists %s twice, with %s and %s; remove one", image.Quote(l.Name), tag, own, twin)
		case from == nil:
			d, from = own, l
		case own != d:
			return "", nil, image.Problemf(image.NotLocked, "the locks %s (%s) and %s (%s) disagree about %s; make them agree, or remove it from one",
				image.Quote(from.Name), d, image.Quote(l.Name), own, tag)
		}
	}
	return d, from, nil
}

// Covering returns a lock that lists a pinned reference, unless another contradicts it.
func (ls Locks) Covering(pinned image.Ref) *Lock {
	if _, _, conflict := ls.Find(pinned); conflict != nil {
		return nil
	}
	for _, l := range ls.All {
		if l.Covers(pinned) {
			return l
		}
	}
	return nil
}

// Refusal says why no lock covers ref, with or without a digest, and how to add it.
func (ls Locks) Refusal(ref image.Ref) *image.Problem {
	const howTo = "with pinner lock, or from another namespace with pinner images -o lock"
	tag, hasTag := ref.Tagged()
	if !hasTag {
		tag = ref
	}
	d, from, conflict := ls.Find(ref)
	switch {
	case conflict != nil:
		return conflict
	case ls.Missing != "":
		return image.Problemf(image.NotLocked, "a lock is required, and %s", ls.Missing)
	case from != nil:
		return image.Problemf(image.NotLocked, "the lock %s has %s for %s, not %s; roll out that build, or update the lock %s",
			image.Quote(from.Name), d, tag, ref.Digest(), howTo)
	case len(ls.All) == 0:
		return image.Problemf(image.NotLocked, "a lock is required, and the namespace has none; apply an ImageLock that lists %s, made %s", tag, howTo)
	case len(ls.All) == 1:
		return image.Problemf(image.NotLocked, "the lock %s does not list %s; add it %s", image.Quote(ls.All[0].Name), tag, howTo)
	}
	return image.Problemf(image.NotLocked, "neither the lock %s nor any other here lists %s; add it %s", image.Quote(ls.All[0].Name), tag, howTo)
}
