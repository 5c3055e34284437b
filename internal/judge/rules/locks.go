package rules

import (
	"cmp"
	"context"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
)

// requireLock passes a digest if a lock lists it, or once did for the pod's revision. It refuses
// nothing from memory, as a new lock may not have arrived.
var requireLock = judge.Rule{
	Key: "requireLock", Reason: image.NotLocked, NeedsProof: true,
	IsOn: func(rules *policy.Rules) bool { return rules.RequireLock },
	Peek: func(c judge.Case) (judge.Check, bool) {
		if c.Locks == nil {
			return judge.Check{Unchecked: "requireLock is applied only with --lock"}, true
		}
		return judge.Check{}, c.IsLocked(c.Ref, c.Answer)
	},
	Ask: func(ctx context.Context, c judge.Case) judge.Check {
		pinned := c.Ref.Pin(c.Answer.Digest)
		held, err := c.ReadLocks(ctx)
		switch pins, areAll := c.Pins(); {
		case pins.WereLocked(pinned) || held.Covering(pinned) != nil || c.WasLocked(ctx, pinned):
			return judge.Check{}
		case err != nil && held.Missing == "" || !areAll:
			return judge.Check{Problem: image.Problemf(image.Unavailable, "a lock is required, and the namespace's locks and pins are not known: %s",
				cmp.Or(held.Doubt, "the API server has not answered; try again"))}
		}
		return judge.Check{Problem: held.Refusal(pinned)}
	},
}
