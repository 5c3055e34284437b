package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

var origins = map[verdict.Source]string{
	verdict.Given: "as the image spells it out", verdict.FromPin: "from the pin of", verdict.Adopted: "adopted from the pods of",
	verdict.FromLock: "from the lock", verdict.FromRefresh: "from the refresh that made", verdict.FromCooldown: "the tag's last digest that is old enough",
	verdict.FromRegistry: "the tag's present digest",
}

// Why has a few lines for each container.
func Why(x *audit.Explanation) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	line := func(label, text string) { _, _ = fmt.Fprintf(table, "  %s\t%s\n", label, cell(text)) }
	_, _ = fmt.Fprintf(table, "%s in %s, under policy %s\n", cell(x.Kind+"/"+x.Name), cell(x.Namespace), x.PolicyRevision)
	if x.Exemption != "" {
		line("exempt", x.Exemption)
	}
	for _, f := range x.Findings {
		line(string(f.Action), f.Message)
	}
	for _, c := range x.Containers {
		_, _ = fmt.Fprintf(table, "\n%s: %s\n", cell(c.Container), cell(c.Image))
		var runs []string
		for _, use := range c.Runs {
			runs = append(runs, fmt.Sprint(cmp.Or(use.Digest, "an unknown digest"), " in ", output.Count(use.Pods, "pod")))
		}
		line("runs", cmp.Or(strings.Join(runs, ", "), "no pod"))
		for i, p := range []audit.Prediction{c.NextPod, c.NextRevision} {
			if line([]string{"next pod", "next revision"}[i], describePrediction(p)); i == 1 && slices.Equal(p.Rules, c.NextPod.Rules) {
				line("", "the rules say the same")
				continue
			}
			var passed []string
			for _, a := range p.Rules {
				if a.Result == judge.Passes && a.Detail == "" {
					passed = append(passed, string(a.Rule))
				} else {
					line("", strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", cmp.Or(a.Rule, "lookup"), a.Result, a.Detail), ": "))
				}
			}
			if passed != nil {
				line("", "passes "+strings.Join(passed, ", "))
			}
		}
	}
	if x.Containers == nil {
		line("runs", "no pod, and will make none")
	}
	_ = table.Flush() // a Builder never fails
	return out.String() + Gaps(x.Unchecked)
}

func describePrediction(p audit.Prediction) string {
	text := "stays unpinned"
	if p.Digest != "" {
		text = strings.TrimSpace(fmt.Sprint(p.Digest, ", ", origins[p.Source], " ", p.From))
	}
	if p.Exception != "" {
		text += ", under the exception " + p.Exception
	}
	if !p.IsAdmitted {
		return strings.TrimSuffix("REFUSED: "+text, ": stays unpinned")
	}
	return text
}
