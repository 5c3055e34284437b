package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/image"
)

// Action is one consequence of a violation.
type Action string

// The actions.
const (
	Deny  Action = "Deny"
	Warn  Action = "Warn"
	Audit Action = "Audit"
)

// UnmarshalText accepts any letter case.
func (a *Action) UnmarshalText(text []byte) error { return OneOf(a, text, Deny, Warn, Audit) }

// FailureMode is what a pod gets when a lookup fails.
type FailureMode string

// The failure modes.
const (
	FailDeny  FailureMode = "Deny"
	FailAllow FailureMode = "Allow"
)

// UnmarshalText accepts any letter case.
func (m *FailureMode) UnmarshalText(text []byte) error { return OneOf(m, text, FailDeny, FailAllow) }

// PinnedForm is how /mutate writes an image. Unset means TagAndDigest.
type PinnedForm string

// The forms.
const (
	TagAndDigest PinnedForm = "TagAndDigest"
	DigestOnly   PinnedForm = "Digest"
)

// UnmarshalText accepts any letter case.
func (f *PinnedForm) UnmarshalText(text []byte) error {
	return OneOf(f, text, TagAndDigest, DigestOnly)
}

// Cloud names a provider of workload identity.
type Cloud string

// The clouds.
const (
	AWS   Cloud = "aws"
	GCP   Cloud = "gcp"
	Azure Cloud = "azure"
)

// UnmarshalText accepts any letter case.
func (c *Cloud) UnmarshalText(text []byte) error { return OneOf(c, text, AWS, GCP, Azure) }

// OneOf reads one of some words, in any letter case.
func OneOf[T ~string](into *T, text []byte, choices ...T) error {
	for _, choice := range choices {
		if strings.EqualFold(string(choice), string(text)) {
			*into = choice
			return nil
		}
	}
	return fmt.Errorf("%s is not one of %v", image.Quote(string(text)), choices)
}

// Duration is written with a unit: 30s, 5m, 1h.
type Duration time.Duration

// MarshalText gives Go's spelling.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

var leadingDays = regexp.MustCompile(`^\d{1,5}d`)

// UnmarshalText takes whole days too. It refuses negative values and bare numbers other than 0.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(leadingDays.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), func(days string) string {
		n, _ := strconv.Atoi(strings.TrimSuffix(days, "d"))
		return fmt.Sprint(24*n, "h")
	}))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%s is not a duration such as 30s, 5m or 1h", image.Quote(string(text)))
	}
	*d = Duration(parsed)
	return nil
}

// LabelKey is the key of a Kubernetes label.
type LabelKey string

// UnmarshalText refuses a key that no pod could carry.
func (k *LabelKey) UnmarshalText(text []byte) error {
	if len(validation.IsQualifiedName(string(text))) > 0 {
		return fmt.Errorf("%s is not a label key such as team or app.kubernetes.io/name", image.Quote(string(text)))
	}
	*k = LabelKey(text)
	return nil
}

var globSyntax = regexp.MustCompile(`^([\w.*?-]|\[\^?(\w-\w|[\w.])+\])+$`)

// Glob matches a tag or a namespace, with "*", "?" and "[0-9]".
type Glob string

// UnmarshalText refuses characters that no tag or namespace has.
func (g *Glob) UnmarshalText(text []byte) error {
	*g = Glob(text)
	if _, err := regexp.Compile(g.Regexp()); err != nil || !globSyntax.Match(text) {
		return fmt.Errorf(`%s is not a glob: use letters, digits, ".", "_", "-", "*", "?" and "[0-9]"`, image.Quote(string(text)))
	}
	return nil
}

// Match reports whether g covers all of s.
func (g Glob) Match(s string) bool {
	ok, _ := path.Match(string(g), s) // UnmarshalText has checked the syntax
	return ok
}

// Regexp is the unanchored RE2 form of g.
func (g Glob) Regexp() string {
	return strings.NewReplacer(".", `\.`, "*", ".*", "?", ".").Replace(string(g))
}

// Globs covers what any of its members covers.
type Globs []Glob

// Match reports whether any glob covers s.
func (gs Globs) Match(s string) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool { return g.Match(s) })
}

// ParseNamespace reads the name of a namespace as people type it.
func ParseNamespace(typed string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%s is not the name of a namespace", image.Quote(typed))
	}
	return name, nil
}

// Namespaces is a list of globs for namespace names.
type Namespaces Globs

// Match reports whether any glob covers namespace. None covers the empty
// namespace, which stands for a request that has none.
func (ns Namespaces) Match(namespace string) bool {
	return namespace != "" && Globs(ns).Match(namespace)
}

// checkItems also lowers the case of the globs.
func (ns Namespaces) checkItems() (int, error) {
	for i, g := range ns {
		if strings.ContainsAny(string(g), "._") {
			return i, errors.New(`a namespace has no "." or "_"; these are globs, such as dev-*, not regular expressions`)
		}
		if err := ns[i].UnmarshalText([]byte(strings.ToLower(string(g)))); err != nil {
			return i, err
		}
	}
	return 0, nil
}
