package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

func newResolve() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve REF...",
		Short: "Print the pinned form of image references",
		Long: `Print host/path:tag@digest for each reference, in order. The registry is asked
every time. Without --config or --allow, any registry is allowed.`,
		Example: "  pinner resolve nginx:1.27\n  pinner resolve --platform linux/arm64 -o json ghcr.io/acme/shop:1.4.2",
	}
	f := addReferenceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, images []string) error {
		results, err := f.resolve(cmd, images)
		if err != nil {
			return err
		}
		return f.print(cmd, results, func(r api.Result) string { return r.Pinned })
	}
	return cmd
}

// referenceFlags are those of the commands that take bare references.
type referenceFlags struct {
	policy    *policyFlags
	resolver  *resolverFlags
	output    *formatFlag
	namespace string
	// core and subject are set by resolve, unless that asks a server.
	core    *core.Core
	subject source.Subject
}

func addReferenceFlags(cmd *cobra.Command) *referenceFlags {
	f := &referenceFlags{policy: addPolicyFlags(cmd), resolver: addResolverFlags(cmd), output: addOutputFlag(cmd, textFormat, jsonFormat)}
	f.policy.addNamespaceLabels(cmd)
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "apply the policy's rules for this `namespace`")
	return f
}

func (f *referenceFlags) resolve(cmd *cobra.Command, images []string) ([]api.Result, error) {
	if len(images) == 0 {
		return nil, fmt.Errorf("name at least one image, as in: %s nginx:1.27", cmd.CommandPath())
	}
	if typed(cmd.Flag("namespace")) { // its variable names pinner's own namespace
		f.resolver.Namespace = f.namespace
	}
	pol, err := f.policy.load(cmd)
	if err != nil {
		return nil, err
	}
	c, err := f.policy.newCore(cmd, pol, f.resolver.locks)
	if err != nil {
		return nil, err
	}
	if f.resolver.server != "" {
		client, err := f.resolver.client(cmd)
		if err != nil {
			return nil, err
		}
		return client.Resolve(cmd.Context(), images, f.resolver.Options)
	}
	f.core, f.subject = c, c.Lookups.Node(pol.For(""))
	local := api.Local{Judge: c.Judge, Subject: f.subject, Room: new(judge.Room)}
	local.Subject.Progress = progress(cmd)
	answer, err := local.Answer(cmd.Context(), images, f.resolver.Options)
	return answer.Results, err
}

// print writes a line for each image that passed, and the others to standard error.
func (f *referenceFlags) print(cmd *cobra.Command, results []api.Result, line func(api.Result) string) (err error) {
	var status status
	for _, result := range results {
		if result.Unchecked != "" {
			cmd.PrintErrf("warning: the image %s is checked in part: %s\n", image.Quote(result.Image), result.Unchecked)
		}
		if result.Source == verdict.FromCooldown {
			cmd.PrintErrf("warning: image %s gets an earlier digest, since %s\n", image.Quote(result.Image), output.Printable(result.Held.String()))
		}
		for _, advisory := range result.Findings {
			if result.Reason == "" {
				cmd.PrintErrf("warning: image %s: %s\n", image.Quote(result.Image), advisory.Message)
			}
		}
		if result.Reason != "" {
			status.note(result.Reason)
			cmd.PrintErrln("pinner:", result.Message)
		} else if f.output.format == textFormat && err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), line(result))
		}
	}
	if f.output.format == jsonFormat {
		err = output.JSON(cmd.OutOrStdout(), api.Results{Results: results})
	}
	return cmp.Or(err, status.err())
}
