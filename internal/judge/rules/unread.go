package rules

import (
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
)

// unreadSets stands in for the rule sets until they have been read, since they may ban any digest.
var unreadSets = judge.Rule{
	Key: "ruleSets", Reason: image.Unavailable, NeedsProof: true, OutranksSkip: true,
	IsOn: func(rules *policy.Rules) bool { return rules.Policy.UnreadSets != "" },
	Peek: func(c judge.Case) (judge.Check, bool) {
		return judge.Check{Problem: image.Problemf(image.Unavailable, "this pinner has not read the rule sets, which may ban the image: %s", c.Rules.Policy.UnreadSets)}, true
	},
}
