// Package verdict holds the plain values that say what pinner decided. The judge
// fills them in, routes and commands render them, and record writes them down. Their JSON is
// the format of the records, and so must stay readable for ever.
package verdict

import "pinner.dev/pinner/internal/image"

// Source says where a digest came from.
type Source string

// The sources. Given means that the reference had the digest already.
const (
	Given   Source = "given"
	FromPin Source = "pin"
	// Adopted means that a revision's unpinned pods run the digest.
	Adopted  Source = "adopted"
	FromLock Source = "lock"
	// FromRefresh means that the refresh which made the revision has named the digest.
	FromRefresh Source = "refresh"
	// FromCooldown means an earlier digest of the tag, as the present one is too new.
	FromCooldown Source = "cooldown"
	FromCache    Source = "cache"
	FromRegistry Source = "registry"
	Stale        Source = "stale"
	// FromEvidence is for signatures alone: they were kept in the cluster.
	FromEvidence Source = "evidence"
)

// LabelKey is the key of a label that a pod lacks.
type LabelKey string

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
	Audit Action = "Audit"
	Warn  Action = "Warn"
	Deny  Action = "Deny"
)

// Image is what became of one image.
type Image struct {
	Container string       `json:"container,omitzero"`
	Image     string       `json:"image"`
	Result    Result       `json:"result"`
	Rewritten string       `json:"rewritten,omitzero"`
	Pinned    string       `json:"pinned,omitzero"`
	Source    Source       `json:"source,omitzero"`
	Held      *Hold        `json:"held,omitzero"`
	Signer    string       `json:"signer,omitzero"`
	Reason    image.Reason `json:"reason,omitzero"`
	Message   string       `json:"message,omitzero"`
	Exception string       `json:"exception,omitzero"`
	Findings  []Finding    `json:"findings,omitzero"`
	Waivers   []Waiver     `json:"waivers,omitzero"`
}

// Fail notes the image's findings, if it has any. Reason and Message are those of the gravest.
func (i *Image) Fail(findings []Finding) {
	if f := Gravest(findings); f != nil {
		i.Result, i.Reason, i.Message, i.Findings = ResultOf(f.Reason), f.Reason, f.Detail(), findings
	}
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
	Images        []Image    `json:"images"`
	MissingLabels []LabelKey `json:"missingLabels,omitzero"`
	// Waivers has that of missing labels.
	Waivers []Waiver `json:"waivers,omitzero"`
	// Exemption says why the whole request was exempt; BreakGlass is the
	// reason that its author gave.
	Exemption  Exemption `json:"exemption,omitzero"`
	BreakGlass string    `json:"breakGlass,omitzero"`
	Result     Result    `json:"result"`
	// NamespaceRule names the policy's entry, such as namespaces[0], under which a problem was found.
	NamespaceRule string `json:"namespaceRule,omitzero"`
	// Reason is that of the Gravest finding.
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

// Gravest returns the first finding that is denied, or else the first that is not advisory, or else the
// first. Among equals, a violation outranks a failed lookup. It is nil if there is none.
func Gravest(findings []Finding) *Finding {
	var gravest *Finding
	highest := -1
	for i := range findings {
		f, rank := &findings[i], 0
		for _, isGrave := range [...]bool{f.Action == Deny, !f.Advisory, !f.Reason.IsLookupFailure()} {
			if rank *= 2; isGrave {
				rank++
			}
		}
		if rank > highest {
			gravest, highest = f, rank
		}
	}
	return gravest
}
