package htmlpage

import (
	"strings"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// listRows is how many rows of a list show before a click.
const listRows = 12

var meanings = map[verdict.Kind]string{
	verdict.Denied:   "When the policy is enforced, the workload's next pod is refused, or its pods run a digest that the policy refuses.",
	verdict.Missing:  "The registry no longer has the pinned digest, so the workload cannot start on a new node.",
	verdict.Mixed:    "Pods that should be identical run different builds.",
	verdict.OffLock:  "The namespace's lock has another digest for the tag than the one in use.",
	verdict.Moved:    "The tag now names another build than the one in use.",
	verdict.Unpinned: "The pods name their image by tag alone, so a restart can change what runs.",
}

// gravity is the style of a kind.
func gravity(kind verdict.Kind) string {
	if kind.StopsPods() {
		return "grave"
	}
	return "mild"
}

func (p *page) findings() *node {
	s := section("findings", "Findings")
	if len(p.Workloads) == 0 {
		return s.add(say("p.none", "None."))
	}
	rows := map[verdict.Kind][]*node{}
	for _, w := range p.Workloads {
		for _, f := range w.Findings {
			rows[f.Kind] = append(rows[f.Kind], findingRow(w, f))
		}
	}
	for _, kind := range verdict.Kinds() {
		if len(rows[kind]) > 0 {
			s.add(el("div.block",
				el("h3", say("span.badge."+gravity(kind), string(kind)), text(count(p.Summary.Count(kind), "workload"))),
				say("p.lead", meanings[kind]),
				foldedTable("findings", []string{"Workload", "Image", "Pods", "What is wrong", "Next step"}, rows[kind], listRows),
			).set("id", string(kind)))
		}
	}
	return s
}

func findingRow(w audit.Workload, f verdict.Finding) *node {
	problem, step := splitMessage(output.ShortDigests(f.Message))
	if f.Reason != "" {
		problem = strings.TrimPrefix(problem, string(f.Reason)+": ")
	}
	return el("tr",
		workloadCell(w.Workload),
		imageCell(f.Image, f.Container),
		say("td", number(f.Pods)+"/"+number(w.Pods)),
		el("td", say("b.reason", string(f.Reason)), text(problem)),
		el("td.step", text(step)),
	)
}

func imageCell(image, container string) *node {
	name, digest, isPinned := strings.Cut(output.ShortDigests(image), "@")
	code := el("code", text(name))
	if isPinned { // a long reference breaks before its digest
		code.add(el("wbr"), text("@"+digest))
	}
	cell := el("td", code)
	if container != "" {
		cell.add(say("small", "container "+container))
	}
	return cell
}

// splitMessage relies on the form of pinner's messages: the problem, a semicolon, the next step.
func splitMessage(message string) (problem, step string) {
	i := strings.LastIndex(message, "; ")
	if i < 0 {
		return message, ""
	}
	return message[:i], message[i+len("; "):]
}
