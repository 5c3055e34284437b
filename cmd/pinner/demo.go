package main

import (
	"errors"
	"fmt"
	"io"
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
		if outputFlag.format == jsonFormat {
			err = output.JSON(cmd.OutOrStdout(), map[string][]demo.Step{"steps": steps})
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), describeTour(d, steps))
		}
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
	fmt.Fprintf(&text, "pinner is running at %s and allows one registry, an embedded one at %s.\n", d.Server, d.Registry)
	for i, step := range steps {
		verdict := "denied "
		if step.Allowed {
			verdict = "allowed"
		}
		fmt.Fprintf(&text, "\n%d. %s (%s)\n   image    %s\n   %s  %s\n", i+1, step.Title, step.Request, step.Image, verdict, step.Answer)
	}
	return text.String()
}

func thingsToTry(d *demo.Demo) string {
	return fmt.Sprintf(`
Both stay up until Ctrl-C. In another terminal, try:

  curl '%[1]s/v1/resolve?image=%[2]s/shop:1.4.2'
  curl '%[1]s/v1/policy'
  curl '%[1]s/validate' -d '%[3]s'
  pinner resolve --server %[1]s %[2]s/shop:1.4.2

The policy is %[4]s; changes apply within a few seconds.
`, d.Server, d.Registry, demo.PodReview(d.Registry+"/shop"), d.Policy)
}
