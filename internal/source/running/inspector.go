package running

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
)

const (
	maxRemembered = 256
	rememberFor   = time.Minute
	nodeTimeout   = 2 * time.Second
)

var nodes = kube.Resource{APIVersion: "v1", Plural: "nodes"}

// Relation says how the build that pods run stands to the one that their tag names now.
type Relation uint8

// The relations.
const (
	// Unknown means that the registry confirms nothing.
	Unknown Relation = iota
	// Current means that they run what the tag names.
	Current
	// Earlier means that they run another build, whose digest can be pinned.
	Earlier
	// EarlierPart means that they run another build, of which only one platform's
	// manifest is known. Pinning that would strand pods on other platforms.
	EarlierPart
)

// Build is what pods run. For Current, Digest is the tag's.
type Build struct {
	Relation Relation
	Digest   digest.Digest
}

// Doubt says why the build's digest must not be pinned or locked, or is empty.
func (b Build) Doubt() string {
	switch b.Relation {
	case Unknown:
		return fmt.Sprintf("nodes report %s, which the registry does not confirm as a whole build in this repository", b.Digest)
	case EarlierPart:
		return fmt.Sprintf("nodes report %s, which is one platform's part of an earlier build", b.Digest)
	default:
		return ""
	}
}

// Inspector is safe for concurrent use.
type Inspector struct {
	resolver *resolve.Resolver
	cluster  *kube.Client
	nodes    cache.Cache[string, node]
}

// NewInspector returns an Inspector that reads a node only where its platform or its images decide.
func NewInspector(resolver *resolve.Resolver, cluster *kube.Client, now func() time.Time) *Inspector {
	return &Inspector{
		resolver: resolver, cluster: cluster,
		nodes: cache.New[string, node](maxRemembered, now),
	}
}

// Identify holds reports against the repository of q.Ref, a tag, and returns a Build
// for each. current is the registry's answer for that tag, which may be NotFound. A
// problem means that the registry could not be asked about one of them.
func (i *Inspector) Identify(ctx context.Context, q resolve.Query, current resolve.Answer, reports inventory.Reports) ([]Build, *image.Problem) {
	builds := make([]Build, len(reports))
	var earlier []digest.Digest
	var failure *image.Problem
	reports = slices.Clone(reports)
	for n, r := range reports {
		build, problem := i.compare(ctx, q, current, r)
		if problem == nil && build.Doubt() != "" {
			if r.Digest, problem = i.indexOn(ctx, q, r); r.Digest != "" {
				reports[n] = r
				build, problem = i.compare(ctx, q, current, r)
			}
		}
		builds[n] = build
		failure = cmp.Or(failure, problem)
		if build.Relation == Earlier {
			earlier = append(earlier, build.Digest)
		}
	}
	// containerd reports the least of the digests that it knows for a build, so the
	// greatest is the likeliest to be the one that the pods pulled.
	slices.SortFunc(earlier, func(a, b digest.Digest) int { return cmp.Compare(b, a) })
	for n, r := range reports {
		if builds[n].Relation == Earlier {
			build, problem := i.firstHolding(ctx, q, earlier, r)
			builds[n] = build
			failure = cmp.Or(failure, problem)
		}
	}
	return builds, failure
}

// firstHolding returns the first of the earlier builds that has what the report's
// nodes run. So two indexes that share those manifests count as one build.
func (i *Inspector) firstHolding(ctx context.Context, q resolve.Query, earlier []digest.Digest, r inventory.Report) (Build, *image.Problem) {
	for _, d := range earlier[:slices.Index(earlier, r.Digest)] {
		other := i.resolver.Resolve(ctx, at(q, d))
		if other.Problem != nil {
			return Build{Unknown, r.Digest}, other.Problem
		}
		build, problem := i.compare(ctx, q, other, r)
		if problem != nil {
			return build, problem
		}
		if build.Relation == Current {
			return Build{Earlier, d}, nil
		}
	}
	return Build{Earlier, r.Digest}, nil
}

// compare says how a report stands to the manifest or index that current names.
func (i *Inspector) compare(ctx context.Context, q resolve.Query, current resolve.Answer, r inventory.Report) (Build, *image.Problem) {
	if r.Digest == current.Digest {
		return Build{Current, current.Digest}, nil
	}
	unknown := Build{Unknown, r.Digest}
	reported := i.resolver.Resolve(ctx, at(q, r.Digest))
	switch {
	case reported.Problem != nil && reported.Problem.Reason == image.NotFound:
		return unknown, nil
	case reported.Problem != nil:
		return unknown, reported.Problem
	case current.Problem != nil && !reported.MediaType.IsIndex(): // the tag is gone, and may have been an index
		return unknown, nil
	case !current.MediaType.IsIndex():
		return Build{Earlier, r.Digest}, nil
	}
	parts, problem := i.Children(ctx, at(q, current.Digest))
	switch {
	case problem != nil:
		return unknown, problem
	case slices.Contains(parts, r.Digest):
		return Build{Current, current.Digest}, nil
	case !reported.MediaType.IsIndex():
		return Build{EarlierPart, r.Digest}, nil
	}
	return i.compareIndexes(ctx, q, current.Digest, parts, r)
}

// compareIndexes tells an earlier index from one that only shares the nodes' manifest with the tag's.
func (i *Inspector) compareIndexes(ctx context.Context, q resolve.Query, current digest.Digest, parts []digest.Digest, r inventory.Report) (Build, *image.Problem) {
	earlier, unknown := Build{Earlier, r.Digest}, Build{Unknown, r.Digest}
	if len(parts) == 0 {
		return earlier, nil
	}
	own, problem := i.Children(ctx, at(q, r.Digest))
	switch {
	case problem != nil:
		return unknown, problem
	case !slices.ContainsFunc(own, func(d digest.Digest) bool { return slices.Contains(parts, d) }):
		return earlier, nil
	}
	for _, node := range r.Nodes {
		n, problem := i.node(ctx, node)
		if q.Platform = n.platform; q.Platform == "" {
			return unknown, problem
		}
		child := i.resolver.Resolve(ctx, at(q, r.Digest))
		switch {
		case child.Problem != nil && child.Problem.Reason.IsLookupFailure():
			return unknown, child.Problem
		case child.Digest == "": // the index has no such platform
			return unknown, nil
		case !slices.Contains(parts, child.Digest):
			return earlier, nil
		}
	}
	// A node that was not kept may have a platform whose manifest has changed.
	if len(r.Nodes) == inventory.MaxNodes && slices.ContainsFunc(own, func(d digest.Digest) bool { return !slices.Contains(parts, d) }) {
		return earlier, nil
	}
	return Build{Current, current}, nil
}

// indexOn finds the index through which a node has pulled one platform's manifest. CRI-O may report
// either digest for a container, and lists both among the node's images.
func (i *Inspector) indexOn(ctx context.Context, q resolve.Query, r inventory.Report) (digest.Digest, *image.Problem) {
	if len(r.Nodes) == 0 {
		return "", nil
	}
	var indexes []digest.Digest
	n, problem := i.node(ctx, r.Nodes[0])
	for _, d := range n.twins[r.Digest] {
		if answer := i.resolver.Resolve(ctx, at(q, d)); answer.Problem != nil && answer.Problem.Reason.IsLookupFailure() {
			return "", answer.Problem
		} else if !answer.MediaType.IsIndex() {
			continue
		}
		if parts, problem := i.Children(ctx, at(q, d)); problem != nil {
			return "", problem
		} else if slices.Contains(parts, r.Digest) {
			indexes = append(indexes, d)
		}
	}
	if len(indexes) != 1 { // two may differ on another platform
		return "", problem
	}
	return indexes[0], nil
}

func at(q resolve.Query, d digest.Digest) resolve.Query {
	q.Ref = q.Ref.Pin(d).WithoutTag()
	return q
}

// Children returns the digests that the index at q.Ref lists. It may answer from a reading with
// other logins, so the registry must have confirmed the digest to this caller.
func (i *Inspector) Children(ctx context.Context, q resolve.Query) ([]digest.Digest, *image.Problem) {
	children, problem := i.resolver.Children(ctx, q)
	return slices.Collect(children.All()), problem
}

// IsGoneFor reports whether the registry says that it lacks the digest at q.Ref, or that index's manifest for a node.
func (i *Inspector) IsGoneFor(ctx context.Context, q resolve.Query, node string) bool {
	answer := i.resolver.Resolve(ctx, at(q, q.Ref.Digest()))
	if picking := q; answer.MediaType.IsIndex() {
		n, _ := i.node(ctx, node)
		picking.Platform = n.platform
		if child := i.resolver.Resolve(ctx, at(picking, q.Ref.Digest())); child.Digest != "" {
			answer = i.resolver.Resolve(ctx, at(q, child.Digest))
		}
	}
	return answer.Problem != nil && answer.Problem.Reason == image.NotFound
}

// node is what an Inspector reads of one.
type node struct {
	platform string
	// twins has the digests under which it lists the same image as another.
	twins map[digest.Digest][]digest.Digest
}

// node is empty, with no problem, if asking again would not help.
func (i *Inspector) node(ctx context.Context, name string) (node, *image.Problem) {
	entry, err := i.nodes.Load(ctx, name, func(ctx context.Context) (node, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
		defer cancel()
		object, err := kube.Get[corev1.Node](ctx, i.cluster, nodes, "", name)
		switch {
		case name == "" || apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
			return node{}, 0, nil
		case err != nil:
			return node{}, 0, err
		}
		n := node{twins: map[digest.Digest][]digest.Digest{}}
		n.platform, _ = registry.ParsePlatform(object.Labels[corev1.LabelOSStable] + "/" + object.Labels[corev1.LabelArchStable]) // empty without the labels
		for _, listed := range object.Status.Images {
			var digests []digest.Digest
			for _, name := range listed.Names {
				if ref, _ := image.Parse(name); ref.IsPinned() && !slices.Contains(digests, ref.Digest()) {
					digests = append(digests, ref.Digest())
				}
			}
			for _, d := range digests {
				if len(digests) > 1 {
					n.twins[d] = digests
				}
			}
		}
		return n, rememberFor, nil
	})
	if err != nil {
		return node{}, image.Problemf(image.Unavailable, "the API server did not give the node %s; try again", image.Quote(name))
	}
	return entry.Value, nil
}
