package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/service/demo"
)

func newDemo() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Show pinner at work, with no network and no cluster", Args: noArgs}
	keep := cmd.Flags().Bool("keep", false, "stay up, and print requests to try")
	outputFlag := addOutputFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		d, err := demo.Start(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, d.Stop(ctx)) }()
		steps, err := d.Tour(ctx)
		if err != nil {
			return err
		}
		err = outputFlag.print(cmd, map[string][]demo.Step{"steps": steps}, describeTour(d, steps))
		switch {
		case err != nil:
		case *keep:
			cmd.PrintErr(thingsToTry(d))
			<-ctx.Done()
		case outputFlag.format == textFormat:
			cmd.PrintErrln("\nTo send requests of your own: pinner demo --keep")
		}
		return err
	}
	return cmd
}

func describeTour(d *demo.Demo, steps []demo.Step) string {
	var text strings.Builder
	text.WriteString("The real pinner, with an embedded registry and a simulated cluster:\n")
	place := regexp.MustCompile(`container "[^"]*", image "[^"]*": `)
	// line gives a message without its place, its advice and the registry's port.
	line := func(label, message string) {
		message, _, _ = strings.Cut(place.ReplaceAllString(message, ""), "; ")
		fmt.Fprintf(&text, "   %-8s %s\n", label, output.Printable(output.ShortDigests(strings.NewReplacer(d.Registry+"/", "", d.Registry+" ", "").Replace(message))))
	}
	for i, step := range steps {
		switch fmt.Fprintf(&text, "\n%d. %s\n", i+1, step.Title); {
		case step.Request == demo.EventRequest:
			line("Event", step.Answer)
		case step.Allowed:
			line("pinned", step.Answer)
		default:
			line("denied", step.Answer)
		}
		if _, why, isHeld := strings.Cut(step.Warning, ", since "); isHeld {
			line("warning", why)
		}
	}
	return text.String()
}

func thingsToTry(d *demo.Demo) string {
	return fmt.Sprintf(`
They stay up until Ctrl-C. In another terminal, try:

  curl '%[1]s/v1/resolve?image=%[2]s/shop:1.4.3'
  curl '%[1]s/v1/policy'
  curl '%[1]s/validate' -d '%[3]s'
  pinner resolve --server %[1]s %[2]s/shop:1.4.3

The policy is %[4]s; changes apply within a few seconds.
`, d.Server, d.Registry, demo.PodReview(d.Registry+"/shop", ""), d.Policy)
}
