package rules

import (
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
)

var forbiddenTags = judge.Rule{
	Key: "forbiddenTags", Reason: image.ForbiddenTag, IsOn: always, IsOnReference: true,
	Peek: func(c judge.Case) (judge.Check, bool) { return judge.Check{Problem: c.Rules.CheckTag(c.Ref)}, true },
}
