package report

import (
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/trust"
)

// Survey says what is attached to an image, in the comments of a piece of policy that would accept it.
func Survey(pinned image.Ref, attached []trust.Attached) string {
	if len(attached) == 0 {
		return fmt.Sprintf("# Nothing is attached to %s.\n", pinned)
	}
	var entries, signedBy, attestations []string
	text := fmt.Sprintf("# Attached to %s:\n", pinned)
	for _, one := range attached {
		if !slices.Contains(entries, one.Signer) {
			entries = append(entries, one.Signer)
		}
		name, what := fmt.Sprint("publisher-", slices.Index(entries, one.Signer)+1), "a signature"
		if one.Type != policy.Signature {
			what = "an attestation of type " + image.Quote(string(one.Type))
			attestations = append(attestations, fmt.Sprintf("      - {type: %s, signedBy: [%s]}\n", image.Quote(string(one.Type)), name))
		} else {
			signedBy = append(signedBy, name)
		}
		text += fmt.Sprintf("#   %s by %s\n", what, one.By)
	}
	text += "# NOT YET TRUSTED: anybody who can push there can attach these. Ask the publisher who signs, and keep only that.\nsigners:\n"
	for i, entry := range entries {
		text += fmt.Sprintf("  publisher-%d: %s\n", i+1, output.Printable(entry))
	}
	text += fmt.Sprintf("verify:\n  - images: [%q]\n", pinned.Name())
	if signedBy != nil {
		text += fmt.Sprintf("    signedBy: [%s]\n", strings.Join(slices.Compact(signedBy), ", "))
	}
	if attestations != nil {
		text += "    attestations:\n" + strings.Join(slices.Compact(attestations), "")
	}
	return text
}
