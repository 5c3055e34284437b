package htmlpage

import (
	"cmp"
	"fmt"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/policy"
)

func (p *page) revision() *node {
	if p.Policy == nil {
		return text("the default")
	}
	return say("code", string(p.PolicyRevision))
}

func (p *page) policy() *node {
	pol := cmp.Or(p.Policy, audit.DefaultPolicy())
	rules := el("dl.rules",
		fact("Revision", p.revision(), say("small", "A hash of the whole policy. Each of pinner's admission records has the revision that it was judged by.")),
		fact("On a violation", text(listOr(pol.Actions, ""))),
		fact("Allowed registries", say("code", listOr(pol.Registries.Allow, "none"))),
		fact("Forbidden tags", say("code", listOr(pol.ForbiddenTags, "none"))),
		fact("Digest", text(required(pol.RequireDigest))),
		fact("Lock", text(required(pol.RequireLock))),
		fact("Signatures", verifyRules(pol)...),
		fact("Denied digests", text(number(len(pol.DeniedDigests)))),
		fact("Break-glass allowed in", text(listOr(pol.BreakGlass.Namespaces, "no namespace"))),
	)
	if len(pol.Namespaces) > 0 {
		rules.add(fact("Overrides", text("The policy has "+count(len(pol.Namespaces), "rule")+" for particular namespaces, which the scan applied on top of the above.")))
	}
	return section("policy", "Policy", rules)
}

func required(is bool) string {
	if is {
		return "required"
	}
	return "not required"
}

func scopeLine(rule *policy.ScopedRule) *node {
	line := el("div", text(string(rule.Name)+": "), say("code", listOr(rule.Images, "")), text(" in "+listOr(rule.Namespaces, "any namespace")))
	if len(rule.Exclude) > 0 {
		line.add(say("small", "except "+listOr(rule.Exclude, "")))
	}
	if rule.Selector != nil {
		line.add(say("small", "where the namespace's labels fit "+rule.Selector.String()))
	}
	if rule.Actions != nil {
		line.add(say("small", "at most: "+listOr(rule.Actions, "")))
	}
	return line
}

func verifyRules(pol *policy.Policy) []*node {
	if len(pol.Verify) == 0 {
		return []*node{text(required(false))}
	}
	var lines []*node
	for i, rule := range pol.Verify {
		line := scopeLine(pol.Scoped(policy.VerifyKey)[i])
		if len(rule.SignedBy) > 0 {
			line.add(say("small", "signed by one of: "+listOr(rule.SignedBy, "")))
		}
		for _, a := range rule.Attestations {
			line.add(say("small", fmt.Sprintf("with an attestation of type %s by one of: %s", a.Type, listOr(a.SignedBy, listOr(rule.SignedBy, "")))))
		}
		lines = append(lines, line)
	}
	return lines
}
