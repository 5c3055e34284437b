package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// digestSearch keeps the rows that have a wanted digest, or an index that lists one.
type digestSearch struct {
	scanner *Scanner
	policy  *policy.Policy
	offline bool
	wanted  []digest.Digest
	gaps    []Gap
}

// indexContents is what registries have said of one digest.
type indexContents struct {
	rows []*imageRow
	// isIndex is set once the index has been read. Its bytes match the digest, so
	// they answer for every repository.
	isIndex bool
	// children are the wanted digests that the index lists.
	children []digest.Digest
	// single holds the repositories that call the digest a single manifest. A registry
	// could lie about that, so its answer counts only for its own repository.
	single   map[string]bool
	problems map[pullSource]*image.Problem
}

func (s *digestSearch) filter(ctx context.Context, rows []*imageRow) ([]*imageRow, error) {
	read, err := s.readAll(ctx, rows)
	if err != nil {
		return nil, err
	}
	var kept []*imageRow
	for _, row := range rows {
		c := read[row.Digest]
		switch {
		case slices.Contains(s.wanted, row.Digest):
			kept = append(kept, row)
		case row.unidentified:
			s.gaps = append(s.gaps, Gap{
				Workload: row.ID, Container: row.Container, Image: row.Image, Reason: image.NotPinned,
				Message: "the pod is not pinned, and its node reports no digest of a repository; inspect the image on the node",
			})
		case c == nil: // offline, or not started
		case len(c.children) > 0:
			row.Children = c.children
			kept = append(kept, row)
		case !c.isIndex:
			s.noteUnread(row, c)
		}
	}
	return kept, nil
}

func (s *digestSearch) readAll(ctx context.Context, rows []*imageRow) (map[digest.Digest]*indexContents, error) {
	read := map[digest.Digest]*indexContents{}
	for _, row := range rows {
		if s.offline || row.Digest == "" || slices.Contains(s.wanted, row.Digest) {
			continue
		}
		if read[row.Digest] == nil {
			read[row.Digest] = &indexContents{single: map[string]bool{}, problems: map[pullSource]*image.Problem{}}
		}
		read[row.Digest].rows = append(read[row.Digest].rows, row)
	}
	count := s.scanner.Observer.Step("digests searched", len(read))
	var workers errgroup.Group
	workers.SetLimit(parallel)
	for _, c := range read {
		workers.Go(func() error {
			s.read(ctx, c)
			count()
			return context.Cause(ctx)
		})
	}
	return read, workers.Wait()
}

// read tries the sources of one digest until it has the index.
func (s *digestSearch) read(ctx context.Context, c *indexContents) {
	for _, row := range c.rows {
		for _, source := range row.sources {
			if ctx.Err() != nil || c.single[source.ref.Name()] || c.problems[source] != nil {
				continue
			}
			children, problem := s.children(ctx, source)
			switch {
			case problem != nil:
				c.problems[source] = problem
			case len(children) == 0:
				c.single[source.ref.Name()] = true
			default:
				c.isIndex = true
				c.children = slices.DeleteFunc(slices.Clone(s.wanted), func(d digest.Digest) bool { return !slices.Contains(children, d) })
				return
			}
		}
	}
}

// children asks with the logins of the source's pods, and then the caller's.
func (s *digestSearch) children(ctx context.Context, source pullSource) ([]digest.Digest, *image.Problem) {
	ref := source.ref
	rules, _ := rulesIn(ctx, s.scanner.Core, s.policy, source.namespace) // a refusal is reported either way
	if rules.CheckRegistry(ref) != nil {
		return nil, image.Problemf(image.RegistryNotAllowed, "%s is not on the allow-list, so it was not asked; give --allow %[1]s", ref.Name())
	}
	spec := workload.PodSpec{ServiceAccountName: source.account, Containers: []workload.Container{{Image: source.written}}}
	for name := range strings.SplitSeq(source.secrets, "/") {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, workload.LocalName{Name: name})
	}
	lookups := s.scanner.Core.Lookups
	subject := lookups.Workload(rules, workload.PodTemplate, &workload.Object{Template: &workload.Template{Spec: spec}})
	children, problem := lookups.Resolver.Children(ctx, subject.Query(ref))
	switch {
	case problem == nil:
	case problem.Reason == image.RegistryNotAllowed: // by the guard on addresses
		problem = image.Problemf(problem.Reason, "%s", internalAddressAdvice(ref, s.scanner.Policy != nil))
	case problem.Reason == image.NotFound:
		problem = image.Problemf(problem.Reason, "registry %s no longer has the digest, so its children are unknown", ref.Host())
	}
	return children, problem
}

// noteUnread adds a Gap unless one of the row's repositories has answered.
func (s *digestSearch) noteUnread(row *imageRow, c *indexContents) {
	if slices.ContainsFunc(row.sources, func(source pullSource) bool { return c.single[source.ref.Name()] }) {
		return
	}
	problem := c.problems[row.sources[0]]
	s.gaps = append(s.gaps, Gap{
		Workload: row.ID, Container: row.Container, Image: row.Image + "@" + row.Digest.String(), Reason: problem.Reason, Message: problem.Error(),
	})
}

// internalAddressAdvice says how to let the command ask a registry that the guard has refused.
func internalAddressAdvice(ref image.Ref, policyGiven bool) string {
	allow := ref.Host()
	if !policyGiven {
		allow = "'*," + allow + "'"
	}
	return "registry " + ref.Host() + " has an internal address; if it is yours, give --allow " + allow
}
