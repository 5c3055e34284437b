package backstop

import (
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// maxMapBytes keeps a map under CEL's limit of 100,000 characters an expression.
const maxMapBytes = 90_000

// deniedMaps are variables that map "@" and a denied digest to the policy's reason.
// A long list takes several. They are constants, so their size adds no cost.
func deniedMaps(p *policy.Policy) []admissionv1.Variable {
	var maps []admissionv1.Variable
	var entries []string
	size := 0
	flush := func() {
		name := fmt.Sprint("denied", len(maps))
		maps = append(maps, admissionv1.Variable{Name: name, Expression: "{" + strings.Join(entries, ",") + "}"})
		entries = nil
		size = 0
	}
	seen := map[policy.Digest]bool{}
	for _, denied := range p.DeniedDigests {
		if seen[denied.Digest] { // CEL refuses a repeated key
			continue
		}
		seen[denied.Digest] = true
		entry := fmt.Sprintf("'@%s':%s", denied.Digest, strconv.Quote(because(denied.Reason)))
		if size+len(entry) > maxMapBytes {
			flush()
		}
		entries = append(entries, entry)
		size += len(entry) + len(",")
	}
	if entries != nil {
		flush()
	}
	return maps
}

// because is a reason as one bounded line, since the API server drops a message
// that is long or has a line break.
func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + image.Quote(reason) + ")"
}
