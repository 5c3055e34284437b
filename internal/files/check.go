package files

import (
	"context"
	"fmt"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

const parallelQuestions = 32

// Checker puts files before the webhook's own judge.
type Checker struct {
	Core   *core.Core
	Policy *policy.Policy
	// Offline leaves out the rules that need a lookup.
	Offline bool
	// Earlier, if set, makes it a violation that a tag has changed and its digest has not.
	Earlier *Earlier
	// Progress is as for a source.Subject.
	Progress func(started, finished int)
}

// Report is the outcome of a check.
type Report struct {
	Images   int               `json:"images"`
	Findings []verdict.Finding `json:"findings"`
	Skipped  []formats.Skip    `json:"skipped"`
	// Errors are for the files that could not be read, and so were not checked.
	Errors []string `json:"errors"`
}

// Check changes nothing.
func (c Checker) Check(ctx context.Context, files []*formats.File, unread []error) Report {
	report := Report{}
	for _, err := range unread {
		report.Errors = append(report.Errors, err.Error())
	}
	type unitOf struct {
		file *formats.File
		unit formats.Unit
	}
	var units []unitOf
	for _, f := range files {
		for _, u := range f.Units {
			report.Images += len(u.Images)
			units = append(units, unitOf{f, u})
		}
	}
	// Each unit has its own list, so that findings on one line keep the file's order.
	found := parallel.Map(parallelQuestions, units, func(u unitOf) unitReport { return c.judge(ctx, u.file, u.unit) })
	var pinned []tagAndDigest
	hasAsked := map[string]bool{}
	for _, part := range found {
		report.Findings, report.Skipped = append(report.Findings, part.findings...), append(report.Skipped, part.skips...)
		pinned = append(pinned, part.pinned...)
		for _, host := range part.asked {
			hasAsked[host] = true
		}
	}
	report.Findings = tidy(append(report.Findings, c.staleDigests(ctx, pinned, hasAsked)...))
	report.Skipped = formats.Skips(files, report.Skipped)
	return report
}

// unitReport is the outcome for one unit.
type unitReport struct {
	findings []verdict.Finding
	skips    []formats.Skip
	pinned   []tagAndDigest
	// asked has the hosts that have answered.
	asked []string
}

func (c Checker) judge(ctx context.Context, f *formats.File, u formats.Unit) (report unitReport) {
	question := questionOf(&u, c.Core.Lookups.Node(c.Policy.For(u.Namespace)))
	question.Subject.Offline = question.Subject.Offline || c.Offline
	question.Subject.Progress = c.Progress
	question.Subject.Tenant = "" // one for all namespaces, so that they share each lookup
	for _, img := range u.Images {
		question.Images = append(question.Images, workload.Image{Written: img.Written})
	}
	if u.Kind == workload.Pod { // judged as it stands, before /mutate
		question.Form = judge.FinalPod
		question.MissingLabels = c.Policy.MissingLabels(func(key string) bool { return u.Labels[key] })
	}
	judged := c.Core.Judge.Decide(ctx, &question)
	for i, r := range judged.Rulings {
		for _, found := range r.Findings {
			report.findings = append(report.findings, locate(f, u.Images[i], found))
		}
		if !r.HasDigest() || r.Exempt || r.Refusal() != nil || question.Subject.Offline {
			continue
		}
		if r.Answer.Source == verdict.FromRegistry || question.Subject.Rules.MustVerify(r.Ref) || question.Subject.Rules.HasImageRule(r.Ref) {
			report.asked = append(report.asked, r.Ref.Host())
		}
		if _, hasTag := r.Ref.Tagged(); hasTag && r.Ref.IsPinned() {
			report.pinned = append(report.pinned, tagAndDigest{f, u.Images[i], r.Ref, &question.Subject})
		}
	}
	for _, found := range judged.LabelFindings() {
		found.Position, found.Message = f.StartOf(u), u.Title+": "+found.Message
		report.findings = append(report.findings, found)
	}
	for i, img := range u.Images {
		if img.ForeignDigest != "" {
			report.skips = append(report.skips, f.SkipOf(img, img.ForeignDigest))
		}
		if judged.Rulings == nil {
			report.skips = append(report.skips, f.SkipOf(img, fmt.Sprintf("is not judged, as its object is exempt (%s)", judged.Exemption)))
		} else if r := &judged.Rulings[i]; r.Exempt && r.Exception != nil {
			report.skips = append(report.skips, f.SkipOf(img, exemptionOf(r)))
		} else if r.Unchecked != "" {
			report.skips = append(report.skips, f.SkipOf(img, "is checked in part: "+r.Unchecked))
		}
	}
	return report
}

// questionOf is what the judge needs to know of a unit, apart from its images.
func questionOf(u *formats.Unit, subject source.Subject) judge.Request {
	subject.Freshness = resolve.Freshness{MaxAge: time.Hour} // each image once in a run
	question := judge.Request{Subject: subject, Form: judge.BuildFile, BreakGlass: u.BreakGlass, IsOwnedTemplate: isOwnedTemplate(u)}
	if u.IsKubernetes {
		question.Form = judge.Template
	}
	return question
}

func isOwnedTemplate(u *formats.Unit) bool { return u.IsOwned && u.Kind != workload.Pod }
