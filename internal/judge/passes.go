package judge

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
)

// passes are those of one second. A revision's pods come in bursts, and each would get the same answer from every
// rule on digests. Only a pass with nothing to say is kept. A ban brings a new policy, which no pass holds for.
type passes struct {
	second int64
	// slots has one place for each pin, which the next pin to hash there takes over.
	slots [256]atomic.Pointer[pass]
}

type pass struct {
	question
	rules   *policy.Rules
	signers []policy.SignerName
}

// question is one image of a revision's pod. It has no pin for an image whose pass is not to be shared.
type question struct {
	pin       *pin.Pin
	ref       image.Ref
	freshness resolve.Freshness
}

var passSeed = maphash.MakeSeed()

func (c *call) questionOf(r *Ruling) question {
	if c.Form != FinalPod || c.AsNew || c.OnlyReason != "" || c.Subject.Offline || c.Subject.DryRun || r.isSkipped || r.isRefused {
		return question{}
	}
	pins, _ := c.Subject.Pins()
	return question{pins.Holding(r.Ref), r.Ref, c.Subject.Freshness}
}

func (c *call) slotOf(q question) *atomic.Pointer[pass] {
	present := c.passes.Load()
	if present == nil || present.second != c.now.Unix() {
		present = &passes{second: c.now.Unix()}
		c.passes.Store(present)
	}
	return &present.slots[maphash.Comparable(passSeed, q.pin)%uint64(len(present.slots))]
}

// judgeDigestOnce is judgeDigest with no waiting, unless another pod of the revision has just passed with the image.
func (c *call) judgeDigestOnce(ctx context.Context, r *Ruling) bool {
	q := c.questionOf(r)
	if q.pin == nil {
		return c.judgeDigest(ctx, r, false)
	}
	slot := c.slotOf(q)
	if known := slot.Load(); known != nil && known.question == q && known.rules.Equal(c.rules()) {
		r.signers = known.signers
		return true
	}
	isJudged := c.judgeDigest(ctx, r, false)
	if isJudged && r.Findings == nil && r.Waivers == nil && r.Unchecked == "" {
		slot.Store(&pass{q, c.rules(), r.signers})
	}
	return isJudged
}
