package workload

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
	appsv1 "k8s.io/api/apps/v1"
)

// Fingerprint is the hash of a pod template, within one process. A controller's template and
// the copy in its revision have the same, although their keys differ in order and a few are added.
type Fingerprint struct {
	// Restarts has one for each of restartKeys, and Rest covers all else.
	Restarts [len(restartKeys)]uint64
	Rest     uint64
}

// restartKeys end the annotations that tools set only to start a rollout.
var restartKeys = [...]string{"/restartedAt", "cattle.io/timestamp", RefreshedAnnotation}

var fingerprintSeed = maphash.MakeSeed()

// UnmarshalJSONFrom hashes a value.
func (f *Fingerprint) UnmarshalJSONFrom(d *jsontext.Decoder) error { return f.add(d, 0) }

// add sums the hashes of a value's leaves, each with its path.
func (f *Fingerprint) add(d *jsontext.Decoder, path uint64) error {
	below := func(step string) uint64 {
		return maphash.Comparable(fingerprintSeed, [2]uint64{path, maphash.String(fingerprintSeed, step)})
	}
	switch d.PeekKind() { //nolint:exhaustive // every other kind is one value
	case '{':
		return each(d, '{', '}', func() error {
			key, err := d.ReadToken()
			if err != nil {
				return err
			}
			switch restart := slices.IndexFunc(restartKeys[:], func(end string) bool { return strings.HasSuffix(key.String(), end) }); {
			case key.String() == "$patch", key.String() == appsv1.DefaultDeploymentUniqueLabelKey:
				return d.SkipValue()
			case restart >= 0:
				var value Fingerprint
				err = value.add(d, below(key.String()))
				f.Restarts[restart] += value.Rest
				return err
			}
			return f.add(d, below(key.String()))
		})
	case '[':
		return each(d, '[', ']', func() error {
			path = below("")
			return f.add(d, path)
		})
	}
	leaf, err := d.ReadToken()
	if err == nil && leaf.Kind() != 'n' {
		f.Rest += below(leaf.String())
	}
	return err
}

// Templates has the pod template of any Kind. A CronJob's other settings for its
// Jobs count too, since each run makes new pods anyway.
type Templates struct {
	Template Fingerprint `json:"template"`
	Spec     struct {
		Template    Fingerprint `json:"template"`
		JobTemplate Fingerprint `json:"jobTemplate"`
	} `json:"spec"`
}

// Fingerprint is that of whichever template the object has.
func (t Templates) Fingerprint() Fingerprint {
	return cmp.Or(t.Template, t.Spec.Template, t.Spec.JobTemplate)
}

// fingerprints reads an update's review again. Object holds only the fields that have to do with images.
func fingerprints(body []byte) (template, old Fingerprint) {
	var review struct {
		Request struct {
			Object    Templates `json:"object"`
			OldObject Templates `json:"oldObject"`
		} `json:"request"`
	}
	_ = json.Unmarshal(body, &review, optionsFor(body)) // it has been decoded once
	return review.Request.Object.Fingerprint(), review.Request.OldObject.Fingerprint()
}

// ChangesTemplate is false for scaling, labelling and deleting.
func (r *Request) ChangesTemplate() bool { return r.Template != r.OldTemplate }

// OnlyLosesRestart reports whether an update does no more than remove restart annotations, and is no undo.
// kubectl rollout undo names no field manager. kubectl's other commands, Helm and GitOps tools each name their own.
func (r *Request) OnlyLosesRestart() bool {
	kept := r.OldTemplate
	for i, restart := range r.Template.Restarts {
		if restart == 0 {
			kept.Restarts[i] = 0
		}
	}
	return r.Template == kept && r.Options.FieldManager != "" && r.Options.FieldManager != "kubectl-rollout"
}

// Kept lists the images that stay as they were in a template which changes.
func (r *Request) Kept(kind Kind) []Image {
	if !r.ChangesTemplate() {
		return nil
	}
	_, kept := kind.PodSpec(r.Object).compare(kind.PodSpec(r.OldObject))
	return kept
}
