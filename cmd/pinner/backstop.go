package main

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"pinner.dev/pinner/internal/validate/backstop"
)

const yamlFormat format = "yaml"

func newBackstop() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backstop",
		Short: "Print the rules that need no lookup as a ValidatingAdmissionPolicy",
		Long: `Print a ValidatingAdmissionPolicy and its binding, with which the API server
enforces the policy on pods even while pinner is down. What it cannot enforce is
listed on standard error.`,
		Example: `  pinner backstop --cluster-policy | kubectl apply -f -
  pinner backstop --config policy.yaml`,
		Args: noArgs,
	}
	policyFlags, output := addPolicyFlags(cmd), addOutputFlag(cmd, yamlFormat, jsonFormat)
	policyFlags.addClusterPolicy(cmd, addKubeconfigFlags(cmd))
	own := cmd.Flags().StringP("namespace", "n", "pinner-system", "pinner's own namespace, which is exempt as kube-system is")
	exempt := cmd.Flags().StringSlice("exempt", nil, "more `namespaces` to exempt: all that the webhooks do not cover")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !policyFlags.given() {
			return errors.New("give the policy to enforce, with --config or --allow, or take the cluster's with --cluster-policy")
		}
		pol, err := policyFlags.load(cmd)
		if err != nil {
			return err
		}
		namespaces, err := namespaceNames(slices.Concat(*exempt, []string{*own}, policyFlags.inCluster.exempt))
		if err != nil {
			return err
		}
		b := backstop.New(pol, namespaces, time.Now())
		if err := b.Check(); err != nil {
			return err
		}
		for _, note := range b.LeftOut {
			cmd.PrintErrln("left out:", note)
		}
		if !b.FitsClientSideApply() {
			cmd.PrintErrln("warning: this is too large for kubectl apply, which keeps a copy of at most 256 KiB; use kubectl apply --server-side --force-conflicts")
		}
		return printBackstop(cmd.OutOrStdout(), b, output.format)
	}
	return cmd
}

func printBackstop(w io.Writer, b backstop.Backstop, as format) error {
	list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for _, pair := range b.Pairs {
		list.Items = append(list.Items, runtime.RawExtension{Object: &pair.Policy}, runtime.RawExtension{Object: &pair.Binding})
	}
	if as == jsonFormat {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(list)
	}
	text := "# Made by pinner backstop. Left out:\n# - " + strings.Join(b.LeftOut, "\n# - ") + "\n"
	for _, item := range list.Items {
		document, err := yaml.Marshal(item)
		if err != nil {
			return err
		}
		text += "---\n" + string(document)
	}
	_, err := io.WriteString(w, text)
	return err
}
