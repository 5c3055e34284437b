package htmlpage

import (
	"net/url"
	"strings"

	"pinner.dev/pinner/internal/audit"
)

// mostUnfolded is the number of images above which every namespace starts folded. A
// browser lays out nothing that is folded, so a large page opens at once.
const mostUnfolded = 200

func namespaceID(namespace string) string { return "ns-" + url.PathEscape(namespace) }

func (p *page) inventory() *node {
	s := section("inventory", "Inventory")
	if len(p.Images) == 0 {
		return s.add(say("p.none", "No images."))
	}
	s.add(say("p.lead", "Every image, by namespace. For a pod that is not pinned, the digest is what its node reports. "+
		"A row with 0 pods is a template, and does not count in the summary."))
	headings := []string{"Workload", "Image and digest", "Pods"}
	for _, q := range questions {
		headings = append(headings, q.title)
	}
	for _, g := range p.namespaces {
		var rows []*node
		for _, img := range g.images {
			rows = append(rows, inventoryRow(img))
		}
		// A browser unfolds what a link points into, so the id is on the table.
		namespace := el("details.namespace", namespaceSummary(g), table("inventory", headings, rows).set("id", namespaceID(g.name)))
		if len(p.Images) <= mostUnfolded {
			namespace.set("open", "")
		}
		s.add(namespace)
	}
	return s
}

func namespaceSummary(g *group) *node {
	figures := []string{count(g.containers, "container")}
	for i, q := range questions {
		if g.containers > 0 {
			figures = append(figures, g.answers[i].share()+" "+strings.ToLower(q.title))
		}
	}
	return el("summary", say("b", g.name), say("span", strings.Join(figures, " · ")))
}

func inventoryRow(img *audit.AuditedImage) *node {
	row := el("tr",
		el("td", say("b", img.Name), say("small", img.Kind+", container "+img.Container)),
		el("td", say("code", img.Image), say("code.digest", string(img.Digest)), exemption(img)),
		say("td", number(img.Pods)),
	)
	for _, q := range questions {
		mark := q.mark(img)
		row.add(el("td", say("span.mark."+states[mark.State].class, states[mark.State].word), say("small", mark.Note)))
	}
	return row
}

func exemption(img *audit.AuditedImage) *node {
	switch {
	case img.BreakGlass != "":
		return say("small", "under break-glass")
	case img.Exception != "":
		return say("small", "under the exception "+img.Exception)
	}
	return nil
}
