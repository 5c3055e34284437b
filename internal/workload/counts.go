package workload

import (
	"errors"
	"fmt"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

const (
	// MaxItems bounds the containers and volumes of an object together, and each
	// of its other lists. A pod with more does not fit in etcd's default 1.5 MiB.
	MaxItems = 20_000
	// maxLabelBytes is above the API server's limit on a whole object.
	maxLabelBytes = 3 << 20
	// A list item takes at least two bytes, so a smaller body needs no count.
	countAbove = 2 * MaxItems
)

// ErrTooMany is returned for a request past MaxItems.
var ErrTooMany = errors.New("the request is too large")

// The types below mirror the lists of Review and ImageReview with items of size
// zero. Decoding into them counts at no cost in memory, whereas 16 MiB of "{},"
// would decode to hundreds of megabytes.
type (
	items []skipped
	// skipped takes any value.
	skipped struct{}
	// byteCount takes any value, and notes its length.
	byteCount int

	podCounts struct {
		InitContainers      items `json:"initContainers"`
		Containers          items `json:"containers"`
		EphemeralContainers items `json:"ephemeralContainers"`
		Volumes             items `json:"volumes"`
		ImagePullSecrets    items `json:"imagePullSecrets"`
	}
	templateCounts struct {
		Spec podCounts `json:"spec"`
	}
	objectCounts struct {
		Metadata struct {
			Labels          byteCount `json:"labels"`
			OwnerReferences items     `json:"ownerReferences"`
		} `json:"metadata"`
		Template templateCounts `json:"template"`
		Spec     struct {
			podCounts
			Template    templateCounts `json:"template"`
			JobTemplate struct {
				Spec struct {
					Template templateCounts `json:"template"`
				} `json:"spec"`
			} `json:"jobTemplate"`
		} `json:"spec"`
	}
)

func (*skipped) UnmarshalJSONFrom(d *jsontext.Decoder) error { return d.SkipValue() }

func (n *byteCount) UnmarshalJSON(value []byte) error {
	*n = byteCount(len(value))
	return nil
}

func (p *podCounts) most() int {
	return max(len(p.InitContainers)+len(p.Containers)+len(p.EphemeralContainers)+len(p.Volumes), len(p.ImagePullSecrets))
}

func (o *objectCounts) most() int {
	return max(len(o.Metadata.OwnerReferences), o.Template.Spec.most(), o.Spec.most(),
		o.Spec.Template.Spec.most(), o.Spec.JobTemplate.Spec.Template.Spec.most())
}

// checkCounts leaves errors of syntax and type to the real decoding, which
// stops at the same place.
func checkCounts(body []byte) error {
	if len(body) < countAbove {
		return nil
	}
	var counts struct {
		Spec    podCounts `json:"spec"`
		Request struct {
			UserInfo struct {
				Groups items `json:"groups"`
			} `json:"userInfo"`
			Object    objectCounts `json:"object"`
			OldObject objectCounts `json:"oldObject"`
		} `json:"request"`
	}
	_ = json.Unmarshal(body, &counts)
	r := &counts.Request
	if max(counts.Spec.most(), len(r.UserInfo.Groups), r.Object.most(), r.OldObject.most()) > MaxItems {
		return fmt.Errorf("%w: it has more than %d containers and volumes, or items in one list", ErrTooMany, MaxItems)
	}
	if max(r.Object.Metadata.Labels, r.OldObject.Metadata.Labels) > maxLabelBytes {
		return fmt.Errorf("%w: it has more than %d MiB of labels", ErrTooMany, maxLabelBytes>>20)
	}
	return nil
}
