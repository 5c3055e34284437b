//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pinner.dev/pinner/test/rig"
)

// section returns the text from a second- or third-level heading of a page to its next second-level one.
func section(t *testing.T, page, heading string) string {
	t.Helper()
	parts := regexp.MustCompile("\n###? "+regexp.QuoteMeta(heading)+"\n").Split(rig.ReadFile(t, rig.Path(page)), 2)
	if len(parts) < 2 {
		t.Fatalf("%s has no heading %q", page, heading)
	}
	text, _, _ := strings.Cut(parts[1], "\n## ")
	return text
}

// blockUnder returns the first block in a language under a heading.
func blockUnder(t *testing.T, page, heading, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(section(t, page, heading), "```"+language+"\n")
	if !found {
		t.Fatalf("%s has no %s under %q", page, language, heading)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func commandsUnder(t *testing.T, page, heading string) string {
	t.Helper()
	return blockUnder(t, page, heading, "sh")
}

// recipe returns the manual's chart values for a provider.
func recipe(t *testing.T, provider string) string {
	t.Helper()
	return blockUnder(t, "docs/managed-clusters.md", provider, "yaml")
}

// shell runs commands as a cluster's administrator, from the top of the repository.
func shell(t *testing.T, c *rig.Cluster, commands string) rig.Output {
	t.Helper()
	cmd := rig.Command(t.Context(), t, "sh", "-ec", commands)
	cmd.Dir = rig.Path(".")
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.Kubeconfig, "PATH="+filepath.Dir(rig.Binary())+string(os.PathListSeparator)+os.Getenv("PATH"))
	return rig.Run(t, cmd)
}
