package verdict

import (
	"fmt"
	"strings"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// Finding is one thing that is wrong, or that could not be checked. The judge makes it, and
// each output adds where it was found. Its JSON names are public.
type Finding struct {
	// Kind is set for a finding about a live workload.
	Kind Kind `json:"finding,omitzero"`

	// Position is set for a finding in a file.
	Position
	// Resource or Workload is set for a part of a cluster that could not be checked.
	Resource string   `json:"resource,omitzero"`
	Workload Workload `json:"workload,omitzero"`
	// Container is a container's name or volume/NAME. A missing label has neither it nor Image.
	Container string `json:"container,omitzero"`
	Image     string `json:"image,omitzero"`
	// Pods counts the present pods that are concerned.
	Pods int `json:"pods,omitzero"`

	// Rule is the name of the policy's rule, or else its key. A failed lookup of a tag has none.
	Rule   RuleName     `json:"rule,omitzero"`
	Set    RuleSet      `json:"ruleSet,omitzero"`
	Reason image.Reason `json:"reason,omitzero"`
	// Action is what admission does about it.
	Action Action `json:"action,omitzero"`
	// Advisory is set if the rule's own actions lack Deny, so that it refuses nothing in any namespace.
	Advisory bool `json:"advisory,omitzero"`
	// NextRevision is set if the present revision's pods pass, and a new revision's would not.
	NextRevision bool `json:"nextRevision,omitzero"`

	// Revision and Digests are set for Mixed.
	Revision string `json:"revision,omitzero"`
	Digests  []Use  `json:"digests,omitzero"`
	// Digest is the one in use, for Moved, OffLock and Missing, and for Denied if only the running pods have it.
	Digest digest.Digest `json:"digest,omitzero"`
	// Current is the tag's present digest, for Moved, unless the tag is gone.
	Current digest.Digest `json:"current,omitzero"`
	// Locked is the lock's digest, for OffLock.
	Locked digest.Digest `json:"locked,omitzero"`

	// Message gives the cause and the next step.
	Message string `json:"message"`
}

// RuleName is the name that the policy gives a rule, or else its place, such as verify[0] or requireLock.
type RuleName string

// RuleSet is the namespace/name of the ImageRuleSet that a rule comes from.
type RuleSet string

// Found is the Finding of a problem.
func Found(problem *image.Problem) Finding {
	return Finding{Reason: problem.Reason, Message: problem.Error()}
}

// Detail is the Message without the reason that it starts with.
func (f *Finding) Detail() string { return strings.TrimPrefix(f.Message, string(f.Reason)+": ") }

// MarshalJSONTo always gives a workload's finding its number of pods, even 0.
func (f Finding) MarshalJSONTo(to *jsontext.Encoder) error {
	type fields Finding
	if f.Kind == "" {
		return json.MarshalEncode(to, fields(f))
	}
	return json.MarshalEncode(to, struct {
		fields
		Pods int `json:"pods"`
	}{fields(f), f.Pods})
}

// Kind says what is wrong with a live workload.
type Kind string

// The kinds.
const (
	// Denied: with Deny on, the workload's next pod or next revision would be refused, or its pods run a denied digest.
	Denied Kind = "denied"
	// Missing: the registry no longer has a pinned or locked digest, or a part of it.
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

// Use is a digest and how many pods run it.
type Use struct {
	Digest digest.Digest `json:"digest"`
	Pods   int           `json:"pods"`
}

// Workload names the top owner of some pods, or a pod with no owner.
type Workload struct {
	Namespace  string `json:"namespace"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (w Workload) String() string { return w.Namespace + "/" + w.Kind + "/" + w.Name }

// Position is a place in a file. Line is 0 for the file as a whole.
type Position struct {
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
}

// Where is file:line.
func (p Position) Where() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Waiver says that an exception has lifted a rule for an image.
type Waiver struct {
	Exception string   `json:"exception"`
	Rule      RuleName `json:"rule"`
}
