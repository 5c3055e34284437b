package rules

import (
	"cmp"
	"context"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// deniedDigests holds in every repository, and for an index that lists a denied digest.
var deniedDigests = judge.Rule{
	Key: "deniedDigests", Reason: image.DeniedDigest, OutranksSkip: true,
	IsOn: func(rules *policy.Rules) bool { return rules.Policy.HasBans() },
	Peek: func(c judge.Case) (judge.Check, bool) {
		// Picking a platform's child is no way round a ban on its index.
		if ban := cmp.Or(c.Rules.Policy.Denied(c.Answer.Index), c.Rules.Policy.Denied(c.Answer.Digest)); ban != nil {
			return banned(ban, ""), true
		}
		switch children := c.KnownChildren(c.Ref.Pin(c.Answer.Digest)); {
		case c.IsSkipped:
			return judge.Check{}, true
		case children != "", c.Answer.MediaType.IsImage():
			return checkChildren(c, children), true
		case c.Offline:
			return judge.Check{Unchecked: "an index is not searched for denied digests offline"}, true
		}
		return judge.Check{}, false
	},
	Ask: func(ctx context.Context, c judge.Case) judge.Check {
		// A pin, a lock and a revision's typed digest need no registry, and must not come to depend on one.
		mustRun := c.Answer.Source == verdict.FromPin || c.IsLocked(c.Ref, c.Answer) || c.Answer.Source == verdict.Given && c.HasRevision()
		if mustRun {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, indexPatience)
			defer cancel()
		}
		children, problem := c.ReadChildren(ctx, c.Ref.Pin(c.Answer.Digest))
		switch {
		case problem == nil:
			return checkChildren(c, children)
		case problem.Reason.IsLookupFailure() && !mustRun:
			return judge.Check{Problem: image.Problemf(problem.Reason, "its index must be searched for denied digests, and %s", problem.Detail)}
		}
		// A node may have the image, or a login, where pinner has none.
		return judge.Check{Doubt: image.Problemf(problem.Reason, "its index could not be searched for denied digests: %s", problem.Detail)}
	},
}

// indexPatience is how long a pod that will be admitted anyway waits for its index.
const indexPatience = 3 * time.Second

func checkChildren(c judge.Case, children image.Children) judge.Check {
	for child := range children.All() {
		if ban := c.Rules.Policy.Denied(child); ban != nil {
			return banned(ban, ", which is a part of "+c.Answer.Digest.String())
		}
	}
	return judge.Check{}
}

func banned(ban *policy.DeniedDigest, where string) judge.Check {
	var why string
	if ban.Reason != "" {
		why = " (" + image.Quote(ban.Reason) + ")"
	}
	return judge.Check{Set: ban.Set(), Problem: image.Problemf(image.DeniedDigest, "the policy denies %s%s%s; roll out another build", ban.Digest, why, where)}
}
