package judge

import (
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Verdict is the judgement on a Request, with every finding.
type Verdict struct {
	verdict.Outcome
	// Rulings has one for each of the request's Images, in order, and then one for each
	// Kept image with a finding. It is nil if the whole request passed unjudged.
	Rulings []Ruling
	// Findings are those of the rulings with their places, and then those of missing labels, which have no Image.
	Findings []verdict.Finding
	// Notes are warnings that belong to no finding, such as that of a stale digest.
	Notes []string
	// Audited is set if the findings belong in the API server's audit log.
	Audited bool
}

// Warnings are the notes, and the findings that the policy warns of.
func (v *Verdict) Warnings() []string {
	return append(slices.Clip(v.Notes), v.messages(verdict.Warn)...)
}

// Denial is the message for a refusal.
func (v *Verdict) Denial() string { return strings.Join(v.messages(verdict.Deny), ". ") }

// Summary is the messages of all findings.
func (v *Verdict) Summary() string {
	return strings.Join(v.messages(verdict.Deny, verdict.Warn, verdict.Audit), ". ")
}

// LabelFindings are the last of Findings.
func (v *Verdict) LabelFindings() []verdict.Finding {
	return v.Findings[len(v.Findings)-len(v.MissingLabels):]
}

func (v *Verdict) messages(actions ...verdict.Action) []string {
	var messages []string
	for _, f := range v.Findings {
		if slices.Contains(actions, f.Action) {
			messages = append(messages, f.Message)
		}
	}
	return messages
}

// conclude gives the request the strongest action of its findings.
func (c *call) conclude(exemption verdict.Exemption, rulings []Ruling, notes []string) Verdict {
	v := Verdict{Rulings: rulings, Notes: notes, Outcome: verdict.Outcome{
		Images: sized(c.entries, len(rulings)), Exemption: exemption, Result: verdict.Passed, Action: verdict.None, Allowed: true,
	}}
	for i := range rulings {
		r := &rulings[i]
		v.Images[i] = r.entry(c.Pinning)
		for _, f := range r.Findings {
			v.Findings = append(v.Findings, r.Place.Locate(f))
		}
	}
	var pod Ruling
	if len(c.MissingLabels) > 0 && !c.isWaived(&pod, requiredLabels, image.Ref{}) {
		v.MissingLabels = c.MissingLabels
	}
	for _, key := range v.MissingLabels {
		c.find(&pod, requiredLabels, image.Problemf(image.MissingLabel, "the policy requires the label %q; add it to the pod or its template", key))
	}
	v.Findings, v.Waivers = append(v.Findings, pod.Findings...), pod.Waivers
	if gravest := verdict.Gravest(v.Findings); gravest != nil {
		v.Result, v.Reason, v.NamespaceRule = verdict.ResultOf(gravest.Reason), gravest.Reason, c.rules().Entry()
	}
	for _, f := range v.Findings {
		if v.Action == verdict.None || f.Action == verdict.Deny || f.Action == verdict.Warn && v.Allowed {
			v.Action, v.Allowed = f.Action, f.Action != verdict.Deny
		}
		v.Audited = v.Audited || c.rules().Actions.Has(policy.Audit) || f.Reason.IsLookupFailure() || f.Advisory
	}
	return v
}

func brokenGlass(req *Request) Verdict {
	v := Verdict{
		Outcome: verdict.Exempted(verdict.BreakGlass),
		Notes:   []string{"break-glass: the image policy was not applied, and this is on record"},
	}
	v.BreakGlass = req.BreakGlass
	for _, img := range req.Images {
		v.Images = append(v.Images, verdict.Image{Container: img.Key(), Image: img.Written, Result: verdict.Exempt})
	}
	return v
}
