package ruleset

import (
	"slices"

	"github.com/goccy/go-json/jsontext"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
)

// Resource is the ImageRuleSet resource.
var Resource = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imagerulesets"}

// Ready is the type of a set's one condition.
const Ready = "Ready"

// Object is an ImageRuleSet.
type Object struct {
	metav1.TypeMeta
	Metadata struct {
		Name              string    `json:"name"`
		Namespace         string    `json:"namespace"`
		UID               types.UID `json:"uid,omitzero"`
		Generation        int64     `json:"generation,omitzero"`
		ResourceVersion   string    `json:"resourceVersion,omitzero"`
		CreationTimestamp string    `json:"creationTimestamp,omitzero"`
	} `json:"metadata"`
	Spec   jsontext.Value `json:"spec,omitzero"`
	Status Status         `json:"status,omitzero"`
}

// Status is what the leader has found of a set.
type Status struct {
	Conditions []metav1.Condition `json:"conditions"`
	// LastGood is a spec in JSON.
	LastGood string `json:"lastGood,omitzero"`
}

// Version names one spec of a set, even after it has been deleted and made again.
type Version struct {
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

// Version is that of its spec.
func (o *Object) Version() Version { return Version{o.Metadata.UID, o.Metadata.Generation} }

// Includes reports whether v is other, or comes after it.
func (v Version) Includes(other Version) bool {
	return v.UID == other.UID && v.Generation >= other.Generation
}

// entry is what is kept of one set.
type entry struct {
	namespace, name, created string
	version                  Version
	// spec is nil if it does not parse, and err then says why. lastGood may be nil.
	spec, lastGood *policy.RuleSet
	err            error
	// conditions and storedGood are those of the stored status.
	conditions []metav1.Condition
	storedGood digest.Digest
	// inForce and problem are the result of the last Apply, and checkedUnder the platform's policy then.
	inForce      *policy.RuleSet
	problem      error
	checkedUnder *policy.Policy
}

// settle chooses between the spec and the last good one.
func (e *entry) settle(platform *policy.Policy) {
	if e.problem = e.err; e.spec != nil {
		e.problem = e.spec.Check(platform)
	}
	if e.problem == nil {
		e.lastGood = e.spec
	}
	e.inForce, e.checkedUnder = e.lastGood, platform
}

// nextStatus reports false if the stored one will do.
func (e *entry) nextStatus() (Status, bool) {
	next := Status{Conditions: slices.Clone(e.conditions)}
	condition := metav1.Condition{Type: Ready, Status: metav1.ConditionTrue, Reason: "InForce", ObservedGeneration: e.version.Generation}
	if e.problem != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "NotInForce", output.Shorten(e.problem.Error(), 2000)
	}
	if e.problem != nil && e.inForce != nil {
		condition.Reason = "LastGoodInForce"
	}
	if e.lastGood != nil && digest.FromBytes(e.lastGood.Spec) != e.storedGood {
		next.LastGood = string(e.lastGood.Spec)
	}
	hasChanged := meta.SetStatusCondition(&next.Conditions, condition)
	return next, hasChanged || next.LastGood != ""
}
