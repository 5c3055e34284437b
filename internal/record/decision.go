// Package record writes what pinner decided, and under which policy, as JSON
// lines and as Prometheus metrics.
package record

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
)

// Kind tells the two sorts of record apart.
type Kind string

// The kinds.
const (
	KindPolicy   Kind = "policy"
	KindDecision Kind = "decision"
)

// Policy says what a revision stands for, and from when it applied.
type Policy struct {
	Kind     Kind            `json:"kind"`
	Time     time.Time       `json:"time"`
	Revision policy.Revision `json:"revision"`
	Policy   *policy.File    `json:"policy"`
}

// Route is the door that a request came through.
type Route string

// The routes.
const (
	Mutate      Route = "/mutate"
	Validate    Route = "/validate"
	ImagePolicy Route = "/image_policy"
	Resolve     Route = "/v1/resolve"
)

// Result is what became of an image, or of a request as a whole.
type Result string

// The results.
const (
	// Unchanged: the request sets no image, or /mutate had nothing to change.
	Unchanged Result = "unchanged"
	// Exempt: a mirror pod, break-glass, an exception, a placeholder, or a
	// template that another controller owns.
	Exempt Result = "exempt"
	Passed Result = "passed"
	Pinned Result = "pinned"
	// Restored: an update got the stored reference back.
	Restored     Result = "restored"
	LookupFailed Result = "lookup-failed"
	Violation    Result = "violation"
)

// Action is the strongest thing that pinner did about a request.
type Action string

// The actions.
const (
	None  Action = "None"
	Patch Action = "Patch"
	Audit Action = Action(policy.Audit)
	Warn  Action = Action(policy.Warn)
	Deny  Action = Action(policy.Deny)
)

// Image is the fate of one image.
type Image struct {
	Container string         `json:"container,omitzero"`
	Image     string         `json:"image"`
	Result    Result         `json:"result"`
	Rewritten string         `json:"rewritten,omitzero"`
	Pinned    string         `json:"pinned,omitzero"`
	Source    resolve.Source `json:"source,omitzero"`
	Reason    image.Reason   `json:"reason,omitzero"`
	Message   string         `json:"message,omitzero"`
	Exception string         `json:"exception,omitzero"`
}

// Fail notes a problem with the image.
func (i *Image) Fail(problem *image.Problem) {
	i.Result, i.Reason, i.Message = ResultOf(problem.Reason), problem.Reason, problem.Detail
}

// ResultOf tells a violation from a lookup failure.
func ResultOf(reason image.Reason) Result {
	if reason.IsLookupFailure() {
		return LookupFailed
	}
	return Violation
}

// Outcome is pinner's answer to one request.
type Outcome struct {
	Images        []Image           `json:"images"`
	MissingLabels []policy.LabelKey `json:"missingLabels,omitzero"`
	// Exemption says why the whole request was exempt; BreakGlass is the
	// reason that its author gave.
	Exemption  Exemption `json:"exemption,omitzero"`
	BreakGlass string    `json:"breakGlass,omitzero"`
	Result     Result    `json:"result"`
	// Reason is that of the first violation, or else of the first failed lookup.
	Reason  image.Reason `json:"reason,omitzero"`
	Action  Action       `json:"action"`
	Allowed bool         `json:"allowed"`
}

// Exemption is why a request was not judged.
type Exemption string

// The exemptions.
const (
	MirrorPod     Exemption = "mirror-pod"
	BreakGlass    Exemption = "break-glass"
	OwnedTemplate Exemption = "owned-template"
)

// Untouched is the outcome of a request that sets no image.
func Untouched() Outcome { return Outcome{Result: Unchanged, Action: None, Allowed: true} }

// Exempted is the outcome of a request that is not judged.
func Exempted(why Exemption) Outcome {
	return Outcome{Exemption: why, Result: Exempt, Action: None, Allowed: true}
}

// Blame makes reason the request's, unless it already has as grave a one.
func (o *Outcome) Blame(reason image.Reason) {
	if o.Reason == "" || o.Reason.IsLookupFailure() && !reason.IsLookupFailure() {
		o.Result, o.Reason = ResultOf(reason), reason
	}
}

// Object names what a request was about.
type Object struct {
	Kind        string `json:"kind"`
	Name        string `json:"name,omitzero"`
	SubResource string `json:"subResource,omitzero"`
}

// Decision is one request and its Outcome. It is pinner's answer, not proof
// that the object was stored.
type Decision struct {
	Kind           Kind            `json:"kind"`
	Time           time.Time       `json:"time"`
	Route          Route           `json:"route"`
	UID            types.UID       `json:"uid"`
	User           string          `json:"user,omitzero"`
	Namespace      string          `json:"namespace,omitzero"`
	Object         Object          `json:"object,omitzero"`
	Operation      string          `json:"operation,omitzero"`
	DryRun         bool            `json:"dryRun"`
	PolicyRevision policy.Revision `json:"policyRevision"`
	Outcome
	// Warnings are those that the requester was sent.
	Warnings []string `json:"warnings,omitzero"`
}
