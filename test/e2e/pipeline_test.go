//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/test/rig"
)

func TestCheckSinceFindsADigestThatOutlivedItsTag(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, chartOf(shopValues+"  digest: ''\n", podOf(withDigest)+tagAsLabel, "deploy/pod.yaml", podOf(shop)))
	w.run("pinner pin --include all .").OK(t)
	for _, line := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com commit -m pinned"} {
		w.run("git " + line).OK(t)
	}
	const since = "pinner check --include all --since HEAD ."
	equal(t, "nothing has changed", w.run(since).OK(t), "")

	w.registries[0].Copy("shop:1.4.0", "shop:first")
	w.moveTags()
	equal(t, "with no need for the registry", w.run(since).OK(t), "")
	w.write("deploy/other.yaml", podOf("§/db:1.4.0"))
	contains(t, w.run("pinner check deploy").OK(t), "deploy/pod.yaml:7: Warn: ", "StaleDigest")
	equal(t, "offline", w.run("pinner check --offline deploy").OK(t), "")

	for _, name := range []string{"deploy/pod.yaml", "chart/values.yaml"} {
		w.write(name, strings.Replace(w.read(name), "1.4.0", "1.5.0", 1))
	}
	stale := w.run(since)
	equal(t, stale.String(), stale.Code, 1)
	contains(t, stale.Stdout, "deploy/pod.yaml:7: Deny: ", "chart/values.yaml:3: Deny: ", "the tag has changed and the digest has not")

	w.registries[0].Copy("shop:first", "shop:1.5.0")
	equal(t, "a build that was promoted", w.run(since).OK(t), "")
	w.run("pinner check --since --upload-pack=x .").Refused(t, "--since: git: ")
	equal(t, "the index", w.run("git diff --cached").OK(t), "")
}

// The runner's part is played here: it gives each step its variables, and runs it in the workspace.
func TestTheGitHubActionBuildsAndRunsPinner(t *testing.T) {
	t.Parallel()
	var action struct {
		Runs struct {
			Using string
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	rig.Must(t, yaml.Unmarshal([]byte(rig.ReadFile(t, rig.Path("action.yml"))), &action))
	equal(t, "using", action.Runs.Using, "composite")
	w, runner := newWorkspace(t, folder{"my app/pod.yaml": podOf("§/shop:latest")}), t.TempDir()
	inputs := strings.NewReplacer("${{ inputs.command }}", "check", "${{ inputs.args }}", "--config="+w.config+"\r\n\n  my app\n")
	var last rig.Output
	for _, step := range action.Runs.Steps {
		if step.Run == "" {
			continue
		}
		equal(t, "an expression in a script", strings.Contains(step.Run, "${{"), false)
		cmd := rig.Command(t.Context(), t, "bash", "-eo", "pipefail", "-c", step.Run)
		cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "GITHUB_ACTION_PATH="+rig.Path("."), "RUNNER_TEMP="+runner,
			"GITHUB_OUTPUT="+filepath.Join(runner, "output"), "GITHUB_STEP_SUMMARY="+filepath.Join(runner, "summary"), "GITHUB_PATH="+filepath.Join(runner, "path"))
		for name, value := range step.Env {
			cmd.Env = append(cmd.Env, name+"="+inputs.Replace(value))
		}
		last.OK(t)
		last = rig.Run(t, cmd)
	}
	equal(t, last.String(), last.Code, 1)
	report := strings.TrimPrefix(strings.TrimSpace(rig.ReadFile(t, filepath.Join(runner, "output"))), "report=")
	contains(t, rig.ReadFile(t, report), "| `my app/pod.yaml:7` | `Deny` |")
	equal(t, "the summary", rig.ReadFile(t, filepath.Join(runner, "summary")), rig.ReadFile(t, report))
}
