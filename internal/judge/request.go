package judge

import (
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Form says where images stand, and so which rules apply to them.
type Form struct {
	exceptions, rewrites, placeholders bool
	// isTemplate is set if the pods come later, and are judged then.
	isTemplate bool
	// isJudgedAgain is set if /validate comes next, and applies the rules on digests.
	isJudgedAgain bool
	// isFinal is set if nothing will add a digest any more.
	isFinal bool
}

// The forms.
var (
	// SubmittedPod is a pod at /mutate. It is pinned whatever the rules on digests say, so that
	// /validate judges the very bytes that would run.
	SubmittedPod = Form{exceptions: true, rewrites: true, placeholders: true, isJudgedAgain: true}
	// FinalPod is a pod as it will run.
	FinalPod = Form{exceptions: true, isFinal: true}
	// NextPod is a pod that is predicted. It is judged as /mutate would leave it.
	NextPod = Form{exceptions: true, rewrites: true, placeholders: true}
	// Template is a Kubernetes object whose images will pass through /mutate.
	Template = Form{exceptions: true, rewrites: true, placeholders: true, isTemplate: true}
	// BuildFile is a Compose file or a Dockerfile, which no webhook sees.
	BuildFile = Form{exceptions: true, placeholders: true}
	// Reference is a bare reference, taken as it is written.
	Reference = Form{}
)

// Request is what an entry point knows about some images.
type Request struct {
	Subject source.Subject
	Form    Form
	Images  []workload.Image
	// OnlyChanged is set if Images leaves out those that an object already had.
	OnlyChanged bool
	// Kept are the other images of a template that changes. They are never refused,
	// but its new pods would be, so their problems are warned of.
	Kept []workload.Image
	// Pinning is set if the entry point writes the digests down. An image under any
	// exception is then left alone, and break-glass stops no lookup.
	Pinning bool
	// AnyTag lifts the forbidden tags, and nothing else.
	AnyTag bool

	// AsNew applies the rules on a revision's start even to one that has started.
	AsNew bool
	// OnlyReason, if set, leaves out the rules on digests that have another.
	OnlyReason image.Reason
	// IsMirrorPod is set if a node reports one of its static pods.
	IsMirrorPod bool
	// IsOwnedTemplate is set for a template that another controller manages.
	IsOwnedTemplate bool
	// BreakGlass is the value of the annotation.
	BreakGlass    string
	MissingLabels []verdict.LabelKey

	// These are nil unless a Room holds the request.
	rulings []Ruling
	wants   []source.Want
	entries []verdict.Image
}

func (r *Request) rules() *policy.Rules { return r.Subject.Rules }

// exemption is empty unless the whole request passes, whatever its images are.
func (r *Request) exemption() verdict.Exemption {
	switch {
	case r.IsOwnedTemplate: // a refusal would wedge its controller
		return verdict.OwnedTemplate
	case r.IsMirrorPod: // the kubelet runs its file, whatever the API holds
		return verdict.MirrorPod
	case r.rules().BreaksGlass(r.BreakGlass):
		return verdict.BreakGlass
	}
	return ""
}
