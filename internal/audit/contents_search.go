package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/trust"
	"pinner.dev/pinner/internal/verdict"
)

// maxContentReads bounds the images whose attestations are in memory at once.
const maxContentReads = 4

// contentSearch keeps the rows whose verified SBOM or scan has what is asked for.
type contentSearch struct {
	ContentQuery
	// answers has those of the images that have been read, by their rules.
	answers cache.Cache[string, contents]
	slots   chan struct{}
}

type contents struct {
	found   []string
	problem *image.Problem
}

func (s *contentSearch) read(ctx context.Context, e *workloadScan) {
	for _, row := range e.rows {
		row.problem = image.Problemf(image.NotPinned, "its digest is not known")
		for _, source := range row.sources {
			ref := source.ref.WithoutTag()
			key := ref.String()
			for _, rule := range e.policy.Requirements {
				key += fmt.Sprint(" ", rule.Applies(e.rules, ref), rule.Team())
			}
			entry, _ := s.answers.Load(ctx, key, func(ctx context.Context) (contents, time.Duration, error) {
				read := s.readImage(ctx, e, source)
				if read.problem != nil && read.problem.Reason != image.Unverified { // other logins may do better
					return read, 0, nil
				}
				return read, answerTTL, nil
			})
			if row.Found, row.problem = entry.Value.found, entry.Value.problem; row.problem == nil {
				break
			}
		}
	}
}

func (s *contentSearch) readImage(ctx context.Context, e *workloadScan, source pullSource) (read contents) {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	var mu sync.Mutex
	hasAny := false
	note := func(found []string, isRead bool) {
		mu.Lock()
		defer mu.Unlock()
		read.found, hasAny = append(read.found, found...), hasAny || isRead
	}
	into, what := trust.Contents{SBOM: func(predicate []byte) { note(s.packagesIn(predicate)) }}, "SBOM in SPDX or CycloneDX JSON"
	if s.Vulnerabilities != nil {
		into.Scan, what = func(predicate []byte, cleared []string) { note(s.vulnerabilitiesIn(predicate, cleared)) }, "scan in a form that pinner reads"
	}
	subject := e.subject(source.template, nil)
	if read.problem = e.checkRegistry(source.ref); read.problem == nil {
		read.problem = e.explain(source.ref, e.Core.Verifier.ReadContents(ctx, trust.Request{Query: subject.Query(source.ref)}, into))
	}
	if read.problem == nil && !hasAny {
		read.problem = image.Problemf(image.Unverified, "it has no %s by a trusted signer", what)
	}
	slices.Sort(read.found)
	read.found = slices.Compact(read.found)
	return read
}

// keeps reports whether a row is wanted, and notes a gap if that is not known.
func (s *contentSearch) keeps(e *workloadScan, row *imageRow) bool {
	if row.problem != nil {
		e.gaps = append(e.gaps, verdict.Finding{
			Workload: row.Workload, Container: row.Container, Image: strings.TrimSuffix(row.Image+"@"+row.Digest.String(), "@"), Reason: row.problem.Reason, Message: "unknown: " + row.problem.Detail,
		})
	}
	return row.Found != nil
}
