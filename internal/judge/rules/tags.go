package rules

import (
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
)

var forbiddenTags = judge.Rule{
	Key: "forbiddenTags", Reason: image.ForbiddenTag, IsOn: always, IsOnReference: true,
	Peek: func(c judge.Case) (judge.Check, bool) {
		check := judge.Check{Problem: c.Rules.CheckTag(c.Ref)}
		if check.Problem != nil {
			check.Set = c.Rules.Policy.SetThatForbids(c.Ref.Tag())
		}
		return check, true
	},
}
