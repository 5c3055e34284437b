package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
)

// imageTable folds pods, templates and pins into one row for each ImageUse. Unlike
// the inventory, it keeps old revisions, and every pod that may still run code.
type imageTable struct {
	scope    *Scope
	selector labels.Selector
	policy   *policy.Policy
	now      time.Time

	tops      map[controllerKey]ID
	revisions map[revisionKey]*storedTemplate
	histories historyNames
	// templates are those that can make a pod, now or after a rollback.
	templates []*storedTemplate
	rows      map[ID][]*imageRow
}

type revisionKey struct {
	namespace string
	revisionID
}

// storedTemplate is the template of a controller or of one of its revisions.
type storedTemplate struct {
	top      ID
	revision revisionID
	images   []workload.Image
	logins   pullLogins
	selected bool
}

// imageRow is an ImageUse and what a search for digests needs of it.
type imageRow struct {
	ImageUse
	tag string
	// sources are the ways to fetch the digest.
	sources []pullSource
	// unidentified is set if a pod has started the image and no digest is known.
	unidentified bool
}

// pullSource is a pinned reference, and the logins with which a pod would pull it.
type pullSource struct {
	ref image.Ref
	// written is for the spelling of the host, which selects among logins.
	written string
	pullLogins
}

// pullLogins is comparable: secrets holds names, joined by slashes.
type pullLogins struct{ namespace, account, secrets string }

func loginsOf(namespace string, spec *workload.PodSpec) pullLogins {
	return pullLogins{namespace: namespace, account: spec.ServiceAccount(), secrets: strings.Join(spec.PullSecrets(), "/")}
}

func newImageTable(scope *Scope, selector labels.Selector, pol *policy.Policy, now time.Time) *imageTable {
	return &imageTable{
		scope: scope, selector: selector, policy: pol, now: now,
		tops: map[controllerKey]ID{}, revisions: map[revisionKey]*storedTemplate{}, histories: historyNames{}, rows: map[ID][]*imageRow{},
	}
}

// read adds pods first, so that a template or a pin joins the row of its pods.
func (c *imageTable) read(ctx context.Context, from *lister) error {
	const consequence = "their templates are not listed, and pods and pins may appear under another owner"
	if err := from.controllers(ctx, c.addController, consequence); err != nil {
		return err
	}
	if err := from.histories(ctx, c.addHistory, consequence); err != nil {
		return err
	}
	if err := from.pods(ctx, c.addPod); err != nil {
		return err
	}
	for _, t := range c.templates {
		c.addSpelledDigests(t)
	}
	return from.pins(ctx, c.addPin, "the digests that a rollback would use are not listed")
}

func (c *imageTable) addController(apiVersion string, kind workload.Kind, o *controllerObject) {
	meta := &o.Metadata
	top := ID{meta.Namespace, apiVersion, string(kind), meta.Name}
	var rev revisionID
	if kind == workload.ReplicaSet || kind == workload.ReplicationController || kind == workload.Job {
		rev = revisionID{string(kind), meta.Name, meta.UID}
		if owner, owned := meta.Controller(); owned {
			top = ownerID(meta.Namespace, owner)
		}
	}
	c.tops[controllerKey{meta.Namespace, meta.UID}] = top
	t := c.store(top, rev, o.template(kind))
	if !o.isFinishedJob() {
		c.templates = append(c.templates, t)
	}
}

func (c *imageTable) addHistory(o *historyObject) {
	meta := &o.Metadata
	c.histories.add(meta.Namespace, meta.Name)
	top := ID{meta.Namespace, "apps/v1", controllerRevision, meta.Name}
	if owner, owned := meta.Controller(); owned {
		top = ownerID(meta.Namespace, owner)
	}
	c.templates = append(c.templates, c.store(top, revisionID{kind: controllerRevision, name: meta.Name}, o.template()))
}

func (c *imageTable) store(top ID, rev revisionID, source *podTemplate) *storedTemplate {
	t := &storedTemplate{
		top: top, revision: rev, images: source.Spec.Images(), logins: loginsOf(top.Namespace, &source.Spec),
		selected: c.scope.Covers(top.Namespace) && c.selector.Matches(labels.Set(source.Metadata.Labels)),
	}
	if rev != (revisionID{}) {
		c.revisions[revisionKey{top.Namespace, rev}] = t
	}
	return t
}

func (c *imageTable) addPod(p *pod) {
	meta := &p.Metadata
	if !c.scope.Covers(meta.Namespace) || p.isFinished() {
		return
	}
	top := ID{meta.Namespace, "v1", string(workload.Pod), meta.Name}
	if owner, owned := meta.Controller(); owned && !p.isMirror() {
		top = cmp.Or(c.tops[controllerKey{meta.Namespace, owner.UID}], ownerID(meta.Namespace, owner))
	}
	logins := loginsOf(meta.Namespace, &p.Spec)
	rev := c.histories.revisionOf(meta)
	for _, img := range p.Spec.Images() {
		status := p.statusOf(img)
		use := ImageUse{ID: top, Container: img.Key(), Image: img.Written}
		ref, problem := image.Parse(img.Written)
		if problem == nil {
			ref = meta.Annotations.WithTag(img.Key(), ref)
			use.Image = withoutDigest(ref)
		}
		pulled := ref
		if reported, ok := running.ParseImageID(status.ImageID); ok && !ref.IsPinned() {
			pulled = reported
		}
		use.Digest = pulled.Digest()
		row := c.row(use, ref.Tag())
		row.Pods++
		row.note(rev, pullSource{pulled, img.Written, logins})
		if p.hasStarted(img) && use.Digest == "" {
			row.unidentified = true
		}
	}
}

func (c *imageTable) addSpelledDigests(t *storedTemplate) {
	if !t.selected {
		return
	}
	for _, img := range t.images {
		if ref := c.rewritten(t, img); ref.IsPinned() {
			c.addStored(t, img.Key(), pullSource{ref, img.Written, t.logins})
		}
	}
}

func (c *imageTable) addPin(pin *revision.Pin) {
	key, sound := keyOf(pin)
	pinImage, problem := image.Parse(key.image)
	if !sound || problem != nil {
		return
	}
	t := c.revisions[revisionKey{key.namespace, key.revision}]
	if t == nil { // the revision is gone, or the caller may not list it
		top := ID{Namespace: key.namespace, Kind: key.revision.kind, Name: key.revision.name}
		if owners := pin.Metadata.OwnerReferences; len(owners) > 0 {
			top.APIVersion = owners[0].APIVersion
		}
		t = c.store(top, key.revision, &podTemplate{})
	}
	if !t.selected {
		return
	}
	ref := pinImage.Pin(pin.Spec.Digest)
	inTemplate := false
	for _, img := range t.images {
		named := c.rewritten(t, img)
		isSpelledOut := pinImage.IsPinned() && named.WithoutTag() == ref.WithoutTag()
		if isSpelledOut || !named.IsPinned() && withoutDigest(named) == key.image {
			inTemplate = true
			c.addStored(t, img.Key(), pullSource{ref, img.Written, t.logins})
		}
	}
	if !inTemplate {
		c.addStored(t, "", pullSource{ref, key.image, t.logins})
	}
}

// rewritten is the reference that the template's pods get, or zero if it is malformed.
func (c *imageTable) rewritten(t *storedTemplate, img workload.Image) image.Ref {
	return c.policy.For(t.top.Namespace).Read(img.Written, true, c.now).Ref
}

// addStored adds a digest that a template or a pin holds. It joins a row with the
// same digest even under another repository's name, which a rewrite may have given it.
func (c *imageTable) addStored(t *storedTemplate, container string, source pullSource) {
	ref := source.ref
	for _, row := range c.rows[t.top] {
		sameContainer := row.Container == container
		if container == "" { // only the repository tells whose pin it is
			sameContainer = row.Image == withoutDigest(ref) || row.Image == ref.Name()
		}
		sameTag := row.tag == "" || ref.Tag() == "" || row.tag == ref.Tag()
		if row.Digest == ref.Digest() && sameContainer && sameTag {
			row.note(t.revision, source)
			return
		}
	}
	use := ImageUse{ID: t.top, Container: container, Image: withoutDigest(ref), Digest: ref.Digest()}
	c.row(use, ref.Tag()).note(t.revision, source)
}

// row returns the row of an ImageUse, and adds it if it is new.
func (c *imageTable) row(use ImageUse, tag string) *imageRow {
	for _, row := range c.rows[use.ID] {
		if row.Container == use.Container && row.Image == use.Image && row.Digest == use.Digest {
			return row
		}
	}
	row := &imageRow{ImageUse: use, tag: tag}
	c.rows[use.ID] = append(c.rows[use.ID], row)
	return row
}

func (r *imageRow) note(rev revisionID, source pullSource) {
	if rev != (revisionID{}) && !slices.Contains(r.Revisions, rev.String()) {
		r.Revisions = append(r.Revisions, rev.String())
	}
	if source.ref.IsPinned() && !slices.Contains(r.sources, source) {
		r.sources = append(r.sources, source)
	}
}

func (c *imageTable) sorted() []*imageRow {
	rows := slices.Concat(slices.Collect(maps.Values(c.rows))...)
	slices.SortFunc(rows, func(a, b *imageRow) int {
		return cmp.Or(compareIDs(a.ID, b.ID), cmp.Compare(a.Container, b.Container), cmp.Compare(a.Image, b.Image), cmp.Compare(a.Digest, b.Digest))
	})
	return rows
}

func withoutDigest(ref image.Ref) string {
	if tagged, ok := ref.Tagged(); ok {
		return tagged.String()
	}
	return ref.Name()
}
