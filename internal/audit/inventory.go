package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
)

// inventory is what a scan keeps of the cluster.
type inventory struct {
	scope    *Scope
	selector labels.Selector
	policy   *policy.Policy

	controllers map[controllerKey]*controller
	inputs      map[string]*podInputs
	podGroups   map[podGroupKey]*podGroup
	workloads   map[ID]*scannedWorkload
	pins        pins
	locks       *locks
	histories   historyNames
	gaps        []Gap
}

type controllerKey struct {
	namespace string
	uid       types.UID
}

type controller struct {
	top    ID
	topUID types.UID
	// template is nil if the controller will make no more pods.
	template *template
	// version marks its present ReplicaSet or pods. It is empty if unknown.
	version string
	// partitioned is set if some pods of a StatefulSet stay at their revision.
	partitioned bool
}

func newInventory(scope *Scope, selector labels.Selector, pol *policy.Policy) *inventory {
	return &inventory{
		scope: scope, selector: selector, policy: pol, histories: historyNames{},
		pins:        pins{digests: map[pinKey]digest.Digest{}, onceLocked: map[lockedKey]bool{}},
		locks:       &locks{byNamespace: map[string][]*lock.Lock{}},
		controllers: map[controllerKey]*controller{}, inputs: map[string]*podInputs{}, podGroups: map[podGroupKey]*podGroup{}, workloads: map[ID]*scannedWorkload{},
	}
}

func (inv *inventory) read(ctx context.Context, from *lister) error {
	if err := from.controllers(ctx, inv.addController, "their templates were not judged"); err != nil {
		return err
	}
	mayRequireLock := inv.policy.MayRequireLock()
	var err error
	if inv.locks.listing, err = from.locks(ctx, inv.locks.add, mayRequireLock || slices.Contains(inv.scope.Only, OffLock)); err != nil {
		return err
	}
	pinsMatter := !inv.scope.Offline || len(inv.policy.DeniedDigests) > 0 || mayRequireLock || len(inv.locks.byNamespace) > 0
	if inv.policy.RevisionPins.Enabled && pinsMatter {
		if err := from.pins(ctx, inv.addPin, "revisions were judged as if they had no pins"); err != nil {
			return err
		}
	}
	inv.gaps = from.gaps
	return from.pods(ctx, inv.addPod)
}

func (inv *inventory) addController(apiVersion string, kind workload.Kind, o *controllerObject) {
	meta := &o.Metadata
	if !inv.scope.Covers(meta.Namespace) {
		return
	}
	c := &controller{top: ID{meta.Namespace, apiVersion, string(kind), meta.Name}, topUID: meta.UID}
	inv.controllers[controllerKey{meta.Namespace, meta.UID}] = c
	live, rev := meta.DeletionTimestamp == "", revisionID{}
	var deployment *controller // set if this is its present ReplicaSet
	switch kind {
	case workload.Deployment:
		c.version = meta.Annotations.DeploymentRevision
	case workload.DaemonSet:
		c.version = meta.Annotations.DaemonSetGeneration
	case workload.StatefulSet:
		c.version, c.partitioned = o.Status.UpdateRevision, o.Spec.UpdateStrategy.RollingUpdate.Partition > 0
		rev = revisionID{kind: controllerRevision, name: c.version}
	case workload.ReplicaSet, workload.ReplicationController, workload.Job:
		rev = revisionID{string(kind), meta.Name, meta.UID}
		owner, owned := meta.Controller()
		if owned {
			c.top, c.topUID = ownerID(meta.Namespace, owner), owner.UID
			if above := inv.controllers[controllerKey{meta.Namespace, owner.UID}]; above != nil && above.version != "" && above.version == meta.Annotations.DeploymentRevision {
				deployment = above
			}
		}
		if kind == workload.Job {
			live = live && !o.isFinishedJob()
		} else { // an owned one with no replicas is history
			live = live && (!owned || o.Spec.Replicas > 0 || deployment != nil)
		}
	default:
	}
	if !live {
		return
	}
	source := o.template(kind)
	c.template = &template{podInputs: inv.inputsOf(source, addedLabels(kind)), revision: rev}
	if !inv.selector.Matches(labels.Set(source.Metadata.Labels)) {
		return
	}
	if deployment != nil && deployment.template != nil && deployment.template.podInputs == c.template.podInputs {
		deployment.template.redundant = true
	}
	g := inv.scannedWorkload(c.top, c.topUID)
	g.templates = append(g.templates, c.template)
}

func (inv *inventory) addPin(pin *revision.Pin) {
	key, sound := keyOf(pin)
	if !sound {
		return
	}
	inv.pins.digests[key] = pin.Spec.Digest
	if pinned, ok := pin.Pinned(); ok && pin.Metadata.Annotations.Lock != "" {
		inv.pins.onceLocked[lockedKey{key.namespace, key.revision, pinned.WithoutTag()}] = true
	}
	if key.revision.kind == controllerRevision {
		inv.histories.add(key.namespace, key.revision.name)
	}
}

func (inv *inventory) addPod(p *pod) {
	meta := &p.Metadata
	if !inv.scope.Covers(meta.Namespace) || p.isOver() || p.isMirror() {
		return
	}
	like := podGroupKey{podInputs: inv.inputsOf(&p.podTemplate, nil), originals: meta.Annotations.OriginalImages, tags: meta.Annotations.PinnedImages, revision: inv.histories.revisionOf(meta)}
	id, uid := ID{meta.Namespace, "v1", string(workload.Pod), meta.Name}, meta.UID
	if owner, owned := meta.Controller(); owned {
		id, uid = ownerID(meta.Namespace, owner), owner.UID
		if c := inv.controllers[controllerKey{meta.Namespace, owner.UID}]; c != nil {
			id, uid = c.top, c.topUID
			like.from, like.superseded = c.replacedFrom(meta.Labels)
		}
	}
	like.scannedWorkload = inv.scannedWorkload(id, uid)
	b := inv.podGroups[like]
	if b == nil {
		b = &podGroup{podGroupKey: like, reported: map[string]running.Reports{}, unidentified: map[string]bool{}}
		inv.podGroups[like], like.scannedWorkload.podGroups = b, append(like.scannedWorkload.podGroups, b)
		if like.from != nil {
			like.from.redundant = true
		}
	}
	b.pods++
	like.scannedWorkload.pods++
	for _, status := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		reports := b.reported[status.Name]
		reports.Add(status.ImageID, p.Spec.NodeName)
		b.reported[status.Name] = reports
	}
	for _, img := range b.images {
		if _, isNamed := running.ParseImageID(p.statusOf(img).ImageID); !isNamed && p.hasStarted(img) {
			b.unidentified[img.Key()] = true
		}
	}
}

// replacedFrom returns the template from which a pod would be made again.
// superseded is set if the pod would not be made again.
func (c *controller) replacedFrom(podLabels map[string]string) (from *template, superseded bool) {
	var version string
	switch workload.Kind(c.top.Kind) {
	case workload.StatefulSet:
		version = podLabels[appsv1.ControllerRevisionHashLabelKey]
	case workload.DaemonSet:
		version = podLabels[daemonSetGenerationLabel]
	default:
	}
	if version != "" && c.version != "" && version != c.version {
		return nil, !c.partitioned
	}
	return c.template, c.template == nil
}

func ownerID(namespace string, owner workload.Owner) ID {
	return ID{namespace, owner.APIVersion, owner.Kind, owner.Name}
}

// scannedWorkload keeps the first uid. Controllers are listed first, so a pod's stale owner does not replace it.
func (inv *inventory) scannedWorkload(id ID, uid types.UID) *scannedWorkload {
	g := inv.workloads[id]
	if g == nil {
		g = &scannedWorkload{id: id, uid: uid}
		inv.workloads[id] = g
	}
	return g
}

// inputsOf leaves out ephemeral containers, which no new pod has.
func (inv *inventory) inputsOf(t *podTemplate, addedLabels []string) *podInputs {
	t.Spec.EphemeralContainers = nil
	r := &podInputs{images: t.Spec.Images(), secrets: t.Spec.ImagePullSecrets, account: t.Spec.ServiceAccount(), breakGlass: t.Metadata.Annotations.BreakGlass}
	r.missingLabels = inv.policy.MissingLabels(func(key string) bool {
		_, has := t.Metadata.Labels[key]
		return has || slices.Contains(addedLabels, key)
	})
	key := fmt.Sprintf("%#v", *r)
	if held := inv.inputs[key]; held != nil {
		return held
	}
	inv.inputs[key] = r
	return r
}

func (inv *inventory) sorted() []*scannedWorkload {
	return slices.SortedFunc(maps.Values(inv.workloads), func(a, b *scannedWorkload) int { return compareIDs(a.id, b.id) })
}

func compareIDs(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
}
