package htmlpage

import (
	"fmt"
	"strings"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/verdict"
)

// chartRows is how many namespaces or registries show before a click.
const chartRows = 8

func (p *page) summary() *node {
	cards := el("div.cards")
	for i, q := range questions {
		cards.add(card(q.title, q.meaning, p.total.answers[i]))
	}
	return el("section",
		el("p.answer", p.answer()...), p.caveat(), cards, p.findingCounts(),
		breakdown("By namespace", "Namespace", p.namespaces, func(g *group) *node { return link(namespaceID(g.name), text(g.name)) }),
		breakdown("By registry", "Registry", p.registries, func(g *group) *node { return text(g.name) }),
	).set("id", "summary")
}

func (p *page) answer() []*node {
	findings := fmt.Sprintf("Findings in %s of %s.", number(len(p.Workloads)), count(p.Summary.Workloads, "workload"))
	if len(p.Workloads) == 0 {
		findings = "No findings in " + count(p.Summary.Workloads, "workload") + "."
	}
	if p.total.containers == 0 {
		return []*node{text("There are no pods in this scope. " + findings)}
	}
	share := func(i int) *node { return say("b", p.total.answers[i].share()+" "+strings.ToLower(questions[i].title)) }
	return []*node{
		text(fmt.Sprintf("%s in %s: ", count(p.total.containers, "container"), count(p.Summary.Pods, "pod"))),
		share(0), text(", "), share(1), text(", "), share(2), text(". " + findings),
	}
}

// caveat keeps a reader from taking a partial scan for a whole one.
func (p *page) caveat() *node {
	var limits []string
	if len(p.Unchecked) > 0 {
		limits = append(limits, count(len(p.Unchecked), "check")+" could not be made")
	}
	if p.Scope.Offline {
		limits = append(limits, "no registry was asked")
	}
	if len(p.Scope.Only) > 0 {
		limits = append(limits, "only some kinds of finding were looked for")
	}
	if p.Policy == nil {
		limits = append(limits, "no policy was given")
	}
	if len(limits) == 0 {
		return nil
	}
	return el("p.caveat", text("This scan is incomplete: "+strings.Join(limits, "; ")+". "), link("unchecked", text("See what was not checked.")))
}

func card(title, meaning string, t tally) *node {
	legend := el("ul.legend")
	for state, n := range t {
		if n > 0 || audit.State(state) == audit.Yes || audit.State(state) == audit.No {
			legend.add(el("li", say("span.mark."+states[state].class, states[state].word), say("b", number(n))))
		}
	}
	return el("div.card", say("h2", title), el("div.figure", ring(title, t), legend), say("p", meaning))
}

func (p *page) findingCounts() *node {
	list := el("ul.counts")
	for _, kind := range verdict.Kinds() {
		n := p.Summary.Count(kind)
		label := say("span", string(kind))
		switch {
		case n > 0:
			list.add(el("li."+gravity(kind), link(string(kind), say("b", number(n)), label)))
		case p.Scope.LooksFor(kind):
			list.add(el("li", say("b", "0"), label))
		default:
			list.add(el("li", say("b", "–"), say("span", string(kind)+": not checked")))
		}
	}
	return el("div.block", say("h3", "Workloads with findings"), list)
}

func breakdown(title, column string, groups []*group, label func(*group) *node) *node {
	var rows []*node
	for _, g := range worstFirst(groups) {
		row := el("tr", el("th", label(g)).set("scope", "row"), say("td", number(g.containers)))
		for i, q := range questions {
			row.add(el("td", el("div.share", bar(q.title, g.answers[i]), say("span", g.answers[i].share()))))
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return nil
	}
	headings := []string{column, "Containers"}
	for _, q := range questions {
		headings = append(headings, q.title)
	}
	return el("div.block", el("h3", text(title), say("small", "most failing containers first")), foldedTable("breakdown", headings, rows, chartRows))
}
