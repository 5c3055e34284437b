package publicroot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
)

const (
	readTimeout  = 5 * time.Second
	writeTimeout = 10 * time.Second
)

// versionedRoot is a trusted root with its place in the repository's history. Its JSON is
// the stored format.
type versionedRoot struct {
	TrustedRoot []byte `json:"trustedRoot"`
	// Anchor is the newest TUF root. The next fetch starts from it, so retired keys stay retired.
	Anchor         []byte    `json:"anchor"`
	AnchorVersion  int64     `json:"anchorVersion"`
	TargetsVersion int64     `json:"targetsVersion"`
	FetchedAt      time.Time `json:"fetchedAt"`

	root *Root
}

func decode(content []byte) (*versionedRoot, error) {
	var e versionedRoot
	if err := json.Unmarshal(content, &e); err != nil {
		return nil, err
	}
	return &e, e.parse()
}

func (e *versionedRoot) parse() error {
	material, err := root.NewTrustedRootFromJSON(e.TrustedRoot)
	if err != nil {
		return fmt.Errorf("%s: %w", targetName, err)
	}
	e.root = &Root{Material: material, Digest: digest.FromBytes(e.TrustedRoot)}
	return nil
}

func (e *versionedRoot) isOlderThan(other *versionedRoot) bool {
	return e.AnchorVersion < other.AnchorVersion || e.TargetsVersion < other.TargetsVersion
}

// update takes the copy in the cluster, which another replica may have refreshed, and
// then asks TUF. Only one update runs at a time.
func (s *Source) update(ctx context.Context) error {
	s.takeCopy(ctx)
	anchor := s.options.Root
	held := s.current.Load()
	if held != nil && held.AnchorVersion > versionOf(anchor) {
		anchor = held.Anchor
	}
	fetched, err := fetch(ctx, s.options.Mirror, anchor)
	if err != nil {
		return err
	}
	if held != nil && fetched.isOlderThan(held) {
		return errors.New("the mirror serves an older root than the one in use")
	}
	fetched.FetchedAt = s.options.Now()
	s.use(fetched)
	s.keepCopy(ctx, fetched)
	return nil
}

func (s *Source) use(e *versionedRoot) {
	held := s.current.Load()
	if held != nil && held.root.Digest == e.root.Digest {
		e.root = held.root
	}
	s.current.Store(e)
	if held == nil {
		close(s.hasRoot)
	}
}

// takeCopy does nothing if there is no readable copy: TUF may still answer.
func (s *Source) takeCopy(ctx context.Context) {
	if s.options.Store == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	content, err := s.options.Store.GetRoot(ctx, s.id)
	kept, decodeErr := decode(content)
	if err != nil || decodeErr != nil {
		return
	}
	held := s.current.Load()
	if held == nil || !kept.isOlderThan(held) && (held.isOlderThan(kept) || kept.FetchedAt.After(held.FetchedAt)) {
		s.use(kept)
	}
}

func (s *Source) keepCopy(ctx context.Context, e *versionedRoot) {
	content, err := json.Marshal(e)
	if err != nil || s.options.Store == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// The store logs and counts a failure.
	_ = s.options.Store.PutRoot(ctx, s.id, content, func(stored []byte) bool {
		kept, err := decode(stored)
		return err != nil || !e.isOlderThan(kept)
	})
}
