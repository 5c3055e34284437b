package lock

import (
	"context"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
)

// MaxEntries takes about 700 kB, half of what etcd stores in one object.
const MaxEntries = 4000

const kind = "ImageLock"

// Resource is the ImageLock resource.
var Resource = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imagelocks"}

// Object is an ImageLock in a cluster.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Images []Entry `json:"images"`
	} `json:"spec"`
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
	Name      string
	Namespace string

	version string
	tags    Entries
	// twins has the second digest of a tag that an object lists twice. Its schema cannot refuse that.
	twins Entries
	// untagged has host/path@digest of each entry.
	untagged map[image.Ref]struct{}
}

// New returns the Lock of some entries.
func New(name string, entries Entries) *Lock {
	l := &Lock{Name: name, tags: entries, untagged: make(map[image.Ref]struct{}, len(entries))}
	for tag, d := range entries {
		l.untagged[tag.Pin(d).WithoutTag()] = struct{}{}
	}
	return l
}

// Lock passes over an entry that does not parse: no pod can name it.
func (o *Object) Lock() *Lock {
	entries, twins := make(Entries, len(o.Spec.Images)), Entries{}
	for _, entry := range o.Spec.Images {
		tag, err := parseTag(entry.Image)
		held, isHeld := entries[tag]
		switch {
		case err != nil, entry.Digest.Validate() != nil:
		case !isHeld:
			entries[tag] = entry.Digest
		case held != entry.Digest:
			twins[tag] = entry.Digest
		}
	}
	l := New(o.Name, entries)
	l.Namespace, l.version, l.twins = o.Namespace, o.version(), twins
	return l
}

func (o *Object) version() string { return string(o.UID) + "/" + o.ResourceVersion }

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

// Covers reports whether the lock lists a pinned reference. One with no tag may be under any.
func (l *Lock) Covers(pinned image.Ref) bool {
	if tag, hasTag := pinned.Tagged(); hasTag {
		return l.tags[tag] == pinned.Digest() && l.twins[tag] == ""
	}
	_, ok := l.untagged[pinned]
	return ok
}

// Source gives the locks of a namespace.
type Source interface {
	// Peek answers from memory, and reports false if it does not know yet.
	Peek(namespace string) (Locks, bool)
	// Read gives the locks as they are at the time of the call, or later.
	Read(ctx context.Context, namespace string) (Locks, error)
}

// Locks are all those that apply in one place, in the order of their names. As a
// Source, they apply in every namespace.
type Locks struct {
	All []*Lock
	// Missing, if set, says why there can be none.
	Missing string
}

// Peek implements Source.
func (ls Locks) Peek(string) (Locks, bool) { return ls, true }

// Read implements Source.
func (ls Locks) Read(context.Context, string) (Locks, error) { return ls, nil }

// Find returns the digest of ref's tag, and the first lock that has it. Both are empty if none does.
func (ls Locks) Find(ref image.Ref) (d digest.Digest, from *Lock, conflict *image.Problem) {
	tag, _ := ref.Tagged()
	for _, l := range ls.All {
		own, ok := l.tags[tag]
		switch {
		case !ok:
		case l.twins[tag] != "":
			return "", nil, image.Problemf(image.NotLocked, "the lock %s lists %s twice, with %s and %s; remove one", image.Quote(l.Name), tag, own, l.twins[tag])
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
