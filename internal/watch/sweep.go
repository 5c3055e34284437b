package watch

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/verdict"
)

const (
	questionsPerSecond = 50
	workers            = 4
	questionTimeout    = time.Minute
	// party has one share of each registry, so the sweep takes no namespace's request slots.
	party registry.Party = "the sweep"

	// A sweep that leaves something open is repeated after firstPause, which then doubles up to longestPause.
	firstPause   = 15 * time.Second
	longestPause = time.Hour
)

// Watcher needs a Core that has an Inventory.
type Watcher struct {
	Core   *core.Core
	Policy func() *policy.Policy
	// Exempt are the namespaces that the webhooks skip.
	Exempt []string
	Log    *slog.Logger
}

// Sweep sweeps whenever newPolicy delivers, since each policy may allow images that the last
// one did not, and at least every hour. It returns when ctx ends.
func (w *Watcher) Sweep(ctx context.Context, newPolicy <-chan struct{}) {
	var again <-chan time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		select {
		case <-ctx.Done():
			return
		case <-newPolicy:
			pause = firstPause
		case <-again:
		}
		if w.adoptAll(ctx)+w.verifyAll(ctx) == 0 {
			pause = longestPause
		}
		again = time.After(pause)
	}
}

// ask puts the questions about each workload before the judge. It returns how many there
// were, and how many are worth another try.
func (w *Watcher) ask(ctx context.Context, questionsOf func(*policy.Rules, *inventory.Workload) []judge.Request) (asked, open int64) {
	var failed atomic.Int64
	var group errgroup.Group
	group.SetLimit(workers)
	pace, inv := rate.NewLimiter(questionsPerSecond, 1), w.Core.Lookups.Inventory
	for _, namespace := range slices.DeleteFunc(inv.Names(), func(name string) bool { return slices.Contains(w.Exempt, name) }) {
		for _, workload := range inv.Snapshot(namespace).Workloads {
			for _, question := range questionsOf(w.Policy().For(namespace), workload) {
				if pace.Wait(ctx) != nil {
					break
				}
				asked++
				group.Go(func() error {
					ctx, cancel := context.WithTimeout(ctx, questionTimeout)
					defer cancel()
					question.Subject.Party = party
					if slices.ContainsFunc(w.Core.Judge.Decide(ctx, &question).Findings, func(f verdict.Finding) bool { return f.Reason.IsLookupFailure() }) {
						failed.Add(1)
					}
					return nil
				})
			}
		}
	}
	_ = group.Wait() // nothing fails
	return asked, failed.Load()
}

// adoptAll gives pins to the revisions that are older than pinner. Each image is judged alone, since it runs
// already whatever the others are. It returns the number whose lookup failed, or that have not started anywhere.
func (w *Watcher) adoptAll(ctx context.Context) int64 {
	if !w.Policy().RevisionPins.Adopts() || !w.Core.Lookups.Inventory.Await(ctx, inventory.Pins, inventory.Pods) {
		return 0
	}
	began := time.Now()
	var notStarted int64
	asked, open := w.ask(ctx, func(rules *policy.Rules, top *inventory.Workload) (questions []judge.Request) {
		for _, r := range top.Revisions {
			seen := map[string]bool{}
			for _, g := range r.Pods {
				for i, img := range g.Images {
					if !img.IsAdoptable() || seen[img.Written] || g.HasFailed {
						continue
					} else if len(g.Statuses[i].Reports) == 0 {
						notStarted++
						continue
					}
					seen[img.Written] = true
					subject := w.Core.Lookups.Workload(rules, inventory.Logins{Secrets: g.Logins.Secrets}, g.Images)
					subject.Adopt(g.Owner)
					subject.Freshness.MaxAge += time.Since(began) + questionTimeout // each image and digest once in a sweep
					questions = append(questions, judge.Request{Subject: subject, Form: judge.SubmittedPod, Images: []workload.Image{img}, Pinning: true, BreakGlass: g.BreakGlass})
				}
			}
		}
		return questions
	})
	w.Log.Info("swept the cluster for unpinned pods", "images", asked, "adopted", w.Core.Lookups.Pins.Adopted.Load(), "open", open+notStarted)
	return open + notStarted
}

// verifyAll gathers the evidence for the digests that pods run or could roll back to, so that it is there
// before an outage, and not only after each revision's next pod. It returns the number of failed lookups.
func (w *Watcher) verifyAll(ctx context.Context) int64 {
	if w.Core.Evidence == nil || len(w.Policy().Verify) == 0 || !w.Core.Lookups.Inventory.Await(ctx, inventory.Holders()...) {
		return 0
	}
	seen := map[string]bool{}
	asked, open := w.ask(ctx, func(rules *policy.Rules, top *inventory.Workload) (questions []judge.Request) {
		for _, use := range top.Uses() {
			template, ref := cmp.Or(use.Template, &inventory.Template{}), use.Pinned.WithoutTag()
			subject := w.Core.Lookups.Workload(rules, template.Logins, template.Images)
			subject.Locks = nil // they are no part of the evidence
			if key := rules.Namespace + " " + subject.LoginNames() + " " + ref.String(); rules.MustVerify(ref) && !seen[key] {
				seen[key] = true
				questions = append(questions, judge.Request{Subject: subject, Form: judge.FinalPod, Images: []workload.Image{{Written: ref.String()}}})
			}
		}
		return questions
	})
	w.Log.Info("verified the digests in use", "digests", asked, "failed", open)
	return open
}
