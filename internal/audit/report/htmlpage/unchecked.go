package htmlpage

import (
	"slices"
	"strings"

	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

func (p *page) unchecked() *node {
	s := section("unchecked", "Not checked")
	var rows []*node
	for _, gap := range p.Unchecked {
		where := workloadCell(gap.Workload)
		if gap.Resource != "" {
			where = el("td", say("b", "all "+gap.Resource))
		}
		rows = append(rows, el("tr", where, imageCell(gap.Image, gap.Container), say("td", output.ShortDigests(gap.Message))))
	}
	if len(rows) == 0 {
		s.add(say("p.none", "No check failed to run."))
	} else {
		s.add(foldedTable("gaps", []string{"Where", "Image", "Why"}, rows, listRows))
	}
	limits := el("ul.plain")
	for _, limit := range p.limits() {
		limits.add(say("li", limit))
	}
	return s.add(el("div.block", say("h3", "Outside this scan"), limits))
}

func (p *page) limits() []string {
	var limits []string
	scope := p.Scope
	switch {
	case slices.Contains(scope.Exempt, scope.Namespace):
		limits = append(limits, "Other namespaces. The webhooks skip "+scope.Namespace+", so nothing in it is reported as denied.")
	case scope.Namespace != "":
		limits = append(limits, "Every namespace but "+scope.Namespace+".")
	case len(scope.Exempt) > 0:
		limits = append(limits, "The namespaces that the webhooks skip: "+strings.Join(scope.Exempt, ", ")+".")
	}
	if p.Scope.Selector != "" {
		limits = append(limits, "Pods and templates without the labels "+p.Scope.Selector+".")
	}
	if p.Scope.Offline {
		limits = append(limits, "Signatures, and every rule that needs a lookup: no registry was asked.")
	}
	if kinds := slices.DeleteFunc(verdict.Kinds(), p.Scope.LooksFor); len(kinds) > 0 {
		limits = append(limits, "These kinds of finding: "+listOr(kinds, "")+".")
	}
	if p.Policy == nil {
		limits = append(limits, "The cluster's own rules: no policy was given, so any registry was allowed and no signature was required.")
	}
	return append(limits,
		"Signatures of images that no verify rule covers. They count as not required, whether or not they are signed.",
		"Finished and terminating pods, ephemeral containers, static pods, and old revisions that have no pods.",
		"Whether the webhooks are running and enforce this policy. The scan shows the state of the cluster at one time.",
	)
}
