package audit

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Report is the result of a scan. Its JSON names are public.
type Report struct {
	Scope          Scope           `json:"scope"`
	PolicyRevision policy.Revision `json:"policyRevision"`
	Summary        Summary         `json:"summary"`
	// Workloads are those with findings, by namespace, kind and name. A lock counts as one.
	Workloads []Workload `json:"workloads"`
	// Unchecked has each Resource that could not be read, and each Image of a Workload that could not be checked.
	Unchecked []verdict.Finding `json:"unchecked"`
	// UIDs has every workload that was scanned.
	UIDs map[verdict.Workload]types.UID `json:"-"`
}

// ReadCluster reports whether the caller could read all that the scan needs of the cluster. It passes
// over the objects that one namespace has made unreadable, so that no tenant can spoil the scan of another.
func (r *Report) ReadCluster() bool {
	return !slices.ContainsFunc(r.Unchecked, func(f verdict.Finding) bool {
		return f.Reason == "" && (f.Resource == "" || f.Workload.Namespace == "")
	})
}

// PartlyRead has the namespaces with objects that could not be read.
func (r *Report) PartlyRead() map[string]bool {
	namespaces := map[string]bool{}
	for _, f := range r.Unchecked {
		namespaces[f.Workload.Namespace] = namespaces[f.Workload.Namespace] || f.Resource != ""
	}
	return namespaces
}

// Summary counts what was scanned, and the workloads with each Kind of finding.
type Summary struct {
	Workloads int `json:"workloads"`
	Pods      int `json:"pods"`
	Denied    int `json:"denied"`
	Missing   int `json:"missing"`
	Mixed     int `json:"mixed"`
	OffLock   int `json:"offLock,omitzero"`
	Moved     int `json:"moved"`
	Unpinned  int `json:"unpinned"`
}

// Count is the number of workloads with a finding of this kind.
func (s *Summary) Count(kind verdict.Kind) int { return *s.counter(kind) }

func (s *Summary) counter(kind verdict.Kind) *int {
	return [...]*int{&s.Denied, &s.Missing, &s.Mixed, &s.OffLock, &s.Moved, &s.Unpinned}[slices.Index(verdict.Kinds(), kind)]
}

// Workload is one workload's findings, in the order of Kinds.
type Workload struct {
	verdict.Workload
	Pods     int               `json:"pods"`
	Findings []verdict.Finding `json:"findings"`
}

func (r *Report) add(e *workloadScan) {
	r.UIDs[e.Workload.Workload] = e.UID
	r.Summary.Pods += e.pods
	r.Unchecked = append(r.Unchecked, e.gaps...)
	if len(e.findings) == 0 {
		return
	}
	kinds := verdict.Kinds()
	slices.SortStableFunc(e.findings, func(a, b verdict.Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)),
			cmp.Compare(a.Container, b.Container), cmp.Compare(a.Image, b.Image))
	})
	for i, f := range e.findings {
		if i == 0 || f.Kind != e.findings[i-1].Kind {
			*r.Summary.counter(f.Kind)++
		}
	}
	r.Workloads = append(r.Workloads, Workload{e.Workload.Workload, e.pods, e.findings})
}

// workloadResult collects what is found about one workload, each thing once.
type workloadResult struct {
	findings, gaps []verdict.Finding
	// Each of these is filled for one command.
	images     []AuditedImage
	rows       []*imageRow
	candidates []candidate
	refresh    *Refresh
}

func (l *workloadResult) addFinding(f verdict.Finding) {
	for i := range l.findings {
		held := &l.findings[i]
		if held.Kind == f.Kind && held.Container == f.Container && held.Image == f.Image && held.Digest == f.Digest && held.Message == f.Message {
			held.Pods += f.Pods
			return
		}
	}
	l.findings = append(l.findings, f)
}

// hasFinding reports whether the container has a finding with that cause.
func (l *workloadResult) hasFinding(f verdict.Finding) bool {
	return slices.ContainsFunc(l.findings, func(held verdict.Finding) bool { return held.Container == f.Container && held.Message == f.Message })
}

// addGap notes what could not be checked, unless the container already has a gap or a finding with that cause.
func (e *workloadScan) addGap(g verdict.Finding) {
	// After repeated failures, a registry's message gets a suffix that says it is cut off.
	isRepeat := slices.ContainsFunc(e.gaps, func(held verdict.Finding) bool {
		return held.Container == g.Container && (strings.HasPrefix(held.Message, g.Message) || strings.HasPrefix(g.Message, held.Message))
	})
	if g.Workload = e.Workload.Workload; !isRepeat && !e.hasFinding(g) {
		e.gaps = append(e.gaps, g)
	}
}

// unchecked notes a problem, if there is one, as a gap. It reports whether there was none.
func (e *workloadScan) unchecked(container, written string, problem *image.Problem) bool {
	if problem != nil {
		e.addGap(verdict.Finding{Container: container, Image: written, Reason: problem.Reason, Message: problem.Error()})
	}
	return problem == nil
}
