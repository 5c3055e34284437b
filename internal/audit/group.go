package audit

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
	"pinner.dev/pinner/internal/verdict"
)

// scannedWorkload has a workload's pods, and its templates that can still make pods.
type scannedWorkload struct {
	id        ID
	uid       types.UID
	templates []*template
	podGroups []*podGroup
	pods      int
}

// podInputs is all that admission reads of a pod or a template. Equal values share
// one pointer, so compare the pointers, and never change a value.
type podInputs struct {
	images        []workload.Image
	secrets       []workload.LocalName
	account       string
	breakGlass    string
	missingLabels []verdict.LabelKey
}

// template is a pod template that is still in use.
type template struct {
	*podInputs
	revision revisionID
	// redundant is set if a podGroup or another template already stands for it.
	redundant bool
}

// podGroup is the pods of a workload that are alike.
type podGroup struct {
	podGroupKey
	pods int
	// reported has the digests that nodes report, by container.
	reported map[string]running.Reports
	// unidentified has the started containers for which a node reports no digest.
	unidentified map[string]bool
}

// podGroupKey is what the pods of a podGroup have in common.
type podGroupKey struct {
	*podInputs
	scannedWorkload *scannedWorkload
	// originals is the annotation with the images as they were submitted.
	originals string
	// tags is the annotation with the tags of images that are pinned without one.
	tags     string
	revision revisionID
	// from is the template that would replace these pods, if one is known.
	from *template
	// superseded pods will not be made again.
	superseded bool
}

const controllerRevision = "ControllerRevision"

// revisionID is zero for pods that belong to no revision. A ControllerRevision
// has no uid here, because pods name it without one.
type revisionID struct {
	kind, name string
	uid        types.UID
}

func (r revisionID) String() string { return r.kind + "/" + r.name }

// historyNames are the known ControllerRevisions, by the hash that ends their names.
type historyNames map[historyKey][]string

type historyKey struct{ namespace, hash string }

func keyOfHistory(namespace, name string) historyKey {
	return historyKey{namespace, name[strings.LastIndexByte(name, '-')+1:]}
}

func (h historyNames) add(namespace, name string) {
	if key := keyOfHistory(namespace, name); !slices.Contains(h[key], name) {
		h[key] = append(h[key], name)
	}
}

// revisionOf goes by the hash for a DaemonSet's pod, because a ControllerRevision
// keeps its name when a DaemonSet of another name adopts it.
func (h historyNames) revisionOf(pod *metadata) revisionID {
	owner, ok := revision.OwnerOf(pod.Namespace, pod.Metadata)
	switch {
	case !ok:
		return revisionID{}
	case owner.History == "":
		return revisionID{string(owner.Kind), owner.Name, owner.UID}
	}
	if names := h[keyOfHistory(pod.Namespace, owner.History)]; owner.Kind == workload.DaemonSet && len(names) == 1 {
		return revisionID{kind: controllerRevision, name: names[0]}
	}
	return revisionID{kind: controllerRevision, name: owner.History}
}

// pins are what the ImagePins say.
type pins struct {
	digests map[pinKey]digest.Digest
	// onceLocked has the digests that a lock has covered in a revision.
	onceLocked map[lockedKey]bool
}

type lockedKey struct {
	namespace string
	revision  revisionID
	// untagged is host/path@digest.
	untagged image.Ref
}

type pinKey struct {
	namespace string
	revision  revisionID
	image     string
}

// keyOf reports false for a pin that the webhook would ignore.
func keyOf(pin *revision.Pin) (pinKey, bool) {
	r := pin.Spec.Revision
	if pin.Metadata.Name != r.PinName(pin.Spec.Image) || pin.Spec.Digest.Validate() != nil {
		return pinKey{}, false
	}
	if r.Kind == controllerRevision {
		r.UID = ""
	}
	return pinKey{pin.Metadata.Namespace, revisionID{r.Kind, r.Name, r.UID}, pin.Spec.Image}, true
}

// digestOf returns the digest in a revision's pin, if /mutate would use it for the image.
func (p pins) digestOf(namespace string, r revisionID, read policy.Reading) (digest.Digest, bool) {
	tagged, _ := read.Ref.Tagged()
	d, ok := p.digests[pinKey{namespace, r, tagged.String()}]
	return d, ok && read.Exception == nil && !read.Ref.IsPinned()
}
