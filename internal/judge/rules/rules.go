// Package rules has one file for each rule of the policy, and the list of them.
package rules

import (
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/trust"
)

// All lists the rules in the order of their findings. Cheap ones come first.
func All(verifier *trust.Verifier) []judge.Rule {
	return []judge.Rule{
		allowList,
		forbiddenTags,
		unreadSets,
		deniedDigests,
		requireLock,
		verify(verifier),
		imageRules(verifier.Resolver, verifier.Size, verifier.Now),
	}
}

func always(*policy.Rules) bool { return true }
