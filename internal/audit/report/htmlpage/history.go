package htmlpage

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"pinner.dev/pinner/internal/audit/history"
	"pinner.dev/pinner/internal/record"
)

const minute = "2006-01-02 15:04"

// WriteHistory writes the page of a period, with a timeline.
func WriteHistory(w io.Writer, h *history.History, version string) error {
	period := h.From.Format(minute) + " to " + h.To.Format(minute) + " UTC"
	header := el("header", say("p.kicker", "Container image history"), say("h1", period),
		el("dl.facts", fact("Scope", text(cmp.Or(h.Namespace, "all namespaces"))), fact("Made by", text("pinner "+version))),
		el("nav", link("coverage", text("Coverage")), link("runs", text("What ran"))),
	)
	return render(w, "Image history, "+period, el("body", header, el("main", coverage(h), runs(h))))
}

// timeline draws spans over the whole period.
func timeline(period history.Span, title string, bars ...*node) *node {
	return el("svg.timeline", say("title", title), timeBar(period, period, "track")).add(bars...).set("role", "img")
}

func timeBar(period, s history.Span, class string) *node {
	percent := func(d time.Duration) float64 { return 100 * d.Seconds() / period.To.Sub(period.From).Seconds() }
	width := max(percent(s.To.Sub(s.From)), thinnest/3)
	return el("rect."+class).set("x", fmt.Sprintf("%.2f%%", min(percent(s.From.Sub(period.From)), 100-width))).set("width", fmt.Sprintf("%.2f%%", width)).set("height", "100%")
}

func spanCell(s history.Span, note string) *node {
	return el("td", text(s.From.Format(minute)), say("small", strings.TrimSpace("to "+s.To.Format(minute)+" "+note)))
}

func coverage(h *history.History) *node {
	s, bars := section("coverage", "Coverage"), []*node{timeBar(h.Span, h.Span, "yes")}
	var rows []*node
	for _, gap := range h.Gaps {
		class := "no"
		if gap.Fault == record.NotEnforcing {
			class = "excepted"
		}
		bars = append(bars, timeBar(h.Span, gap.Span, class))
		rows = append(rows, el("tr", spanCell(gap.Span, ""), say("td", gap.Meaning()), el("td", timeline(h.Span, gap.Meaning(), timeBar(h.Span, gap.Span, class)))))
	}
	if rows == nil {
		s.add(say("p.answer", "pinner was watching and in force throughout."), timeline(h.Span, "no gap", bars...))
	} else {
		s.add(say("p.answer", "The period has "+count(len(rows), "gap")+"."), timeline(h.Span, count(len(rows), "gap"), bars...),
			el("div.block", foldedTable("holes", []string{"When", "What it means", "Timeline"}, rows, listRows)))
	}
	if h.Exempt != nil {
		s.add(say("p.caveat", "Never watched: "+strings.Join(h.Exempt, ", ")+"."))
	}
	for _, note := range h.Notes {
		s.add(say("p.caveat", note+"."))
	}
	return s
}

func runs(h *history.History) *node {
	var rows []*node
	for _, r := range h.Runs {
		class := "yes"
		if r.Violations != nil {
			class = "no"
		} else if r.Waivers != nil {
			class = "excepted"
		}
		rows = append(rows, el("tr", workloadCell(r.Workload), el("td", say("code", r.Image), say("code.digest", string(r.Digest))), spanCell(r.Span, "("+string(r.End)+")"),
			el("td", text(cmp.Or(r.Signer, "–")), say("small", r.Remarks())), el("td", timeline(h.Span, r.Image, timeBar(h.Span, r.Span, class)))))
	}
	if rows == nil {
		return section("runs", "What ran", say("p.none", "The records show nothing in this period."))
	}
	legend := el("p.lead", say("span.mark.yes", "passed the policy"), text(" "), say("span.mark.excepted", "ran under a waiver or an exception"), text(" "), say("span.mark.no", "broke a rule"))
	return section("runs", "What ran", legend, table("runs", []string{"Workload", "Image", "When", "Signer", "Timeline"}, rows))
}
