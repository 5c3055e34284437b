package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/trust"
	"pinner.dev/pinner/internal/verdict"
)

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REF...",
		Short: "Say who signed images, or why no signature counts",
		Long: `Apply the policy to each reference, as the webhook does, and name its signers.
An image that no verify rule covers fails too, since nothing was verified. For such an
image it shows what is attached, and the policy that would trust that.`,
		Example: "  pinner verify --cluster-policy -n prod ghcr.io/acme/shop:1.4.2",
	}
	f := addReferenceFlags(cmd)
	f.policy.addClusterPolicy(cmd, addKubeconfigFlags(cmd))
	cmd.RunE = func(cmd *cobra.Command, images []string) error {
		if f.resolver.locks.frozen {
			return errors.New("--frozen uses no network, and so can verify nothing; give --lock alone")
		}
		results, err := f.resolve(cmd, images)
		if err != nil {
			return err
		}
		var surveys string
		for i, result := range results {
			if result.Reason == "" && result.Findings != nil { // an advisory rule is not met either
				results[i] = api.Failed(result.Image, result.Findings...)
			} else if result.Reason == "" && result.Signer == "" {
				where := " in namespace " + f.resolver.Namespace
				if f.resolver.Namespace == "" {
					where = "; a rule that names namespaces counts only with -n"
				}
				results[i] = api.Failed(result.Image, verdict.Found(image.Problemf(image.Unverified, "no verify rule covers it%s", where)))
				surveys += f.survey(cmd.Context(), result.Pinned)
			}
		}
		err = f.print(cmd, results, func(r api.Result) string { return r.Pinned + " is signed by " + output.Printable(r.Signer) })
		cmd.PrintErr(surveys)
		return err
	}
	return cmd
}

// survey is a piece of policy, whose comments say what is attached to an image. It is empty with --server.
func (f *referenceFlags) survey(ctx context.Context, pinned string) string {
	if f.core == nil {
		return ""
	}
	ref, _ := image.Parse(pinned)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	attached, problem := f.core.Verifier.Survey(ctx, trust.Request{Query: f.subject.Query(ref)})
	if problem != nil {
		return fmt.Sprintf("# What is attached to %s is not known: %s\n", ref, problem.Detail)
	}
	return report.Survey(ref, attached)
}
