package files

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/files/formats"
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
	// Each unit has its own list, so that findings on one line keep the file's order.
	var found []*Report
	var group errgroup.Group
	group.SetLimit(parallelQuestions)
	for _, f := range files {
		for _, u := range f.Units {
			report.Images += len(u.Images)
			part := new(Report)
			found = append(found, part)
			group.Go(func() error {
				part.Findings, part.Skipped = c.judge(ctx, f, u)
				return nil
			})
		}
	}
	_ = group.Wait() // problems travel in the findings
	for _, part := range found {
		report.Findings = append(report.Findings, part.Findings...)
		report.Skipped = append(report.Skipped, part.Skipped...)
	}
	report.Skipped = formats.Skips(files, report.Skipped)
	report.Findings = distinct(report.Findings)
	sortFindings(report.Findings)
	return report
}

func (c Checker) judge(ctx context.Context, f *formats.File, u formats.Unit) ([]verdict.Finding, []formats.Skip) {
	question := questionOf(&u, c.Core.Lookups.Node(c.Policy.For(u.Namespace)))
	question.Subject.Offline = question.Subject.Offline || c.Offline
	question.Subject.Progress = c.Progress
	question.Subject.Party = "" // one for all namespaces, so that they share each lookup
	for _, img := range u.Images {
		question.Images = append(question.Images, workload.Image{Written: img.Written})
	}
	if u.Kind == workload.Pod { // judged as it stands, before /mutate
		question.Form = judge.FinalPod
		question.MissingLabels = c.Policy.MissingLabels(func(key string) bool { return u.Labels[key] })
	}
	judged := c.Core.Judge.Decide(ctx, &question)
	var findings []verdict.Finding
	for i, r := range judged.Rulings {
		img := u.Images[i]
		stale := c.staleDigest(ctx, &question.Subject, &r, c.Earlier != nil && c.Earlier.hasNewTag(f.PositionOf(img).File, img.Written))
		for _, found := range append(r.Findings, stale...) {
			findings = append(findings, locate(f, img, found))
		}
	}
	for _, found := range judged.LabelFindings() {
		found.Position, found.Message = f.StartOf(u), u.Title+": "+found.Message
		findings = append(findings, found)
	}
	var skips []formats.Skip
	for i, img := range u.Images {
		if img.ForeignDigest != "" {
			skips = append(skips, f.SkipOf(img, img.ForeignDigest))
		}
		if judged.Rulings == nil {
			skips = append(skips, f.SkipOf(img, fmt.Sprintf("is not judged, as its object is exempt (%s)", judged.Exemption)))
		} else if r := &judged.Rulings[i]; r.Exempt && r.Exception != nil {
			skips = append(skips, f.SkipOf(img, exemptionOf(r)))
		} else if r.Unchecked != "" {
			skips = append(skips, f.SkipOf(img, "is checked in part: "+r.Unchecked))
		}
	}
	return findings, skips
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
