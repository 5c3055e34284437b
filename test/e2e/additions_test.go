//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	// addedFields may be new in an image, a result or a finding.
	addedFields = []string{"findings", "waivers", "rule", "advisory", "action"}
	// findingText matches the words of a finding, and captures its place and image.
	findingText = regexp.MustCompile(`((?:[\w ]+ "[^"]*", )?image "[^"]*"): [A-Z]\w+: `)
)

// diffBeyondAdditions compares two texts, as JSON if they are that. The present one may
// have addedFields, and more findings for an image after the one that the release gives.
func diffBeyondAdditions(released, present string) string {
	var was, is any
	if json.Unmarshal([]byte(released), &was) != nil || json.Unmarshal([]byte(present), &is) != nil {
		was, is = released, present
	}
	return cmp.Diff(was, withoutAdditions(was, is, ""))
}

// withoutAdditions returns present less its additions. Both are the value of key, or items of it.
func withoutAdditions(released, present any, key string) any {
	switch is := present.(type) {
	case map[string]any:
		was, _ := released.(map[string]any)
		mayGrow := slices.Contains([]string{"images", "results", "findings", "failures"}, key) || key == "" && was["image"] != nil
		kept := map[string]any{}
		for name, value := range is {
			if old, isOld := was[name]; isOld || !mayGrow || !slices.Contains(addedFields, name) {
				kept[name] = withoutAdditions(old, value, name)
			}
		}
		return kept
	case []any:
		was, _ := released.([]any)
		if key == "rules" { // SARIF lists every reason
			is = slices.DeleteFunc(slices.Clone(is), func(rule any) bool {
				return !slices.ContainsFunc(was, func(old any) bool { return cmp.Equal(old, rule) })
			})
		}
		return withoutFurtherFindings(was, is, key)
	case string:
		was, _ := released.(string)
		for _, separator := range []string{"\n", ". "} {
			if strings.Contains(is, separator) {
				return strings.Join(withoutFurtherFindings(strings.Split(was, separator), strings.Split(is, separator), key), separator)
			}
		}
	}
	return present
}

// withoutFurtherFindings drops each item that is not the release's next, and is about the same image as the one before.
func withoutFurtherFindings[T any](released, present []T, key string) []T {
	kept := []T{}
	for i, item := range present {
		isNext := false
		if len(kept) < len(released) {
			item, _ = withoutAdditions(released[len(kept)], item, key).(T)
			isNext = cmp.Equal(released[len(kept)], item)
		}
		if isNext || i == 0 || subjectOf(item) == "" || subjectOf(item) != subjectOf(present[i-1]) {
			kept = append(kept, item)
		}
	}
	return kept
}

// subjectOf is the place and image of a finding, as text or as an object with a message. Anything else has none.
func subjectOf(item any) string {
	if object, isObject := item.(map[string]any); isObject {
		item = object["message"]
	}
	if found := findingText.FindStringSubmatch(fmt.Sprint(item)); found != nil {
		return strings.TrimSpace(found[1])
	}
	return ""
}

func TestTheComparisonToleratesOnlyAdditions(t *testing.T) {
	const (
		first   = `container "a", image "x": RegistryNotAllowed: add it`
		further = `container "a", image "x": ForbiddenTag: change it`
		other   = `container "b", image "x": ForbiddenTag: change it`
	)
	findings := func(messages ...string) string {
		for i, message := range messages {
			messages[i] = fmt.Sprintf(`{"message":%q}`, message)
		}
		return `{"findings":[` + strings.Join(messages, ",") + `]}`
	}
	for name, c := range map[string]struct {
		released, present string
		isTolerated       bool
	}{
		"a further sentence":   {first + ". " + other, first + ". " + further + ". " + other, true},
		"a further line":       {first + "\n", first + "\n" + further + "\n", true},
		"a further object":     {findings(first, other), findings(first, further, other), true},
		"added fields":         {`{"images":[{"image":"x"}]}`, `{"images":[{"image":"x","findings":[],"waivers":[]}]}`, true},
		"another first":        {first, further + ". " + first, false},
		"another container":    {findings(first), findings(first, other), false},
		"a lost finding":       {first + ". " + other, first + ". " + further, false},
		"an unknown field":     {`{"images":[{}]}`, `{"images":[{"size":1}]}`, false},
		"a field out of place": {`{"response":{}}`, `{"response":{"findings":"x"}}`, false},
		"another action":       {`{"findings":[{"action":"Deny"}]}`, `{"findings":[{"action":"Warn"}]}`, false},
	} {
		if diff := diffBeyondAdditions(c.released, c.present); (diff == "") != c.isTolerated {
			t.Errorf("%s: the difference is %q", name, diff)
		}
	}
}
