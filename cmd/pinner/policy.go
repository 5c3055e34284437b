package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
)

func newPolicy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Check a policy before it is applied, or list the presets",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do: pinner policy check FILE, or pinner policy presets")
		},
	}
	cmd.AddCommand(newPolicyCheck(), newPolicyPresets())
	return cmd
}

func newPolicyCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Say whether pinner serve would accept a policy",
		Long: `Check policy files, or files of the chart's values, which have the key policy.
Each is checked by itself, and - is standard input. A folder's files are merged, as
--config does it, and with --merge so are all. No network is used.

Exit status: 0 accepted, 1 refused, 2 could not read a file.`,
		Example: "  pinner policy check values.yaml\n  helm get values pinner -n pinner-system | pinner policy check -",
	}
	allow := cmd.Flags().StringArray("allow", nil, "`patterns` that the allow-list gets from elsewhere, such as helm's --set")
	merge := cmd.Flags().Bool("merge", false, "check the files as one policy")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			return errors.New("name a file, as in: pinner policy check values.yaml")
		}
		patterns, err := (&policyFlags{allow: *allow}).patterns()
		if err != nil {
			return err
		}
		var status status
		size := 1
		if *merge {
			size = len(paths)
		}
		for group := range slices.Chunk(paths, size) {
			path := strings.Join(group, ", ")
			documents, err := readPolicyFiles(cmd, group)
			if err != nil {
				cmd.PrintErrln("pinner:", output.Printable(err.Error()))
				status.isIncomplete = true
				continue
			}
			lines, err := checkPolicy(documents, patterns)
			if err != nil {
				lines = []string{err.Error()}
				status.hasFindings = true
			}
			for _, line := range lines {
				if err := write(cmd, output.Printable(path+": "+line)+"\n"); err != nil {
					return err
				}
			}
		}
		return status.err()
	}
	return cmd
}

func readPolicyFiles(cmd *cobra.Command, paths []string) ([]policy.Document, error) {
	if !slices.Equal(paths, []string{"-"}) {
		return policy.Read(paths)
	}
	document, err := policy.ReadDocument("-", cmd.InOrStdin())
	return []policy.Document{document}, err
}

// checkPolicy returns what there is to say of a policy that is accepted.
func checkPolicy(documents []policy.Document, allow image.Patterns) ([]string, error) {
	values, err := policy.ParseValues(documents[0].Data)
	if len(documents) == 1 && !errors.Is(err, policy.ErrNotValues) {
		if err != nil {
			return nil, err
		}
		return checkValues(values, allow)
	}
	file, err := policy.Merge(documents...)
	if err != nil && !errors.Is(err, policy.ErrEmpty) {
		return nil, err
	}
	pol := policy.New(file, allow...)
	return append(remarks(&pol.File), fmt.Sprint("accepted, as revision ", pol.Revision)), core.CheckPolicy(&pol.File)
}

// checkValues cannot check a file that reaches the pod by --set-file or a volume.
func checkValues(values policy.Packed, allow image.Patterns) ([]string, error) {
	values.Registries.Allow = append(values.Registries.Allow, allow...)
	lines := remarks(&values.File)
	const notChecked = "warning: the file %s, which %s names, was not checked, since it is not under trustFiles here; it must reach pinner by --set-file or a volume"
	for _, absent := range values.Absent {
		lines = append(lines, fmt.Sprintf(notChecked, image.Quote(absent.Name), absent.Key))
	}
	for i, host := range values.Registries.Hosts {
		if host.CAFile != "" && !policy.IsInlineCA(host.CAFile) {
			lines = append(lines, fmt.Sprintf(notChecked, image.Quote(host.CAFile), "the caFile of "+host.Host))
			values.Registries.Hosts[i].CAFile = ""
		}
	}
	return append(lines, "accepted, as the chart's values"), core.CheckPolicy(&values.File)
}

func remarks(file *policy.File) []string {
	var lines []string
	for _, preset := range file.Presets {
		lines = append(lines, fmt.Sprintf("the preset %s adds the exception %s", preset, inlineException(preset.Exception())))
	}
	for _, sentence := range file.IdleRules() {
		lines = append(lines, "warning: "+sentence)
	}
	for _, rule := range file.ScopedRules() {
		switch {
		case rule.IsAdvisory():
			lines = append(lines, fmt.Sprintf("the rule %s refuses nothing: its actions are %v", rule.Name, rule.Actions))
		case rule.Actions.Has(policy.Deny) && !file.Actions.Has(policy.Deny):
			lines = append(lines, fmt.Sprintf("warning: the rule %s refuses only where the namespace's actions have Deny, and the top-level ones are %v", rule.Name, file.Actions))
		}
	}
	for _, e := range file.Exceptions {
		switch {
		case e.Expired(time.Now()):
			lines = append(lines, fmt.Sprintf("warning: the exception %s expired with %s", image.Quote(e.Name), e.Expires))
		case e.Effect == policy.Waive:
			lines = append(lines, fmt.Sprintf("the exception %s waives %v, and expires: %s", image.Quote(e.Name), e.Waive, cmp.Or(e.Expires.String(), "never")))
		}
	}
	return lines
}

func newPolicyPresets() *cobra.Command {
	return &cobra.Command{
		Use:   "presets",
		Short: "Print the exception that each preset stands for",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text := "exceptions:\n"
			for _, preset := range policy.Presets() {
				text += fmt.Sprintf("  # %s\n  - %s\n", preset.Why(), inlineException(preset.Exception()))
			}
			return write(cmd, text)
		},
	}
}

// inlineException is a preset's exception as one line of a policy.
func inlineException(e policy.Exception) string {
	return fmt.Sprintf("{name: %s, effect: %s, images: [%s]}", e.Name, e.Effect, output.Join(e.Images, ", "))
}
