package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pinner.dev/pinner/internal/image"
)

// Effect is what an exception does.
type Effect string

// The effects. Under CheckOnly and Skip, an image is left byte for byte.
const (
	// CheckOnly judges the image but does not ask for a digest.
	CheckOnly Effect = "CheckOnly"
	// Skip passes the image unjudged.
	Skip Effect = "Skip"
	// Waive lifts some rules. The image is still rewritten, pinned and judged by the rest.
	Waive Effect = "Waive"
)

// UnmarshalText accepts any letter case.
func (e *Effect) UnmarshalText(text []byte) error { return OneOf(e, text, CheckOnly, Skip, Waive) }

// Exception relaxes the rules for some images, some namespaces or both.
type Exception struct {
	Name       string         `json:"name"`
	Namespaces Namespaces     `json:"namespaces,omitzero"`
	Images     image.Patterns `json:"images,omitzero"`
	// Digests and Waive go only with the effect Waive.
	Digests []Digest   `json:"digests,omitzero"`
	Effect  Effect     `json:"effect"`
	Waive   []Waivable `json:"waive,omitzero"`
	Expires Expiry     `json:"expires,omitzero"`
}

func (e *Exception) check() error {
	switch {
	case e.Name == "":
		return errors.New("name is missing; records cite it")
	case e.Effect == "":
		return fmt.Errorf("effect is missing; write %s, %s or %s", Waive, CheckOnly, Skip)
	case e.Namespaces != nil && len(e.Namespaces) == 0, e.Images != nil && len(e.Images) == 0, e.Digests != nil && len(e.Digests) == 0:
		return errors.New("an empty list could mean all or none; leave the key out for all")
	case e.Effect == Waive:
		return e.checkWaiver()
	case e.Waive != nil || e.Digests != nil:
		return fmt.Errorf("waive and digests go only with the effect %s, not %s", Waive, e.Effect)
	case e.Namespaces == nil && e.Images == nil:
		return errors.New("give namespaces, images or both")
	}
	return nil
}

// Expired reports whether the exception has ended by now.
func (e *Exception) Expired(now time.Time) bool {
	return e.Expires.text != "" && !now.Before(e.Expires.end)
}

func (e *Exception) holdsIn(namespace string, now time.Time) bool {
	return (e.Namespaces == nil || e.Namespaces.Match(namespace)) && !e.Expired(now)
}

// Covers reports whether the exception is in force for an image. The zero Ref stands for no
// image, which only an exception without images and digests covers.
func (e *Exception) Covers(namespace string, ref image.Ref, now time.Time) bool {
	return (e.Images == nil || ref != image.Ref{} && e.Images.Match(ref)) &&
		(e.Digests == nil || slices.Contains(e.Digests, Digest(ref.Digest()))) && e.holdsIn(namespace, now)
}

// Exceptions have distinct names.
type Exceptions []Exception

func (es Exceptions) checkItems() (int, error) {
	seen := make(map[string]bool, len(es))
	for i, e := range es {
		if seen[e.Name] {
			return i, fmt.Errorf("the name %s is used twice", image.Quote(e.Name))
		}
		seen[e.Name] = true
	}
	return 0, nil
}

// find returns the Skip in force, or else the CheckOnly.
func (es Exceptions) find(namespace string, ref image.Ref, now time.Time) *Exception {
	var found *Exception
	for i := range es {
		e := &es[i]
		if e.Effect == Waive || !e.Covers(namespace, ref, now) {
			continue
		}
		if e.Effect == Skip {
			return e
		}
		if found == nil {
			found = e
		}
	}
	return found
}

// Expiry is a date, which holds through that whole day in UTC, or an instant.
type Expiry struct {
	text string
	end  time.Time
}

func (e Expiry) String() string { return e.text }

// MarshalText gives the text as it was written.
func (e Expiry) MarshalText() ([]byte, error) { return []byte(e.text), nil }

// UnmarshalText accepts only ISO forms, since 01/02/2027 has two readings.
func (e *Expiry) UnmarshalText(text []byte) error {
	e.text = string(text)
	if day, err := time.Parse(time.DateOnly, e.text); err == nil {
		e.end = day.AddDate(0, 0, 1)
		return nil
	}
	var err error
	if e.end, err = time.Parse(time.RFC3339, e.text); err != nil {
		return fmt.Errorf("%s is not a date such as 2027-01-31 or a time such as 2027-01-31T18:00:00Z", image.Quote(e.text))
	}
	return nil
}
