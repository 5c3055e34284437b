package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/service/api"
)

type pinFlags struct {
	files                             *fileFlags
	resolver                          *resolverFlags
	output                            *formatFlag
	only                              []string
	update, diff, exitCode, keepGoing bool
}

func newPin() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin PATH...",
		Short: "Add digests to the images in files",
		Long: `Add a digest to each image, in place, and change no other byte. It reads manifests,
kustomizations, Compose files and Dockerfiles, and on request Helm values and CI
workflows. With - it is a filter, a post-renderer for Helm, and a KRM function for
kustomize. If any image fails, nothing is written.`,
		Example: "  pinner pin deploy/ Dockerfile\n  helm template shop ./chart | pinner pin - | kubectl apply -f -",
	}
	f := pinFlags{files: addFileFlags(cmd), resolver: addResolverFlags(cmd), output: addOutputFlag(cmd, textFormat, jsonFormat, markdownFormat)}
	cmd.Flags().BoolVar(&f.update, "update", false, "refresh the digest of tag@digest references too")
	cmd.Flags().BoolVar(&f.diff, "diff", false, "show the changes, and write nothing")
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit with 1 if there is anything to change")
	cmd.Flags().BoolVar(&f.keepGoing, "keep-going", false, "write what did resolve, although other images or files fail")
	cmd.Flags().StringArrayVar(&f.only, "only", nil, "touch only the images that match these `patterns`, such as ghcr.io/acme")
	cmd.RunE = f.run
	return cmd
}

func (f *pinFlags) run(cmd *cobra.Command, paths []string) error {
	isFilter := slices.Contains(paths, formats.Stdin)
	switch {
	case isFilter && len(paths) > 1:
		return errors.New("give - alone, or only files and folders")
	case isFilter && f.output.format != textFormat && !f.diff:
		return errors.New("with -, standard output is the pinned input; for a report in its place, add --diff")
	}
	in, err := f.files.read(cmd, paths, f.resolver.locks, false)
	if err != nil || in.unread != nil && (!f.keepGoing || isFilter) {
		return cmp.Or[error](err, exitFailure)
	}
	plan, err := f.plan(cmd, in)
	if err = cmp.Or(cmd.Context().Err(), err); err != nil {
		return err
	}
	status := f.files.conclude(cmd, in, plan.Skipped, plan.Problems)
	switch {
	case plan.Failures != nil && !f.keepGoing:
		cmd.PrintErrf("%s failed, so nothing was written\n", output.Count(plan.Failed(), "image"))
	case f.diff:
	case isFilter:
		err = filter(cmd.OutOrStdout(), plan, in.files[0])
	default:
		if err = plan.Write(); err == nil {
			cmd.PrintErrf("pinned %s in %s\n", output.Count(len(plan.Pinned), "image"), output.Count(len(plan.Changes), "file"))
		}
	}
	if err == nil && (f.diff || !isFilter) {
		err = f.print(cmd, plan)
	}
	if f.exitCode && plan.Changes != nil {
		status.hasFindings = true
	}
	return cmp.Or(err, status.err())
}

func (f *pinFlags) plan(cmd *cobra.Command, in input) (files.Plan, error) {
	var err error
	pinner := files.Pinner{
		Parser: in.parser, Judge: in.core.Judge, Subject: in.core.Lookups.Node(in.policy.For("")),
		AnyTag: f.resolver.AnyTag, Update: f.update, KeepGoing: f.keepGoing,
	}
	if pinner.Only, err = image.ParsePatterns(f.only...); err != nil || f.only != nil && len(pinner.Only) == 0 {
		return files.Plan{}, fmt.Errorf("--only: %w", cmp.Or(err, errors.New("give a pattern, such as ghcr.io/acme")))
	}
	if pinner.Subject.Platform, err = registry.ParsePlatform(f.resolver.Platform); err != nil {
		return files.Plan{}, err
	}
	if f.resolver.server != "" {
		return f.planThroughServer(cmd, pinner, in)
	}
	pinner.Subject.Progress = progress(cmd)
	return pinner.Plan(cmd.Context(), in.files)
}

// planThroughServer takes the exceptions, rewrites and break-glass from --config,
// or else from the server's policy.
func (f *pinFlags) planThroughServer(cmd *cobra.Command, pinner files.Pinner, in input) (files.Plan, error) {
	client, err := f.resolver.client(cmd)
	if err != nil {
		return files.Plan{}, err
	}
	file := in.policy.File
	if !f.files.policy.given() {
		served, err := client.Policy(cmd.Context())
		switch {
		case errors.Is(err, api.ErrNoPolicy):
			cmd.PrintErrf("warning: %v; its exceptions and rewrites are not applied\n", err)
		case err != nil:
			return files.Plan{}, err
		default:
			file = served
		}
	}
	remote := &api.Remote{Client: client, AnyTag: pinner.AnyTag}
	pinner.Judge.Sources, pinner.Judge.IsRemote = remote, true
	pinner.Subject.Rules = api.Defer(file).For("")
	plan, err := pinner.Plan(cmd.Context(), in.files)
	return plan, cmp.Or(remote.Err(), err)
}

func filter(w io.Writer, plan files.Plan, input *formats.File) error {
	text, err := plan.Output(input)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func (f *pinFlags) print(cmd *cobra.Command, plan files.Plan) error {
	switch {
	case f.output.format == jsonFormat:
		return output.JSON(cmd.OutOrStdout(), plan)
	case f.output.format == markdownFormat:
		return write(cmd, files.PinMarkdown(plan))
	case f.diff:
		return files.PinDiff(cmd.OutOrStdout(), plan)
	}
	return write(cmd, files.PinText(plan))
}
