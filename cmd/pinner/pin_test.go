package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

func podManifest(image string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - {name: c0, image: \"" + image + "\"}\n"
}

// project writes files in a new working folder, and returns a policy file that allows r.
func project(tb testing.TB, r *registrytest.Registry, files map[string]string) string {
	tb.Helper()
	config := filepath.Join(tb.TempDir(), "policy.yaml")
	servicetest.WriteFile(tb, config, servicetest.Allow(r))
	tb.Chdir(tb.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			tb.Fatal(err)
		}
		servicetest.WriteFile(tb, name, content)
	}
	return config
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func withInput(tb testing.TB, stdin string, args ...string) outcome {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	return outcome{run(tb.Context(), root), stdout.String(), stderr.String()}
}

func TestPinAFolder(t *testing.T) {
	r := registrytest.New(t)
	image, pinned := r.Image("app:1"), r.Pinned("app:1")
	untouched := map[string]string{
		"app/chart/Chart.yaml":         "apiVersion: v2\nname: chart\n",
		"app/chart/templates/pod.yaml": podManifest(image),
		"app/template.yaml":            "{{- if .Values.on }}\n" + podManifest(image) + "{{- end }}\n",
		"app/rollout.yaml":             strings.Replace(podManifest(image), "v1", "example.com/v1", 1),
		"app/variable.yaml":            podManifest("app:${TAG}"),
		"app/other.yaml":               "image: " + image + "\n  broken: [\n",
		"app/tsconfig.json":            "// comment\n{}",
		"app/dockerfile.go":            "package main\n",
		"app/.git/pod.yaml":            podManifest(image),
	}
	tree := map[string]string{"app/Dockerfile.dev": "FROM " + image + "\n", "real.yaml": podManifest(image)}
	maps.Copy(tree, untouched)
	config := project(t, r, tree)
	if err := cmp.Or(os.Symlink("../real.yaml", "app/a.yaml"), os.Symlink("a.yaml", "app/b.yaml"), os.Chmod("real.yaml", 0o754)); err != nil {
		t.Fatal(err)
	}
	skipped := `app/chart/templates: skipped: these are Helm templates; add --include helm, or pipe the output of helm template to pinner
app/rollout.yaml:6: skipped: the image "` + image + `" of Pod "web" is not judged; add {group: "example.com", kind: "Pod", paths: ["spec.containers[*].image"]} to imagePaths in the policy
app/template.yaml: skipped: it is a template
app/variable.yaml:6: skipped: the image "app:${TAG}" has a variable
`
	diff := execute(t, "pin", "--config", config, "--diff", "--exit-code", "app/Dockerfile.dev")
	equal(t, "--diff", diff, outcome{Code: 1, Stdout: "--- app/Dockerfile.dev\n+++ app/Dockerfile.dev\n@@ -1 +1 @@\n-FROM " + image + "\n+FROM " + pinned + "\n"})
	r.Counts()
	equal(t, "pin", execute(t, "pin", "--config", config, "app"), outcome{
		Stdout: "app/Dockerfile.dev:1: " + pinned + "\napp/a.yaml:6: " + pinned + "\n", Stderr: skipped + "pinned 2 images in 2 files\n",
	})
	equal(t, "manifest requests", r.Counts().Manifests(), 1)
	equal(t, "the linked file", contentOf(t, "real.yaml"), podManifest(pinned))
	link, _ := os.Readlink("app/a.yaml")
	info, _ := os.Stat("real.yaml")
	equal(t, "link and mode", fmt.Sprint(link, info.Mode()), "../real.yaml-rwxr-xr--")
	for name, content := range untouched {
		equal(t, name, contentOf(t, name), content)
	}

	moved := r.Pinned("app:1")
	equal(t, "again", execute(t, "pin", "--config", config, "--exit-code", "app"), outcome{Stderr: skipped + "pinned 0 images in 0 files\n"})
	var plan files.Plan
	if err := json.Unmarshal([]byte(execute(t, "pin", "--config", config, "--update", "-o", "json", "real.yaml").Stdout), &plan); err != nil {
		t.Fatal(err)
	}
	equal(t, "--update", plan.Pinned, []formats.Pinned{{Position: verdict.Position{File: "real.yaml", Line: 6}, Image: pinned, Pinned: moved}})
	equal(t, "the updated file", contentOf(t, "real.yaml"), podManifest(moved))
}

func TestPinIsAllOrNothing(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:1")
	good := podManifest(r.Image("app:1"))
	config := project(t, r, map[string]string{
		"good.yaml": good, "bad/a.yaml": podManifest(r.Image("app:2")), "bad/Dockerfile": "\nFROM " + r.Image("app"),
		"broken/a.yaml": good + "\t- x\n",
	})
	got := execute(t, "pin", "--config", config, "good.yaml", "bad")
	lines := strings.Split(got.Stderr, "\n")
	if got.Code != 1 || len(lines) != 4 || !strings.HasPrefix(lines[0], "bad/Dockerfile:2: FROM, image") || lines[2] != "2 images failed, so nothing was written" {
		t.Errorf("got %+v", got)
	}
	equal(t, "a missing tag", lines[1], fmt.Sprintf(`bad/a.yaml:6: Pod "web", container "c0", image %q: NotFound: registry %s has no app:2; check the spelling, or push it first`, r.Image("app:2"), r.Host))
	equal(t, "a broken manifest", execute(t, "pin", "--config", config, "good.yaml", "broken"), outcome{Code: 2, Stderr: "broken/a.yaml:7: found character that cannot start any token\n"})
	r.Intercept(registrytest.Status(503))
	equal(t, "an outage", execute(t, "pin", "--config", config, "good.yaml").Code, 2)
	equal(t, "a filter's output", withInput(t, good, "pin", "--config", config, "-").Stdout, "")
	equal(t, "the good file", contentOf(t, "good.yaml"), good)
}

func TestPinThroughAServer(t *testing.T) {
	r := registrytest.New(t)
	pinned, server := r.Pinned("app:1"), servicetest.Start(t, servicetest.Allow(r)).URL(service.MainPort)
	equal(t, "a filter", withInput(t, podManifest(r.Image("app:1")), "pin", "--server", server, "-"), outcome{Stdout: podManifest(pinned)})
	if got := withInput(t, "FROM nginx:1\n", "pin", "--server", server, "-"); got.Code != 1 || !strings.HasPrefix(got.Stderr, `-:1: FROM, image "nginx:1": RegistryNotAllowed: Images from`) {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkPin reports time and allocation by the file, so that linear growth
// shows as equal figures.
func BenchmarkPin(b *testing.B) {
	const images = 100
	for _, files := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			r, contents := registrytest.New(b), map[string]string{}
			for i := range files {
				name := fmt.Sprintf("app%d:1", i%images)
				r.Push(name)
				contents[fmt.Sprintf("%d/%d.yaml", i/100, i)] = podManifest(r.Image(name)) + strings.Repeat("  - {name: patch, args: [a, b, c]}\n", 30)
			}
			var allocated uint64
			for b.Loop() {
				b.StopTimer()
				config := project(b, r, contents)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				b.StartTimer()
				got := withInput(b, "", "pin", "--config", config, ".")
				runtime.ReadMemStats(&after)
				allocated += after.TotalAlloc - before.TotalAlloc
				requests := r.Counts().Manifests()
				if b.ReportMetric(float64(requests), "manifest-requests"); got.Stderr != fmt.Sprintf("pinned %[1]d images in %[1]d files\n", files) || requests != images {
					b.Fatalf("%d requests: %s", requests, got.Stderr)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*files), "µs/file")
			b.ReportMetric(float64(allocated)/float64(b.N*files), "B/file")
		})
	}
	for _, overlays := range []int{200, 2000} {
		b.Run(fmt.Sprint(overlays, "-overlays"), func(b *testing.B) {
			r := registrytest.New(b)
			contents := map[string]string{"base/kustomization.yaml": "resources: [pod.yaml]", "base/pod.yaml": podManifest("app:1")}
			for i := range overlays {
				name := fmt.Sprint("app", i%images)
				r.Push(name + ":1")
				contents[fmt.Sprint(i, "/kustomization.yaml")] = fmt.Sprintf("resources: [../base]\nimages: [{name: app, newName: %q}]", r.Image(name))
			}
			for b.Loop() {
				b.StopTimer()
				config := project(b, r, contents)
				b.StartTimer()
				got := withInput(b, "", "pin", "--config", config, ".")
				if requests := r.Counts().Manifests(); got.Stderr != fmt.Sprintf("pinned %[1]d images in %[1]d files\n", overlays) || requests != images {
					b.Fatalf("%d requests: %s", requests, got.Stderr)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*overlays), "µs/overlay")
		})
	}
}

func TestADiffMarksTheEndOfANameWithASpace(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:1")
	config := project(t, r, map[string]string{"my pod.yaml": podManifest(r.Image("app:1"))})
	header, _, _ := strings.Cut(execute(t, "pin", "--config", config, "--diff", ".").Stdout, "@@")
	equal(t, "header", header, "--- my pod.yaml\t\n+++ my pod.yaml\t\n")
}

func TestPinListsWhatItMustLeaveAlone(t *testing.T) {
	r := registrytest.New(t)
	r.Push("new:2")
	good := r.Pinned("app:1")
	broken := strings.Replace(podManifest(r.Image("app:latest")), "{name: web}", "{name: web, annotations: {"+policy.BreakGlassAnnotation+": outage}}", 1)
	files := map[string]string{"glass.yaml": broken + "  - {name: c1, image: " + r.Image("app:1") + "}\n", "old.yaml": podManifest(r.Image("old:1"))}
	config := project(t, r, files)
	servicetest.WriteFile(t, config, contentOf(t, config)+fmt.Sprintf("breakGlass: {namespaces: [default]}\nrewrites: [{from: %q, to: %q}]", r.Image("old:1"), r.Image("new:2")))
	equal(t, "pin", execute(t, "pin", "--config", config, "."), outcome{Stdout: "glass.yaml:7: " + good + "\n", Stderr: strings.ReplaceAll(
		`glass.yaml:6: skipped: the image "REG/app:latest" cannot be pinned, and its object is exempt (break-glass): ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest
old.yaml:6: skipped: the image "REG/old:1" is rewritten to REG/new:2, which a digest would prevent; to pin it, write that in its place
pinned 1 image in 1 file
`, "REG", r.Host)})
	equal(t, "the rewritten image", contentOf(t, "old.yaml"), files["old.yaml"])
}

func TestPinThroughAServerAppliesTheNamespaceAndAsksOnce(t *testing.T) {
	r := registrytest.New(t)
	pinned := r.Pinned("app:dev")
	server := servicetest.Start(t, servicetest.Allow(r)+"namespaces: [{match: [prod], forbiddenTags: [dev]}]").URL(service.MainPort)
	input := podManifest(r.Image("app:dev"))
	if got := withInput(t, input, "pin", "--server", server, "--namespace", "prod", "-"); got.Code != 1 || reasonIn(got.Stderr) != image.ForbiddenTag {
		t.Errorf("in prod: got %+v", got)
	}
	input += "---\n" + strings.Replace(input, "{name: web}", "{name: web, namespace: other}", 1)
	equal(t, "two namespaces", withInput(t, input, "pin", "--server", server, "-"), outcome{Stdout: strings.ReplaceAll(input, r.Image("app:dev"), pinned)})
	equal(t, "lookups", r.Counts().Heads, 1)
}

func TestPinThroughAServerThatHidesItsPolicy(t *testing.T) {
	d := digest.FromString("app")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/v1/resolve" {
			http.NotFound(w, req)
			return
		}
		_, _ = fmt.Fprintf(w, `{"results":[{"image":"a.test/app:1","pinned":"a.test/app:1@%[1]s","digest":"%[1]s"}]}`, d)
	}))
	defer server.Close()
	equal(t, "pin", withInput(t, podManifest("a.test/app:1"), "pin", "--server", server.URL, "-"), outcome{
		Stdout: podManifest("a.test/app:1@" + d.String()),
		Stderr: "warning: the server's policy cannot be read: " + server.URL + "/v1/policy answered HTTP 404; its exceptions and rewrites are not applied\n",
	})
}

func TestPinWaitsOutARateLimit(t *testing.T) {
	r, limit := registrytest.New(t), rate.NewLimiter(1, 1)
	var input, want string
	for _, name := range []string{"a:1", "b:1", "c:1"} {
		input += "FROM " + r.Image(name) + "\n"
		want += "FROM " + r.Pinned(name) + "\n"
	}
	r.Intercept(registrytest.OnManifests(func(w http.ResponseWriter, req *http.Request) bool {
		return !limit.Allow() && registrytest.Status(http.StatusTooManyRequests)(w, req)
	}))
	equal(t, "pin", withInput(t, input, "pin", "--config", project(t, r, nil), "-"), outcome{Stdout: want})
}
