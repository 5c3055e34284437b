package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/policy"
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
	ID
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
	report, results, err := s.scan(ctx, scope, (*workloadScan).findAndMark)
	if err != nil {
		return nil, err
	}
	audit.Report = report
	for _, result := range results {
		audit.Images = append(audit.Images, result.images...)
	}
	return audit, nil
}

func (e *workloadScan) findAndMark(ctx context.Context) workloadResult {
	e.findAll(ctx)
	for _, b := range e.podGroups {
		e.markPods(ctx, b)
	}
	if e.pods == 0 {
		for _, t := range e.templates {
			if !t.redundant {
				e.markTemplate(ctx, t)
			}
		}
	}
	slices.SortStableFunc(e.images, func(a, b AuditedImage) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Image, b.Image), cmp.Compare(a.Digest, b.Digest))
	})
	return e.workloadResult
}

// markPods adds a row for each image, and splits that of an unpinned one by what nodes report.
func (e *workloadScan) markPods(ctx context.Context, b *podGroup) {
	for _, img := range b.images {
		read := b.read(e.rules, img, e.Judge.Now())
		row := e.mark(ctx, b.revision, b.podInputs, img, read)
		row.Pods = b.pods
		if !read.Ref.IsPinned() {
			for _, reported := range b.reported[img.Key()] {
				part := row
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
func (e *workloadScan) markTemplate(ctx context.Context, t *template) {
	for _, img := range t.images {
		if e.policy.IsPlaceholder(img.Written) {
			continue
		}
		read := e.rules.Read(img.Written, true, e.Judge.Now())
		if d, ok := e.pins.digestOf(e.id.Namespace, t.revision, read); ok {
			read.Ref = read.Ref.Pin(d)
		}
		if read.Malformed == nil {
			img.Written = read.Ref.String()
		}
		row := e.mark(ctx, t.revision, t.podInputs, img, read)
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
