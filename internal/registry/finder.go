package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/image"
)

// The limits on what is read for one digest at one registry.
const (
	// MaxReferrerPages bounds the pages of the referrers API.
	MaxReferrerPages = 32
	// MaxDescriptors bounds the entries of a tag's manifest, and those of all pages together.
	MaxDescriptors = 4096
	// MaxReferrerManifests bounds the referrers whose manifest is read.
	MaxReferrerManifests = 512
	// MaxReferrerManifestSize is far above the 1 KiB that cosign writes.
	MaxReferrerManifestSize = 64 << 10
	// MaxBlobs bounds the small blobs of each format, and the large ones of all.
	MaxBlobs = 256
	// MaxBlobSize is above the 9 MB that an SBOM of 5 MB can take in a bundle. Verifying
	// a larger one, while others wait, would pass the chart's memory limit.
	MaxBlobSize = 12 << 20
	// MaxBlobBytes bounds all blobs together, except those of a signature's size.
	MaxBlobBytes = 64 << 20

	// signatureSize is above that of any signature. Such blobs are bounded by their
	// number alone, so that large junk cannot use up their allowance.
	signatureSize = 32 << 10
	// grace is how long fetches go on once enough has been seen, so that another key's signature is seen too.
	grace = 250 * time.Millisecond
)

type outcome struct {
	lane lane
	next []job
	err  error
}

// finder is one try at a Search.
type finder struct {
	client *Client
	target Target
	caller Caller
	search Search

	// sawEnough starts the grace.
	sawEnough func()
	// awaitListMemory takes room for all the long lists of this search, until it ends.
	awaitListMemory func() bool
	// served is set once the registry has sent a list; notFound is a tag's 404.
	served   atomic.Bool
	notFound atomic.Pointer[statusError]

	mu        sync.Mutex
	leftovers Leftovers
	// noted has the formats of the notes in leftovers.
	noted []string
}

// run returns a 404 if the registry had no list at all, so that the gate can tell a
// registry from a proxy that has lost it.
func (f *finder) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var enough atomic.Bool
	f.sawEnough = func() {
		if isFirst := !enough.Swap(true); f.search.IsHasty {
			cancel()
		} else if isFirst {
			time.AfterFunc(grace, cancel)
		}
	}
	f.awaitListMemory = sync.OnceValue(func() bool {
		release, ok := f.client.listBudget.hold(ctx, f.caller.Tenant, longListBytes)
		if ok {
			context.AfterFunc(ctx, release)
		}
		return ok
	})
	q := &queue{started: map[string]bool{}, skip: f.cut}
	first, later := f.lists()
	err := f.work(ctx, q, first)
	if !enough.Load() && !hasStatus(err, http.StatusTooManyRequests) {
		if other := f.work(ctx, q, later); f.gravity(other) > f.gravity(err) {
			err = other
		}
	}
	if enough.Load() {
		return nil
	}
	if notFound := f.notFound.Load(); err == nil && notFound != nil && !f.served.Load() {
		return notFound
	}
	return err
}

// work runs jobs and all that follow from them, and returns their gravest error.
func (f *finder) work(ctx context.Context, q *queue, first []job) error {
	q.add(first)
	outcomes := make(chan outcome)
	var gravest error
	isOneAtATime := f.search.Progress.isLimited.Load()
	for {
		for _, j := range q.take(isOneAtATime) {
			go func() { outcomes <- j.do(ctx) }()
		}
		if q.isIdle() {
			return gravest
		}
		ended := <-outcomes
		q.running[ended.lane]--
		q.add(ended.next)
		if ctx.Err() != nil && q.drop() {
			ended.err = cmp.Or(ended.err, ctx.Err())
		}
		if isLimited := hasStatus(ended.err, http.StatusTooManyRequests); isLimited && isOneAtATime {
			q.drop()
		} else if isLimited {
			q.waiting[ended.lane] = nil
		}
		if f.gravity(ended.err) > f.gravity(gravest) {
			gravest = ended.err
		}
	}
}

func (j job) do(ctx context.Context) (ended outcome) {
	ended.lane = j.lane
	defer func() { // no HTTP server's recovery covers this goroutine, and Visit parses a stranger's bytes
		if cause := recover(); cause != nil {
			problem := image.Problemf(image.Unavailable, "reading an attachment ended in an internal error: %s", image.Quote(fmt.Sprint(cause)))
			ended.err = &failure{Problem: problem, blameless: true}
		}
	}()
	ended.next, ended.err = j.run(ctx)
	return ended
}

// gravity orders errors: a request to wait, a failed lookup, a refusal, none.
func (f *finder) gravity(err error) int {
	if err == nil {
		return 0
	}
	switch f.reasonOf(err) {
	case image.RateLimited:
		return 3
	case image.Unavailable:
		return 2
	default:
		return 1
	}
}

func (f *finder) reasonOf(err error) image.Reason {
	return describe(err, f.target, f.caller.Login, f.client.options.Timeout).Reason
}

// skip keeps the first note of each format, so that junk of one kind cannot crowd out the rest.
func (f *finder) skip(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.noted, format) {
		f.noted = append(f.noted, format)
		f.leftovers.Add(Leftovers{Skipped: []string{fmt.Sprintf(format, args...)}})
	}
}

// cut is skip for what is past a limit.
func (f *finder) cut(format string, args ...any) {
	f.skip(format, args...)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leftovers.IsIncomplete = true
}

// wants notes a hint that is declined. That of a signature says nothing, since cosign
// 3.0.4 gives it to the bundles of attestations too.
func (f *finder) wants(hint string) bool {
	if hint == "" || hint == signaturePredicate || f.search.Wants == nil || f.search.Wants(hint) {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leftovers.Add(Leftovers{Unwanted: []string{fmt.Sprintf("%.256s", hint)}})
	return false
}

// isMissing also notes a 404, which becomes the answer if the registry has nothing else.
func (f *finder) isMissing(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	if ok && status.status == http.StatusNotFound {
		f.notFound.Store(status)
		return true
	}
	return false
}
