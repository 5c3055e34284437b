package policyreport

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

const (
	source   = "pinner"
	category = "Container images"
	// managedBy is the label that has source as its value on pinner's reports.
	managedBy = "app.kubernetes.io/managed-by"

	// notChecked and notListed stand where a finding's result has its kind.
	notChecked = "not-checked"
	notListed  = "not-listed"

	// These keep a report well under etcd's limit of 1.5 MiB, whatever its pods hold.
	mostResults = 100
	longestText = 1000
)

// resultsOf has the results of each workload with a finding or a failed check.
func resultsOf(found *audit.Report, now time.Time) map[verdict.Workload][]result {
	results := map[verdict.Workload][]result{}
	add := func(id verdict.Workload, r result) {
		r.Source = source
		r.Category = category
		r.Timestamp = timestamp{Seconds: now.Unix()}
		r.Message = plain(r.Message)
		r.Properties.Image = plain(r.Properties.Image)
		r.Properties.PolicyRevision = string(found.PolicyRevision)
		results[id] = append(results[id], r)
	}
	for _, w := range found.Workloads {
		for _, f := range w.Findings {
			add(w.Workload, findingResult(w.Workload, f))
		}
	}
	for _, gap := range found.Unchecked {
		if gap.Resource == "" {
			add(gap.Workload, gapResult(gap))
		}
	}
	return results
}

func findingResult(id verdict.Workload, f verdict.Finding) result {
	r := result{Policy: string(f.Kind), Rule: cmp.Or(string(f.Reason), string(f.Kind)), Result: failed, Severity: medium, Message: f.Message}
	switch {
	case f.Kind.StopsPods():
		r.Severity = high
	case f.Kind == verdict.OffLock, f.Kind == verdict.Moved: // the usual state between a release and its rollout
		r.Result, r.Severity = warned, low
	}
	// The message of Mixed counts pods, and scaling does not make it another finding.
	detail := cmp.Or(f.Revision, f.Message)
	r.Properties = properties{ID: hash(id.String(), r.Policy, f.Container, f.Image, string(f.Digest), detail), Container: f.Container, Image: f.Image, Digest: string(f.Digest)}
	return r
}

// gapResult leaves the message out of the ID, since one outage has many wordings.
func gapResult(gap verdict.Finding) result {
	id := hash(gap.Workload.String(), notChecked, gap.Container, gap.Image, string(gap.Reason))
	return result{
		Policy: notChecked, Rule: cmp.Or(string(gap.Reason), notChecked), Result: errored, Message: gap.Message,
		Properties: properties{ID: id, Container: gap.Container, Image: gap.Image},
	}
}

// fill makes o the report on a workload. It keeps the labels and annotations that others have added.
func (o *object) fill(api API, workload corev1.ObjectReference, results []result) {
	o.TypeMeta = metav1.TypeMeta{APIVersion: api.APIVersion, Kind: api.kind}
	o.Metadata.Namespace = workload.Namespace
	o.Metadata.Name = nameOf(idOf(workload))
	metav1.SetMetaDataLabel(&o.Metadata, managedBy, source)
	o.Metadata.OwnerReferences = nil
	if workload.UID != "" {
		o.Metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: workload.APIVersion, Kind: workload.Kind, Name: workload.Name, UID: workload.UID}}
	}
	o.Scope = workload
	o.Results = capped(results)
	counts := map[status]int{}
	for _, r := range o.Results {
		counts[r.Result]++
	}
	o.Summary = summary{Fail: counts[failed], Warn: counts[warned], Error: counts[errored]}
}

// capped puts a note in the place of the results that do not fit.
func capped(results []result) []result {
	if len(results) <= mostResults {
		return results
	}
	note := results[0]
	note.Policy = notListed
	note.Rule = notListed
	note.Result = errored
	note.Severity = ""
	note.Message = fmt.Sprintf("%d more results do not fit in this report; pinner scan lists them", len(results)-mostResults)
	note.Properties = properties{ID: hash(note.Properties.ID, notListed), PolicyRevision: note.Properties.PolicyRevision}
	return append(results[:mostResults:mostResults], note)
}

func idOf(workload corev1.ObjectReference) verdict.Workload {
	return verdict.Workload{Namespace: workload.Namespace, APIVersion: workload.APIVersion, Kind: workload.Kind, Name: workload.Name}
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf gives a valid name for any workload. A pod's author chooses its owner's name freely.
func nameOf(id verdict.Workload) string {
	const longestPrefix = 46
	prefix := notInNames.ReplaceAllString(strings.ToLower(source+"-"+id.Kind+"-"+id.Name), "-")
	return strings.TrimSuffix(prefix[:min(len(prefix), longestPrefix)], "-") + "-" + hash(id.APIVersion, id.Kind, id.Name)
}

func hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func plain(text string) string { return output.Shorten(output.Printable(text), longestText) }
