package rules

import (
	"cmp"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
)

// deniedDigests holds in every repository. Picking a platform's child is no way round a ban on its index.
var deniedDigests = judge.Rule{
	Key: "deniedDigests", Reason: image.DeniedDigest,
	IsOn: func(rules *policy.Rules) bool { return len(rules.Policy.DeniedDigests) > 0 },
	Peek: func(c judge.Case) (judge.Check, bool) {
		ban := cmp.Or(c.Rules.Policy.Denied(c.Answer.Index), c.Rules.Policy.Denied(c.Answer.Digest))
		if ban == nil {
			return judge.Check{}, true
		}
		var why string
		if ban.Reason != "" {
			why = " (" + image.Quote(ban.Reason) + ")"
		}
		return judge.Check{Problem: image.Problemf(image.DeniedDigest, "the policy denies %s%s; roll out another build", ban.Digest, why)}, true
	},
}
