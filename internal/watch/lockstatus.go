package watch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// statusesPerVisit bounds the writes of one visit.
const statusesPerVisit = 10

// lockUse is how the workloads of a namespace stand to one lock.
type lockUse struct{ running, differing int }

// writeLockStatuses reports whether some are still to be written.
func (t *term) writeLockStatuses(ctx context.Context, s *space, namespace *inventory.Namespace, rules *policy.Rules) (hasMore bool, _ error) {
	if namespace.Locks.All == nil || namespace.Locks.AreInDoubt() || namespace.Unread != nil || time.Now().Before(t.lacksLockStatusUntil()) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	uses, missing, left := countLockUses(namespace, rules), map[verdict.Workload][]digest.Digest{}, statusesPerVisit
	for _, m := range s.workloads {
		if m.gone != nil {
			missing[m.of] = m.gone
		}
	}
	for _, w := range namespace.LockWorkloads() {
		var patch struct {
			Metadata struct {
				ResourceVersion string `json:"resourceVersion"`
			} `json:"metadata"`
			Status lock.Status `json:"status"`
		}
		// Until a registry has answered, the stored digests are taken to be gone still.
		gone := slices.DeleteFunc(slices.Clone(w.Lock.Status.Gone), func(d digest.Digest) bool {
			return !slices.ContainsFunc(w.Lock.Entries(), func(e lock.Entry) bool { return e.Digest == d })
		})
		if found := missing[w.Workload]; found != nil {
			gone = found
		}
		var hasChanged bool
		if patch.Status, hasChanged = w.Lock.NextStatus(uses[w.Lock].running, uses[w.Lock].differing, gone); !hasChanged {
			continue
		} else if left--; left < 0 {
			return true, nil
		}
		patch.Metadata.ResourceVersion = w.Lock.Version
		switch err := kube.Patch(ctx, t.cluster, lock.Resource, namespace.Name, w.Name, types.MergePatchType, patch, "status"); {
		case apierrors.IsConflict(err):
			hasMore = true
		case apierrors.IsNotFound(err) && apierrors.IsNotFound(t.cluster.Discover(ctx, kube.Resource{APIVersion: lock.Resource.APIVersion, Plural: lock.Resource.Plural + "/status"})), apierrors.IsForbidden(err):
			t.Log.Warn("ImageLocks get no status, since their CRD or pinner's role is too old; apply the chart's crds folder, and upgrade the chart", "error", err)
			t.noLockStatus.Store(new(time.Now().Add(usualRetry)))
			return false, nil
		case err != nil && !apierrors.IsNotFound(err):
			return false, err
		}
	}
	return hasMore, nil
}

func (t *term) lacksLockStatusUntil() time.Time {
	return *cmp.Or(t.noLockStatus.Load(), new(time.Time))
}

// countLockUses counts a workload as running a lock once every pod has started its digests, and the next would get them too.
func countLockUses(namespace *inventory.Namespace, rules *policy.Rules) map[*lock.Lock]lockUse {
	uses := map[*lock.Lock]lockUse{}
	for _, w := range namespace.Workloads {
		differs := map[*lock.Lock]bool{}
		compare := func(read policy.Reading, has func(locked digest.Digest) bool) {
			for _, l := range namespace.Locks.All {
				if locked := l.DigestOf(read.Ref); locked != "" && read.Exception == nil {
					differs[l] = differs[l] || !has(locked)
				}
			}
		}
		for _, g := range w.Pods {
			for i, img := range g.Images {
				if g.IsDeleting || g.HasFailed || g.IsMirror || img.Field == workload.EphemeralContainers {
					continue
				}
				read := rules.Read(img.Written, true, time.Now())
				read.Ref = workload.WithNotedTag(read.Ref, g.Tags[img.Key()])
				compare(read, func(locked digest.Digest) bool {
					if !read.Ref.IsPinned() && g.Revision != nil { // its pin is adopted from what it runs
						p := g.Revision.Pins.Find(read.Ref)
						return p != nil && p.Digest == locked
					}
					return read.Ref.Digest() == locked && g.Statuses[i].Started == g.Count
				})
			}
		}
		for _, r := range w.Templates() {
			for _, img := range cmp.Or(r.Template, &inventory.Template{}).Images {
				if read := rules.Read(img.Written, true, time.Now()); r.IsLive {
					compare(read, func(locked digest.Digest) bool {
						if p := r.Pins.Find(read.Ref); p != nil && !read.Ref.IsPinned() {
							return p.Digest == locked
						}
						return cmp.Or(read.Ref.Digest(), locked) == locked
					})
				}
			}
		}
		for l, isDiffering := range differs {
			use := uses[l]
			if isDiffering {
				use.differing++
			} else {
				use.running++
			}
			uses[l] = use
		}
	}
	return uses
}
