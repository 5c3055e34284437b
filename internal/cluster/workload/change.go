package workload

import (
	"crypto/sha256"

	json "github.com/goccy/go-json/v2"
)

// fingerprint is the hash of a JSON value. The API server encodes both objects of
// an update in the same way, so equal values have equal text.
type fingerprint [sha256.Size]byte

func (f *fingerprint) UnmarshalJSON(text []byte) error {
	*f = sha256.Sum256(text)
	return nil
}

// templates has the pod template of any Kind. A CronJob's other settings for its
// Jobs count too, since each run makes new pods anyway.
type templates struct {
	Template fingerprint `json:"template"`
	Spec     struct {
		Template    fingerprint `json:"template"`
		JobTemplate fingerprint `json:"jobTemplate"`
	} `json:"spec"`
}

// changesTemplate reads an update's review again, to see whether any field of the
// template differs. Object holds only the fields that have to do with images.
func changesTemplate(body []byte) bool {
	var review struct {
		Request struct {
			Object    templates `json:"object"`
			OldObject templates `json:"oldObject"`
		} `json:"request"`
	}
	return json.Unmarshal(body, &review, optionsFor(body)) == nil && review.Request.Object != review.Request.OldObject
}

// Kept lists the images that stay as they were in a template which changes.
// Scaling, labelling and deleting change no template.
func (r *Request) Kept(kind Kind) []Image {
	if !r.changesTemplate {
		return nil
	}
	_, kept := kind.PodSpec(r.Object).compare(kind.PodSpec(r.OldObject))
	return kept
}
