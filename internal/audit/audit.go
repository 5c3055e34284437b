package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Audit is a Report, and the state of every image that was scanned.
type Audit struct {
	*Report
	Time time.Time
	// Policy is nil if DefaultPolicy was applied.
	Policy *policy.Policy
	// Images are in the order of workload, container, image and digest.
	Images []AuditedImage
}

// AuditedImage is one digest in one container of a workload.
type AuditedImage struct {
	verdict.Workload
	Container string
	// Image is host/path:tag. A malformed reference is given as written, with no Registry.
	Image, Registry string
	// Digest is the pod's, or else what its node reports. It may be empty.
	Digest digest.Digest
	// Pods is 0 for the template of a workload that has none.
	Pods                   int
	Pinned, Signed, Locked Mark
	// Exception names the policy's exception that applies, if one does.
	Exception string
	// BreakGlass is the reason that the pod gives, if its namespace allows break-glass.
	BreakGlass string
}

// Mark answers one of an audit's questions: is the image pinned, signed, locked?
type Mark struct {
	State State
	// Note names the signer or the lock, or says in a few words why not.
	Note string
}

// State is the short answer.
type State uint8

// The states.
const (
	// Yes has been confirmed.
	Yes State = iota
	// No is an image that should be, and is not.
	No
	// Excepted is an image that an exception or break-glass lets pass.
	Excepted
	// Unknown could not be checked.
	Unknown
	// NotRequired is an image that no verify rule covers, or that no lock has to list.
	NotRequired
)

// Audit is Scan, and also marks every image. It verifies signatures whatever the
// scope's Only says.
func (s *Scanner) Audit(ctx context.Context, scope Scope) (*Audit, error) {
	audit := &Audit{Time: s.Core.Judge.Now(), Policy: s.Policy}
	report, scans, err := s.scan(ctx, scope, (*workloadScan).findAndMark)
	if err != nil {
		return nil, err
	}
	audit.Report = report
	for _, e := range scans {
		audit.Images = append(audit.Images, e.images...)
	}
	return audit, nil
}

func (e *workloadScan) findAndMark(ctx context.Context) {
	e.findAll(ctx)
	for _, g := range e.groups {
		e.markPods(ctx, g)
	}
	if e.pods == 0 {
		for _, r := range e.idleTemplates() {
			e.markTemplate(ctx, r)
		}
	}
	slices.SortStableFunc(e.images, func(a, b AuditedImage) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Image, b.Image), cmp.Compare(a.Digest, b.Digest))
	})
}

// markPods adds a row for each image, and splits that of an unpinned one by what nodes report.
func (e *workloadScan) markPods(ctx context.Context, g *inventory.PodGroup) {
	for i, img := range containers(g) {
		read := e.readRunning(g, img)
		row := e.mark(ctx, g.Revision, &g.Template, img, read)
		row.Pods = g.Count
		for _, reported := range g.Statuses[i].Reports {
			if part := row; !read.Ref.IsPinned() {
				part.Digest, part.Pods = reported.Digest, reported.Pods
				row.Pods -= part.Pods
				e.addImage(part)
			}
		}
		if row.Pods > 0 {
			e.addImage(row)
		}
	}
}

// markTemplate marks the digests that the template or its revision's pins hold.
func (e *workloadScan) markTemplate(ctx context.Context, r *inventory.Revision) {
	for _, img := range r.Template.Images {
		if e.policy.IsPlaceholder(img.Written) {
			continue
		}
		read := e.read(img.Written, true)
		if held := e.heldImage(r.Template, r, img); held != nil {
			read.Ref = held.ref
		}
		if read.Malformed == nil {
			img.Written = read.Ref.String()
		}
		row := e.mark(ctx, r, r.Template, img, read)
		for _, m := range []*Mark{&row.Pinned, &row.Signed, &row.Locked} {
			if m.State == No && read.Malformed == nil && !read.Ref.IsPinned() {
				*m = Mark{Unknown, "no pod yet"}
			}
		}
		e.addImage(row)
	}
}

// addImage joins rows that differ only in their number of pods.
func (l *workloadResult) addImage(row AuditedImage) {
	for i := range l.images {
		held := l.images[i]
		held.Pods = row.Pods
		if held == row {
			l.images[i].Pods += row.Pods
			return
		}
	}
	l.images = append(l.images, row)
}
