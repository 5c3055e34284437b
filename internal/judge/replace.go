package judge

import (
	"context"
	"slices"

	"pinner.dev/pinner/internal/image"
)

// judgeReplacements lets a digest take the place of a pin that is gone only if it passes every rule, whatever the
// namespace's actions. If not, the pod is better off with the old one, which its node may still have.
func (c *call) judgeReplacements(ctx context.Context, rulings []Ruling) {
	var mayReplace map[image.Ref]bool // containers that share a tag must agree
	for i := range rulings {
		r := &rulings[i]
		if r.Answer == nil || r.Answer.Replaces == "" {
			continue
		} else if mayReplace == nil {
			mayReplace = map[image.Ref]bool{}
		}
		if _, isJudged := mayReplace[r.Ref]; !isJudged {
			neverPulls := slices.ContainsFunc(rulings, func(other Ruling) bool { return other.Ref == r.Ref && bool(other.Place.NeverPulls) })
			mayReplace[r.Ref] = !neverPulls && c.passesTrial(ctx, *r)
		}
		if !mayReplace[r.Ref] {
			r.Answer.KeepPin()
		}
	}
}

// passesTrial judges a copy of a ruling.
func (c *call) passesTrial(ctx context.Context, r Ruling) bool {
	ctx, cancel := c.Subject.WithHalfOfItsTime(ctx)
	defer cancel()
	if r.Answer = new(*r.Answer); r.Answer.Held != nil {
		c.judgeHold(&r)
	}
	trial := []Ruling{r}
	c.judgeDigests(ctx, trial)
	return trial[0].Refusal() == nil && trial[0].Doubt == nil
}
