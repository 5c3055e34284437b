package htmlpage

import (
	"cmp"
	"slices"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// soonDays is how long before its end an exception is pointed out.
	soonDays = 30
	// namedUsers is how many workloads an exception names. The inventory has them all.
	namedUsers = 3
)

var effects = map[policy.Effect]string{policy.CheckOnly: "needs no digest", policy.Skip: "is not judged at all"}

func (p *page) exceptions() *node {
	s := section("exceptions", "Exceptions")
	var brokenGlass []*node
	for i, img := range p.Images { // those of one workload are adjacent
		if img.BreakGlass != "" && (i == 0 || p.Images[i-1].Workload != img.Workload || p.Images[i-1].BreakGlass != img.BreakGlass) {
			brokenGlass = append(brokenGlass, el("tr", workloadCell(img.Workload), say("td", img.BreakGlass)))
		}
	}
	var rows []*node
	if p.Policy != nil {
		for _, e := range p.Policy.Exceptions {
			effect := effects[e.Effect]
			if e.Effect == policy.Waive {
				effect = "lifts only " + listOr(e.Waive, "")
			}
			covers := el("td", say("code", listOr(e.Images, "any image")), say("small", "in "+listOr(e.Namespaces, "any namespace")))
			if e.Digests != nil {
				covers.add(say("small", "only "+listOr(e.Digests, "")))
			}
			rows = append(rows, el("tr",
				el("td", say("b", e.Name)), el("td", text(string(e.Effect)), say("small", effect)),
				covers, expiryCell(&e, p.Time), usersCell(p.users(&e)),
			))
		}
	}
	if len(rows) == 0 {
		s.add(say("p.none", "The policy has none."))
	} else {
		s.add(table("exceptions", []string{"Name", "Effect", "Covers", "Expires", "In use by"}, rows))
	}
	if len(brokenGlass) > 0 {
		s.add(el("div.block",
			say("h3", "Break-glass"),
			say("p.lead", "These workloads bypass the policy with an annotation, as their namespace allows. That has no expiry."),
			foldedTable("glass", []string{"Workload", "Reason given"}, brokenGlass, listRows),
		))
	}
	return s
}

// users lists the workloads that have an image under an exception.
func (p *page) users(e *policy.Exception) []verdict.Workload {
	var users []verdict.Workload
	for _, img := range p.Images {
		isUnder := img.Exception == e.Name
		if e.Effect == policy.Waive { // an image can be under several
			ref, problem := image.Parse(img.Image)
			isUnder = problem == nil && e.Covers(img.Namespace, ref.Pin(img.Digest), p.Time)
		}
		if isUnder {
			users = append(users, img.Workload)
		}
	}
	return slices.Compact(users)
}

func expiryCell(e *policy.Exception, now time.Time) *node {
	cell := el("td", say("div", e.Expires.String()))
	switch {
	case e.Expires.String() == "":
		return cell.add(say("span.badge.mild", "never"))
	case e.Expired(now):
		return cell.add(say("span.badge", "expired"), say("small", "no longer applies"))
	case e.Expired(now.AddDate(0, 0, soonDays)):
		return cell.add(say("span.badge.mild", "within "+count(soonDays, "day")))
	}
	return cell
}

func usersCell(users []verdict.Workload) *node {
	cell := el("td", text(count(len(users), "workload")))
	for _, id := range users[:min(len(users), namedUsers)] {
		cell.add(say("small", id.String()))
	}
	if len(users) > namedUsers {
		cell.add(say("small", "and "+number(len(users)-namedUsers)+" more in the inventory"))
	}
	return cell
}

// listOr joins items with commas, and gives otherwise for none.
func listOr[T any](items []T, otherwise string) string {
	return cmp.Or(output.Join(items, ", "), otherwise)
}
