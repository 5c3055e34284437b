package workload

import (
	"errors"
	"fmt"

	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
)

// ImageReview is a request from the API server's ImagePolicyWebhook plugin.
type ImageReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       *struct {
		Containers  []Container `json:"containers"`
		Annotations Annotations `json:"annotations"`
		Namespace   string      `json:"namespace"`
	} `json:"spec"`
}

// DecodeImageReview reads and checks an ImageReview.
func DecodeImageReview(body []byte) (*ImageReview, error) {
	if err := imageReviewShape.check(body); err != nil {
		return nil, unreadable("an ImageReview", err)
	}
	review := new(ImageReview)
	err := json.Unmarshal(body, review, optionsFor(body))
	switch {
	case err != nil:
		return nil, unreadable("an ImageReview", err)
	case review.Kind != "ImageReview":
		return nil, fmt.Errorf("kind is %s, not ImageReview", image.Quote(review.Kind))
	case review.APIVersion != "imagepolicy.k8s.io/v1alpha1":
		return nil, fmt.Errorf("apiVersion is %s, not imagepolicy.k8s.io/v1alpha1", image.Quote(review.APIVersion))
	case review.Spec == nil:
		return nil, errors.New("spec is missing")
	}
	return review, nil
}

// Images lists the review's images.
func (r *ImageReview) Images() []Image { return (&PodSpec{Containers: r.Spec.Containers}).Images() }
