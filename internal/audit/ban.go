package audit

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/wait"

	"pinner.dev/pinner/internal/cluster/replica"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
)

const (
	// banLookupPatience is how long a ban waits for a registry. What it was given is banned by then.
	banLookupPatience = 10 * time.Second
	// banPatience is past the time after which a replica that was killed stops counting.
	banPatience = time.Minute
)

// BanTarget is an image, or a bare digest.
type BanTarget struct {
	// Ref is zero for a bare digest, and Digest empty for a tag.
	Ref    image.Ref
	Digest digest.Digest
}

// ParseBanTarget also takes a digest as nodes and scanners write it.
func ParseBanTarget(typed string) (BanTarget, error) {
	typed = strings.TrimPrefix(strings.TrimSpace(typed), "docker-pullable://")
	d, err := image.ParseDigest(typed)
	ref, problem := image.Parse(typed)
	switch {
	case err == nil && !ref.IsPinned():
		return BanTarget{Digest: d}, nil
	case problem != nil:
		return BanTarget{}, problem
	case err != nil && strings.HasPrefix(strings.ToLower(typed), "sha256:"):
		return BanTarget{}, err
	case !ref.IsPinned() && !strings.Contains(path.Base(typed), ":"):
		return BanTarget{}, fmt.Errorf("%s has neither a tag nor a digest", image.Quote(typed))
	}
	return BanTarget{ref, ref.Digest()}, nil
}

func (t BanTarget) String() string {
	if t.Ref.Name() == "" {
		return t.Digest.String()
	}
	return t.Ref.String()
}

// covers reports whether a ban is on the target, or was made for it.
func (t BanTarget) covers(ban policy.DeniedDigest) bool {
	if t.Digest == "" {
		return strings.HasPrefix(ban.From, t.Ref.String()+"@")
	}
	return digest.Digest(ban.Digest) == t.Digest || strings.HasSuffix(ban.From, t.Digest.String())
}

// Bans changes the set of bans. Its Scanner has the cluster's policy.
type Bans struct {
	*Scanner
	// Own is pinner's namespace.
	Own     string
	version ruleset.Version
}

// Add bans each target's digest at once, and then what the registries say of it. It returns the digests, and what it could not add.
func (b *Bans) Add(ctx context.Context, targets []BanTarget, reason string) (banned []digest.Digest, lacking []string, err error) {
	var entries []policy.DeniedDigest
	write := func() (err error) {
		b.version, err = ruleset.ChangeBans(ctx, b.Cluster, b.Own, func(held []policy.DeniedDigest) []policy.DeniedDigest {
			held = slices.DeleteFunc(held, func(old policy.DeniedDigest) bool {
				return slices.ContainsFunc(entries, func(e policy.DeniedDigest) bool { return e.Digest == old.Digest && e.From == old.From })
			})
			return append(held, entries...)
		})
		return err
	}
	add := func(from BanTarget, d digest.Digest) {
		if entry := (policy.DeniedDigest{Digest: policy.Digest(d), Reason: reason, From: from.String()}); !slices.Contains(entries, entry) {
			entries, banned = append(entries, entry), append(banned, d)
		}
	}
	for _, t := range targets {
		if t.Digest != "" {
			add(t, t.Digest)
		}
	}
	if entries != nil {
		if err := write(); err != nil {
			return nil, nil, err
		}
	}
	children, problems := make([]image.Children, len(targets)), make([]*image.Problem, len(targets))
	var lookups sync.WaitGroup
	for i := range targets {
		lookups.Go(func() { children[i], problems[i] = b.lookUp(ctx, &targets[i]) })
	}
	lookups.Wait()
	for i, t := range targets {
		if t.Digest == "" {
			lacking = append(lacking, fmt.Sprintf("%s is NOT banned, as its digest is not known: %v. Give the digest; pinner images shows those that run", t, problems[i]))
			continue
		}
		add(t, t.Digest)
		for child := range children[i].All() {
			add(t, child)
		}
		if problems[i] != nil {
			lacking = append(lacking, fmt.Sprintf("if %s is an index, its children are NOT banned: %v. Run the ban again later", t, problems[i]))
		}
	}
	if entries != nil {
		err = write()
	}
	return slices.Compact(slices.Sorted(slices.Values(banned))), lacking, err
}

// lookUp gives a tag its digest. A bare digest is read from a repository in which the cluster has it.
func (b *Bans) lookUp(ctx context.Context, t *BanTarget) (image.Children, *image.Problem) {
	ref := t.Ref
	if ref.Name() == "" {
		list, err := b.Images(ctx, Scope{Offline: true}, []digest.Digest{t.Digest}, ContentQuery{})
		if err != nil || len(list.Images) == 0 {
			return "", image.Problemf(image.NotFound, "no workload shows its repository, so write it as REPOSITORY@DIGEST")
		}
		ref, _ = image.Parse(list.Images[0].Image + "@" + t.Digest.String())
	}
	ctx, cancel := context.WithTimeout(ctx, banLookupPatience)
	defer cancel()
	subject := b.Core.Lookups.Node(b.policy().For(""))
	if t.Digest == "" {
		subject.Freshness = resolve.Freshness{}
		answer := b.Core.Lookups.Resolver.Resolve(ctx, subject.Query(ref))
		if answer.Problem != nil {
			return "", answer.Problem
		}
		ref = ref.Pin(answer.Digest)
		t.Ref, t.Digest = ref, answer.Digest
	}
	return subject.ReadChildren(ctx, ref)
}

// Remove lifts the bans on the targets, and on what was banned for them. It returns those, and the targets that had none.
func (b *Bans) Remove(ctx context.Context, targets []BanTarget) (lifted []digest.Digest, unknown []BanTarget, err error) {
	b.version, err = ruleset.ChangeBans(ctx, b.Cluster, b.Own, func(held []policy.DeniedDigest) []policy.DeniedDigest {
		lifted, unknown = nil, slices.DeleteFunc(slices.Clone(targets), func(t BanTarget) bool { return slices.ContainsFunc(held, t.covers) })
		return slices.DeleteFunc(held, func(ban policy.DeniedDigest) bool {
			isLifted := slices.ContainsFunc(targets, func(t BanTarget) bool { return t.covers(ban) })
			if isLifted {
				lifted = append(lifted, digest.Digest(ban.Digest))
			}
			return isLifted
		})
	})
	return slices.Compact(slices.Sorted(slices.Values(lifted))), unknown, err
}

// Await returns the number of replicas once each enforces the last change.
func (b *Bans) Await(ctx context.Context) (replicas int, err error) {
	var behind []string
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, banPatience, true, func(ctx context.Context) (bool, error) {
		running, _, failed := replica.List(ctx, b.Cluster, b.Own)
		if failed == nil {
			failed = replica.CheckSilent(ctx, b.Cluster, b.Own, running)
		}
		if ctx.Err() != nil {
			return false, nil //nolint:nilerr // the last answer stands
		}
		replicas, behind, err = len(running), nil, failed
		for _, r := range running {
			if !r.Bans.Includes(b.version) {
				behind = append(behind, r.Name)
			}
		}
		return behind == nil && !errors.Is(err, replica.ErrSilent), nil
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("the change is stored, but it is not known whether it is in force: %w", err)
	case replicas == 0:
		return 0, errors.New("the change is stored, but no replica says that it runs; see pinner doctor")
	case behind != nil:
		return 0, fmt.Errorf("the change is stored, but not in force on %s; see pinner doctor", strings.Join(behind, ", "))
	}
	return replicas, nil
}
