package record

import (
	"time"

	"github.com/goccy/go-json/jsontext"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Kind tells the sorts of record apart.
type Kind string

// The kinds.
const (
	KindPolicy    Kind = "policy"
	KindDecision  Kind = "decision"
	KindRuleSet   Kind = "ruleSet"
	KindRun       Kind = "run"
	KindHeartbeat Kind = "heartbeat"
)

// Policy says what a revision stands for, and from when it applied.
type Policy struct {
	Kind     Kind            `json:"kind"`
	Time     time.Time       `json:"time"`
	Revision policy.Revision `json:"revision"`
	Policy   *policy.File    `json:"policy"`
}

// RuleSet says what the revision of a team's set stands for.
type RuleSet struct {
	Kind      Kind            `json:"kind"`
	Time      time.Time       `json:"time"`
	Revision  policy.Revision `json:"revision"`
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Spec      jsontext.Value  `json:"spec,omitzero"`
}

// Route is the path that a request was sent to.
type Route string

// The routes.
const (
	Mutate      Route = "/mutate"
	Validate    Route = "/validate"
	ImagePolicy Route = "/image_policy"
	Resolve     Route = "/v1/resolve"
)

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
	// RuleSets are the revisions of the namespace's own sets.
	RuleSets []policy.Revision `json:"ruleSets,omitzero"`
	verdict.Outcome
	// Warnings are those that the requester was sent.
	Warnings []string `json:"warnings,omitzero"`
	// Cut is set by the Recorder.
	Cut *Cut `json:"cut,omitzero"`
}
