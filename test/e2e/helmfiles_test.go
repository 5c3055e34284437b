//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pinner.dev/pinner/test/rig"
)

const podFromValues = `apiVersion: v1
kind: Pod
metadata: {name: {{ .Chart.Name }}}
spec:
  containers:
  - name: a
    image: "{{ .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
`

var imageInChart = regexp.MustCompile(`image: "?([^"\s]+)`)

// helmImages runs a Helm with pinner on PATH, and returns the images that it prints.
func helmImages(t *testing.T, home, helm string, args ...string) (string, rig.Output) {
	t.Helper()
	cmd := rig.Command(t.Context(), t, helm, args...)
	cmd.Env = append(cmd.Env, "HOME="+home, "PATH="+filepath.Dir(rig.Binary())+string(os.PathListSeparator)+os.Getenv("PATH"))
	out := rig.Run(t, cmd)
	var images []string
	for _, match := range imageInChart.FindAllStringSubmatch(out.Stdout, -1) {
		images = append(images, match[1])
	}
	return strings.Join(images, " "), out
}

func writeChart(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	files["Chart.yaml"] = "apiVersion: v2\nversion: 1.0.0\nname: " + filepath.Base(dir) + "\n"
	files["templates/pod.yaml"] = podFromValues
	for name, text := range files {
		rig.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		rig.WriteFile(t, dir, name, text)
	}
}

func TestHelmRendersPinnedValues(t *testing.T) {
	t.Parallel()
	registry, home := rig.StartRegistry(t), t.TempDir()
	config, chart := rig.WriteFile(t, home, "policy.yaml", rig.Allow(registry.Host, registry.CAFile)), filepath.Join(home, "shop")
	values := "image:\n  registry: " + registry.Host + "\n  repository: %s\n  tag: 1\n"
	writeChart(t, filepath.Join(chart, "charts/db"), map[string]string{"values.yaml": fmt.Sprintf(values, "db")})
	writeChart(t, chart, map[string]string{
		"values.yaml":      fmt.Sprintf(values, "web") + "  digest:\n",
		"values-prod.yaml": "image:\n  tag: 2\ndb:\n  image: {tag: 2}\n",
		"values-fork.yaml": "image: {repository: fork, tag: 1}\ndb:\n  image:\n    repository: fork\n    tag: 1\n",
	})
	fork := registry.Push("fork:1")
	want := map[string]string{
		"values.yaml":      registry.Push("db:1") + " " + registry.Push("web:1"),
		"values-prod.yaml": registry.Push("db:2") + " " + registry.Push("web:2"),
		"values-fork.yaml": fork + " " + fork,
	}
	flags := []string{"--config", config, "--include", "helm", "--strict", chart}
	rig.CLI(t, append([]string{"pin"}, flags...)...).OK(t)
	for _, helm := range []string{"helm", "helm3"} {
		for file, images := range want {
			got, out := helmImages(t, home, helm, "template", chart, "-f", filepath.Join(chart, file))
			out.OK(t)
			equal(t, helm+" with "+file, got, images)
		}
	}
	rig.CLI(t, append([]string{"pin", "--exit-code"}, flags...)...).OK(t)
	rig.CLI(t, append([]string{"check"}, flags...)...).OK(t)
}

func TestPinAsAPostRenderer(t *testing.T) {
	t.Parallel()
	registry, home := rig.StartRegistry(t), t.TempDir()
	config, chart := rig.WriteFile(t, home, "policy.yaml", rig.Allow(registry.Host, registry.CAFile)), filepath.Join(home, "shop")
	pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: %s, annotations: {%s}}\nspec:\n  containers:\n  - name: a\n    image: %s\n"
	writeChart(t, chart, map[string]string{
		"values.yaml":         fmt.Sprintf("image: {registry: %q, repository: web, tag: 1}\n", registry.Host),
		"templates/hook.yaml": fmt.Sprintf(pod, "hook", "helm.sh/hook: pre-install", registry.Image("hook:1")),
	})
	web, hook := registry.Push("web:1"), registry.Push("hook:1")
	_, installed := helmImages(t, home, "helm", "plugin", "install", rig.Path("deploy/helm-plugin"))
	installed.OK(t)
	for helm, c := range map[string]struct{ args, want, refusal string }{
		"helm":  {"", web + " " + hook, "exited with error"},
		"helm3": {"--post-renderer-args pin --post-renderer-args -", web + " " + registry.Image("hook:1"), "NotFound"},
	} {
		args := append(strings.Fields(c.args), "--post-renderer", "pinner", "--post-renderer-args=--config="+config)
		args = append([]string{"template", chart}, args...)
		got, out := helmImages(t, home, helm, args...)
		out.OK(t)
		equal(t, helm, got, c.want)
		_, out = helmImages(t, home, helm, append(args, "--set", "image.tag=2")...)
		out.Refused(t, c.refusal)
	}
}
