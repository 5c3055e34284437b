package policy

import (
	"errors"
	"fmt"
	"time"

	"pinner.dev/pinner/internal/image"
)

// Effect is what an exception does.
type Effect string

// The effects. Under both, an image is left byte for byte.
const (
	// CheckOnly judges the image but does not ask for a digest.
	CheckOnly Effect = "CheckOnly"
	// Skip passes the image unjudged.
	Skip Effect = "Skip"
)

// UnmarshalText accepts any letter case.
func (e *Effect) UnmarshalText(text []byte) error { return oneOf(e, text, CheckOnly, Skip) }

// Exception relaxes the rules for some images, some namespaces or both.
type Exception struct {
	Name       string         `json:"name"`
	Namespaces Namespaces     `json:"namespaces,omitzero"`
	Images     image.Patterns `json:"images,omitzero"`
	Effect     Effect         `json:"effect"`
	Expires    Expiry         `json:"expires,omitzero"`
}

func (e *Exception) check() error {
	switch {
	case e.Name == "":
		return errors.New("name is missing; records cite it")
	case e.Effect == "":
		return fmt.Errorf("effect is missing; write %s or %s", CheckOnly, Skip)
	case e.Namespaces != nil && len(e.Namespaces) == 0, e.Images != nil && len(e.Images) == 0:
		return errors.New("an empty list could mean all or none; leave the key out for all")
	case e.Namespaces == nil && e.Images == nil:
		return errors.New("give namespaces, images or both")
	}
	return nil
}

// Expired reports whether the exception has ended by now.
func (e *Exception) Expired(now time.Time) bool {
	return e.Expires.text != "" && !now.Before(e.Expires.end)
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

// find returns the exception in force, preferring a Skip. ref is nil for an
// image that does not parse, which only an exception without images covers.
func (es Exceptions) find(namespace string, ref *image.Ref, now time.Time) *Exception {
	var found *Exception
	for i := range es {
		e := &es[i]
		if e.Namespaces != nil && !e.Namespaces.Match(namespace) ||
			e.Images != nil && (ref == nil || !e.Images.Match(*ref)) ||
			e.Expired(now) {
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
