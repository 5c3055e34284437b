// Package publicroot keeps the trusted root of the public Sigstore, which keyless
// signers need unless the policy names another.
//
// The root comes through TUF, in the background. A copy is kept in the cluster, so
// that a restart does not depend on TUF. The copy has the versions of the metadata
// that it came with, and an older root never replaces it.
package publicroot

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"golang.org/x/sync/singleflight"

	"pinner.dev/pinner/internal/trust/evidence"
)

const (
	refreshEvery = 6 * time.Hour
	// After a failure, Run waits firstRetry, and twice as long each time up to lastRetry.
	// Await starts no more than one try in each firstRetry.
	firstRetry = 10 * time.Second
	lastRetry  = 10 * time.Minute
)

// Options need only Log and Now.
type Options struct {
	// Mirror is the URL of the TUF repository, by default the public Sigstore's.
	Mirror string
	// Root is the TUF trust anchor, by default the one in sigstore-go.
	Root []byte
	// Store keeps the copy for the next start.
	Store *evidence.Store
	Log   *slog.Logger
	Now   func() time.Time
}

// Root is a trusted root. Its pointer stays the same for as long as its content does.
type Root struct {
	Material *root.TrustedRoot
	// Digest is of the root's JSON.
	Digest digest.Digest
}

// Source is safe for concurrent use.
type Source struct {
	options Options
	// id names the copy in the cluster. Each trust anchor has its own.
	id      string
	current atomic.Pointer[versionedRoot]
	hasRoot chan struct{}

	fetches singleflight.Group
	// A fetch belongs to no caller. It lasts as long as alive, which Run ends.
	alive context.Context
	stop  context.CancelFunc

	mu       sync.Mutex
	failure  error
	failedAt time.Time
}

// New starts nothing and makes no request.
func New(o Options) *Source {
	id := "public"
	if len(o.Root) == 0 {
		o.Root = tuf.DefaultRoot()
	} else {
		id = digest.FromBytes(o.Root).Encoded()[:20]
	}
	o.Mirror = cmp.Or(o.Mirror, tuf.DefaultMirror)
	alive, stop := context.WithCancel(context.Background())
	return &Source{options: o, id: id, hasRoot: make(chan struct{}), alive: alive, stop: stop}
}

// Current is nil until there is a root. It takes no lock.
func (s *Source) Current() *Root {
	if e := s.current.Load(); e != nil {
		return e.root
	}
	return nil
}

// Age is the time since TUF last confirmed the root, and zero if there is none.
func (s *Source) Age() time.Duration {
	if e := s.current.Load(); e != nil {
		return s.options.Now().Sub(e.FetchedAt)
	}
	return 0
}

// Await returns the root, and starts a fetch if there is none. It waits for that only
// if no fetch has failed yet. The fetch outlasts ctx, for the next caller's sake.
func (s *Source) Await(ctx context.Context) (*Root, error) {
	if current := s.Current(); current != nil {
		return current, nil
	}
	s.mu.Lock()
	err := s.failure
	isDue := err == nil || s.options.Now().Sub(s.failedAt) >= firstRetry
	s.mu.Unlock()
	if isDue {
		if fetched := s.start(); err == nil {
			err = wait(ctx, fetched, s.hasRoot)
		}
	}
	if current := s.Current(); current != nil {
		return current, nil
	}
	return nil, fmt.Errorf("the public Sigstore's trusted root is not available (%w); let pinner reach %s, or give trustedRoot in the policy", err, s.mirrorName())
}

func wait(ctx context.Context, fetched <-chan singleflight.Result, orElse <-chan struct{}) error {
	select {
	case <-orElse:
		return nil
	case result := <-fetched:
		return result.Err
	case <-ctx.Done():
		return fmt.Errorf("it is still being fetched: %w", ctx.Err())
	}
}

// Run takes the copy in the cluster, and refreshes the root now and every few hours.
// When ctx ends it stops the fetch that is under way, and returns.
func (s *Source) Run(ctx context.Context) {
	defer func() { s.stop(); <-s.start() }()
	for retry := firstRetry; ctx.Err() == nil; {
		pause := refreshEvery
		if s.Refresh(ctx) == nil {
			retry = firstRetry
		} else {
			pause = retry
			retry = min(2*retry, lastRetry)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Refresh is one round of Run. After a failure the root stays as it was.
func (s *Source) Refresh(ctx context.Context) error { return wait(ctx, s.start(), nil) }

// start joins the fetch that is under way, or else begins one.
func (s *Source) start() <-chan singleflight.Result {
	return s.fetches.DoChan("", func() (any, error) {
		err := s.alive.Err()
		if err == nil {
			err = s.update(s.alive)
		}
		s.finish(err)
		return nil, err
	})
}

// finish logs the first failure of an outage, and its end.
func (s *Source) finish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.alive.Err() != nil:
	case err != nil && s.failure == nil && s.Current() == nil:
		s.options.Log.Warn("there is no public trusted root, so keyless signers cannot be verified; let pinner reach the mirror, or give trustedRoot in the policy", "mirror", s.mirrorName(), "error", err)
	case err != nil && s.failure == nil:
		s.options.Log.Warn("the public trusted root cannot be refreshed; the last one stays in use", "mirror", s.mirrorName(), "error", err)
	case err == nil && s.failure != nil:
		s.options.Log.Info("the public trusted root is refreshed again")
	}
	s.failure = err
	s.failedAt = s.options.Now()
}
