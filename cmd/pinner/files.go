package main

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"pinner.dev/pinner/internal/manifest"
	"pinner.dev/pinner/internal/policy"
)

// fileFlags are those of the commands that read manifests.
type fileFlags struct {
	policy    *policyFlags
	namespace string
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	f := &fileFlags{policy: addPolicyFlags(cmd)}
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "default", "the policy's rules for this `namespace` apply to objects that name none")
	return f
}

func (f *fileFlags) parser(pol *policy.Policy) manifest.Parser {
	return manifest.Parser{ImagePaths: pol.ImagePaths, Namespace: strings.ToLower(strings.TrimSpace(f.namespace))}
}

// read prints every mistake, and what was skipped.
func (f *fileFlags) read(cmd *cobra.Command, paths []string) (*policy.Policy, []*manifest.File, error) {
	if len(paths) == 0 {
		return nil, nil, fmt.Errorf("name files, folders or -, as in: %s deploy/", cmd.CommandPath())
	}
	pol, err := f.policy.load()
	if err != nil {
		return nil, nil, err
	}
	files, err := f.parser(pol).Collect(paths, cmd.InOrStdin())
	for _, skip := range manifest.Skips(files) {
		cmd.PrintErrln(printable(skip.Where() + ": skipped: " + skip.Why))
	}
	if err != nil {
		cmd.PrintErrln(printable(err.Error()))
		return nil, nil, exitFailure
	}
	return pol, files, nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// progress counts lookups on one line, if standard error is a terminal.
func progress(cmd *cobra.Command) func(total int) {
	if file, ok := cmd.ErrOrStderr().(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	var mu sync.Mutex
	done := 0
	return func(total int) {
		mu.Lock()
		defer mu.Unlock()
		line := fmt.Sprintf("resolved %d of %d", done+1, total)
		if done++; done == total {
			line = strings.Repeat(" ", len(line)) + "\r"
		}
		cmd.PrintErr("\r", line)
	}
}
