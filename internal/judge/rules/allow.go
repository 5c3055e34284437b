package rules

import (
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
)

var allowList = judge.Rule{
	Key: "registries.allow", Reason: image.RegistryNotAllowed, IsOn: always, IsOnReference: true,
	Peek: func(c judge.Case) (judge.Check, bool) {
		return judge.Check{Problem: c.Rules.CheckRegistry(c.Ref)}, true
	},
}
