package main

import (
	"errors"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/verdict"
)

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REF...",
		Short: "Say who signed images, or why no signature counts",
		Long: `Apply the policy to each reference, as the webhook does, and name its signers.
An image that no verify rule covers fails too, since nothing was verified.`,
		Example: "  pinner verify --config policy.yaml -n prod ghcr.io/acme/shop:1.4.2",
	}
	f := addReferenceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, images []string) error {
		if f.policy.config == nil && f.resolver.server == "" {
			return errors.New("give --config, with the signers and the verify rules, or --server")
		}
		if f.resolver.locks.frozen {
			return errors.New("--frozen uses no network, and so can verify nothing; give --lock alone")
		}
		results, err := f.resolve(cmd, images)
		if err != nil {
			return err
		}
		for i, result := range results {
			if result.Reason == "" && result.Findings != nil { // an advisory rule is not met either
				results[i] = api.Failed(result.Image, result.Findings...)
			} else if result.Reason == "" && result.Signer == "" {
				where := " in namespace " + f.resolver.Namespace
				if f.resolver.Namespace == "" {
					where = "; a rule that names namespaces counts only with -n"
				}
				results[i] = api.Failed(result.Image, verdict.Found(image.Problemf(image.Unverified, "no verify rule covers it%s", where)))
			}
		}
		return f.print(cmd, results, func(r api.Result) string { return r.Pinned + " is signed by " + output.Printable(r.Signer) })
	}
	return cmd
}
