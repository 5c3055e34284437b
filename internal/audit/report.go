package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// Kind is the sort of a Finding.
type Kind string

// The kinds.
const (
	// Denied: with Deny on, the workload's next pod would be refused, or its pods run a denied digest.
	Denied Kind = "denied"
	// Missing: the registry no longer has a pinned digest.
	Missing Kind = "missing"
	// Mixed: the pods of one revision run more than one digest for a container.
	Mixed Kind = "mixed"
	// OffLock: a lock of the namespace has another digest for the tag.
	OffLock Kind = "off-lock"
	// Moved: the tag no longer names the digest in use.
	Moved Kind = "moved"
	// Unpinned: a pod names its image by tag alone.
	Unpinned Kind = "unpinned"
)

// Kinds lists every Kind, the gravest first.
func Kinds() []Kind { return []Kind{Denied, Missing, Mixed, OffLock, Moved, Unpinned} }

// StopsPods reports whether a finding of this kind can keep a new pod from starting.
func (k Kind) StopsPods() bool { return k == Denied || k == Missing }

// Report is the result of a scan. Its JSON names are public.
type Report struct {
	Scope          Scope           `json:"scope"`
	PolicyRevision policy.Revision `json:"policyRevision"`
	Summary        Summary         `json:"summary"`
	// Workloads are those with findings, by namespace, kind and name.
	Workloads []Workload `json:"workloads"`
	Unchecked []Gap      `json:"unchecked"`
	// UIDs has every workload that was scanned.
	UIDs map[ID]types.UID `json:"-"`
}

// ReadCluster reports whether the caller could read all that the scan needs of the
// cluster. Any Gap is then an image's, and has a Reason.
func (r *Report) ReadCluster() bool {
	return !slices.ContainsFunc(r.Unchecked, func(g Gap) bool { return g.Reason == "" })
}

// Summary counts what was scanned, and the workloads with each Kind of finding.
type Summary struct {
	Workloads int `json:"workloads"`
	Pods      int `json:"pods"`
	Denied    int `json:"denied"`
	Missing   int `json:"missing"`
	Mixed     int `json:"mixed"`
	OffLock   int `json:"offLock,omitzero"`
	Moved     int `json:"moved"`
	Unpinned  int `json:"unpinned"`
}

// Count is the number of workloads with a finding of this kind.
func (s *Summary) Count(kind Kind) int { return *s.counter(kind) }

func (s *Summary) counter(kind Kind) *int {
	switch kind {
	case Denied:
		return &s.Denied
	case Missing:
		return &s.Missing
	case Mixed:
		return &s.Mixed
	case OffLock:
		return &s.OffLock
	case Moved:
		return &s.Moved
	default:
		return &s.Unpinned
	}
}

// ID names a workload: the top owner of some pods, or a pod with no owner.
type ID struct {
	Namespace  string `json:"namespace"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (id ID) String() string { return id.Namespace + "/" + id.Kind + "/" + id.Name }

// Workload is one workload's findings, in the order of Kinds.
type Workload struct {
	ID
	Pods     int       `json:"pods"`
	Findings []Finding `json:"findings"`
}

// Finding is one thing that is wrong with a workload.
type Finding struct {
	Kind Kind `json:"finding"`
	// Container is a container's name or volume/NAME. A missing label has
	// neither it nor Image.
	Container string `json:"container,omitzero"`
	Image     string `json:"image,omitzero"`
	// Pods counts the present pods that are concerned.
	Pods int `json:"pods"`
	// Reason is set for Denied.
	Reason image.Reason `json:"reason,omitzero"`
	// Revision and Digests are set for Mixed.
	Revision string `json:"revision,omitzero"`
	Digests  []Use  `json:"digests,omitzero"`
	// Digest is the one in use, for Moved, OffLock and Missing, and for Denied if
	// only the running pods have it.
	Digest digest.Digest `json:"digest,omitzero"`
	// Current is the tag's present digest, for Moved, unless the tag is gone.
	Current digest.Digest `json:"current,omitzero"`
	// Locked is the lock's digest, for OffLock.
	Locked  digest.Digest `json:"locked,omitzero"`
	Message string        `json:"message"`
}

// Use is a digest and how many pods run it.
type Use struct {
	Digest digest.Digest `json:"digest"`
	Pods   int           `json:"pods"`
}

// Gap is something that could not be checked: a Resource that could not be
// listed, or one Image of a Workload.
type Gap struct {
	Resource  string       `json:"resource,omitzero"`
	Workload  ID           `json:"workload,omitzero"`
	Container string       `json:"container,omitzero"`
	Image     string       `json:"image,omitzero"`
	Reason    image.Reason `json:"reason,omitzero"`
	Message   string       `json:"message"`
}

func (r *Report) add(g *scannedWorkload, l workloadResult) {
	r.UIDs[g.id] = g.uid
	r.Summary.Workloads++
	r.Summary.Pods += g.pods
	r.Unchecked = append(r.Unchecked, l.gaps...)
	if len(l.findings) == 0 {
		return
	}
	kinds := Kinds()
	slices.SortStableFunc(l.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)),
			cmp.Compare(a.Container, b.Container), cmp.Compare(a.Image, b.Image))
	})
	for i, f := range l.findings {
		if i == 0 || f.Kind != l.findings[i-1].Kind {
			*r.Summary.counter(f.Kind)++
		}
	}
	r.Workloads = append(r.Workloads, Workload{ID: g.id, Pods: g.pods, Findings: l.findings})
}

// workloadResult collects what is found about one workload, each thing once.
type workloadResult struct {
	findings []Finding
	gaps     []Gap
	// images is filled only for an Audit.
	images []AuditedImage
}

func (l *workloadResult) addFinding(f Finding) {
	for i := range l.findings {
		held := &l.findings[i]
		if held.Kind == f.Kind && held.Container == f.Container && held.Image == f.Image && held.Digest == f.Digest && held.Message == f.Message {
			held.Pods += f.Pods
			return
		}
	}
	l.findings = append(l.findings, f)
}

// addGap adds a gap, unless the container already has a gap or a finding with that cause.
func (l *workloadResult) addGap(g Gap) {
	// After repeated failures, a registry's message gets a suffix that says it is cut off.
	sameCause := func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }
	if !slices.ContainsFunc(l.gaps, func(held Gap) bool { return held.Container == g.Container && sameCause(held.Message, g.Message) }) &&
		!slices.ContainsFunc(l.findings, func(f Finding) bool { return f.Container == g.Container && f.Message == g.Message }) {
		l.gaps = append(l.gaps, g)
	}
}
