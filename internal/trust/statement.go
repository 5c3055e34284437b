package trust

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

const (
	// clockSkew is how far ahead of pinner's a scanner's clock may be.
	clockSkew = 10 * time.Minute
	// maxUnordered bounds the statements of one need that have the same time, or none.
	maxUnordered = 8
)

// statement is a claim whose authors are known.
type statement struct {
	*finding
	attachment  registry.Attachment
	annotations map[string]string
	predicate   []byte
	// made is the time in the predicate, or zero.
	made func() time.Time
}

func newStatement(a registry.Attachment, c *claim, d digest.Digest, f *finding) *statement {
	predicate := c.predicate
	return &statement{f, a, c.about(d).annotations, predicate, sync.OnceValue(func() time.Time { return timeOf(predicate) })}
}

// timeOf knows scans, VEX, both SBOMs, SLSA provenance and cosign's custom predicate.
func timeOf(predicate []byte) time.Time {
	type metadata struct {
		ScanFinishedOn  string `json:"scanFinishedOn"`
		BuildFinishedOn string `json:"buildFinishedOn"`
		FinishedOn      string `json:"finishedOn"`
		Timestamp       string `json:"timestamp"`
	}
	var p struct {
		Metadata   metadata `json:"metadata"`
		RunDetails struct {
			Metadata metadata `json:"metadata"`
		} `json:"runDetails"`
		CreationInfo struct {
			Created string `json:"created"`
		} `json:"creationInfo"`
		LastUpdated string `json:"last_updated"`
		Timestamp   string `json:"timestamp,case:ignore"`
	}
	_ = json.Unmarshal(predicate, &p) // another shape has no time
	for _, text := range []string{p.Metadata.ScanFinishedOn, p.Metadata.BuildFinishedOn, p.RunDetails.Metadata.FinishedOn, p.Metadata.Timestamp, p.CreationInfo.Created, p.LastUpdated, p.Timestamp} {
		if at, _ := time.Parse(time.RFC3339, text); at.Year() > 1 {
			return at
		}
	}
	return time.Time{}
}

// dated is a statement's time, or zero if that is missing or yet to come.
func (e *attachmentCheck) dated(s *statement) time.Time {
	if s.made().After(e.now.Add(clockSkew)) {
		return time.Time{}
	}
	return s.made()
}

// unmet notes why a statement does not meet a need.
func (e *attachmentCheck) unmet(need *policy.Need, s *statement, why string) []author {
	e.mu.Lock()
	defer e.mu.Unlock()
	s.unmet[need] = why
	return nil
}

// trustedAuthors are those of a statement that count for a need.
func (e *attachmentCheck) trustedAuthors(need *policy.Need, s *statement) (authors []author) {
	for _, by := range s.authors {
		if need.OutlastsCertificates {
			by.until = time.Time{}
		}
		if isExpired := !by.until.IsZero() && !e.now.Before(by.until); slices.Contains(need.SignedBy, by.signer) && isExpired {
			e.unmet(need, s, "by "+string(by.signer)+" that has expired, or whose certificate has, with no trusted timestamp")
		} else if slices.Contains(need.SignedBy, by.signer) {
			authors = append(authors, by)
		}
	}
	return authors
}

// weigh returns the authors with whom a statement meets a need.
func (e *attachmentCheck) weigh(ctx context.Context, need *policy.Need, s *statement, cleared []string) []author {
	authors := e.trustedAuthors(need, s)
	if authors == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(need.Annotations)) {
		if value, ok := s.annotations[name]; !ok || value != need.Annotations[name] {
			return e.unmet(need, s, "without the annotation "+quote(name+"="+need.Annotations[name]))
		}
	}
	var when string
	if need.MaxAge > 0 || need.IsNewestOnly() {
		if when = "with no time that is past, "; !e.dated(s).IsZero() {
			when = "from " + s.made().UTC().Format(time.RFC3339) + ", "
		}
	}
	if need.MaxAge > 0 {
		until := e.dated(s).Add(time.Duration(need.MaxAge))
		if !e.now.Before(until) {
			return e.unmet(need, s, fmt.Sprintf("%swhich is not within the maxAge of %s", when, time.Duration(need.MaxAge)))
		}
		for i := range authors {
			authors[i].until = earlier(authors[i].until, until)
		}
	}
	if need.Condition != nil {
		if holds, err := need.Condition.Holds(ctx, s.predicate, e.now, cleared); err != nil {
			return e.unmet(need, s, when+"for which the condition fails with "+quote(err.Error()))
		} else if !holds {
			return e.unmet(need, s, when+"for which the condition "+image.Quote(need.Condition.String())+" is false")
		}
	}
	if e.observe != nil && !need.IsNewestOnly() {
		e.observe(s)
	}
	return authors
}

// offer keeps a statement for a need unless another is newer. One with no time could be the newest, and so stays too.
func (e *attachmentCheck) offer(need *policy.Need, s *statement) {
	if e.trustedAuthors(need, s) == nil {
		return
	}
	latest := e.dated(s)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, other := range e.newest[need] {
		if at := e.dated(other); at.After(latest) {
			latest = at
		}
	}
	all := slices.DeleteFunc(append(e.newest[need], s), func(one *statement) bool {
		isOutdated := !e.dated(one).IsZero() && e.dated(one).Before(latest)
		if isOutdated {
			one.unmet[need], e.outdated = "that is older", append(e.outdated, one.attachment.Origin)
		}
		return isOutdated
	})
	slices.SortStableFunc(all, func(a, b *statement) int { return e.dated(b).Compare(e.dated(a)) })
	e.newest[need] = all[:min(len(all), maxUnordered+1)]
}

// decideNewest needs all that is attached to have been examined. Statements that cannot be put in order must all hold.
func (e *attachmentCheck) decideNewest(ctx context.Context) {
	for _, rule := range e.asked {
		for i := range rule.Needs {
			need := &rule.Needs[i]
			statements := e.newest[need]
			if statements == nil {
				continue
			}
			cleared := clearedBy(e.newest[need.VEX], e.location)
			authors := e.weigh(ctx, need, statements[0], cleared)
			for _, other := range statements[1:] {
				if len(statements) > maxUnordered {
					authors = e.unmet(need, other, "of too many that have no time, or the same")
				} else if e.weigh(ctx, need, other, cleared) == nil {
					authors = nil
				}
			}
			e.mu.Lock()
			e.met[need] = authors
			e.mu.Unlock()
		}
	}
}
