package workload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/goccy/go-json/jsontext"
)

const (
	// MaxItems bounds the containers and volumes of an object together, and each
	// of its other lists. It is far above what a node can run.
	MaxItems = 20_000
	// maxLabelBytes is above the API server's limit on a whole object.
	maxLabelBytes = 3 << 20
	// A list item takes at least two bytes, so a smaller body needs no count.
	countAbove = 2 * MaxItems
)

// ErrTooMany is returned for a request past MaxItems.
var ErrTooMany = errors.New("the request is too large")

// A shape names the members of a JSON object that decode to lists or maps, so
// that they can be measured first: 16 MiB of "{}," would decode to hundreds of
// megabytes. A value of an unexpected type is skipped, and so cannot end the
// count before a list that decoding would reach.
type shape map[string]measure

// A measure consumes one value. It may add to the count that the members of the
// enclosing object share.
type measure func(d *jsontext.Decoder, shared *int) error

var (
	podShape = shape{
		"initContainers": sharedList, "containers": sharedList, "ephemeralContainers": sharedList, "volumes": sharedList,
		"imagePullSecrets": list,
	}
	templateShape = shape{"spec": podShape.measure}
	objectShape   = shape{
		"metadata": shape{"labels": labels, "ownerReferences": list}.measure,
		"template": templateShape.measure,
		"spec": podShape.with(shape{
			"template":    templateShape.measure,
			"jobTemplate": shape{"spec": shape{"template": templateShape.measure}.measure}.measure,
		}).measure,
	}
	reviewShape = shape{"request": shape{
		"userInfo":  shape{"groups": list}.measure,
		"object":    objectShape.measure,
		"oldObject": objectShape.measure,
	}.measure}
	// A ControllerRevision has a part of its owner as its data.
	storedShape = objectShape.with(shape{"data": objectShape.measure})

	imageReviewShape = shape{"spec": shape{"containers": list}.measure}
)

func (s shape) with(more shape) shape {
	both := maps.Clone(s)
	maps.Copy(both, more)
	return both
}

// check returns ErrTooMany, or the error of syntax that kept it from counting
// to the end. After either, the body must not be decoded.
func (s shape) check(body []byte) error {
	if len(body) < countAbove {
		return nil
	}
	if err := s.measure(jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true)), nil); !errors.Is(err, io.EOF) {
		return err
	}
	return io.ErrUnexpectedEOF
}

func (s shape) measure(d *jsontext.Decoder, _ *int) error {
	shared := 0
	var seen []string
	return each(d, '{', '}', func() error {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		switch {
		case s[key] == nil:
			return d.SkipValue()
		case slices.Contains(seen, key): // decoding would merge what was counted apart
			return fmt.Errorf("the key %q is repeated", key)
		}
		seen = append(seen, key)
		return s[key](d, &shared)
	})
}

func list(d *jsontext.Decoder, _ *int) error { return sharedList(d, new(int)) }

func sharedList(d *jsontext.Decoder, count *int) error {
	return each(d, '[', ']', func() error {
		if err := d.SkipValue(); err != nil {
			return err
		}
		if *count++; *count > MaxItems {
			return fmt.Errorf("%w: it has more than %d containers and volumes, or items in one list", ErrTooMany, MaxItems)
		}
		return nil
	})
}

func labels(d *jsontext.Decoder, _ *int) error {
	start := d.InputOffset()
	return each(d, '{', '}', func() error {
		if err := d.SkipValue(); err != nil { // keys and values in turn
			return err
		}
		if d.InputOffset()-start > maxLabelBytes {
			return fmt.Errorf("%w: it has more than %d MiB of labels", ErrTooMany, maxLabelBytes>>20)
		}
		return nil
	})
}

// each calls consume until the object or array ends, and skips any other value.
func each(d *jsontext.Decoder, begin, end jsontext.Kind, consume func() error) error {
	if d.PeekKind() != begin {
		return d.SkipValue()
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != end {
		err = consume()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}
