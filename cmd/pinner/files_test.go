package main

import (
	"fmt"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func mustHave(t *testing.T, got outcome, code int, parts ...string) {
	t.Helper()
	for _, part := range append(parts, "") {
		if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, part) {
			t.Fatalf("want exit %d and %q, got %+v", code, part, got)
		}
	}
}

func TestASkipChangesTheExitCodeOnlyUnderStrict(t *testing.T) {
	r := registrytest.New(t)
	config := project(t, r, map[string]string{
		"excepted/pod.yaml": podManifest("local/app:1"),
		"variable/pod.yaml": podManifest("app:${TAG}"),
		"glass/pod.yaml":    strings.Replace(podManifest("app"), "{name: web}", "{annotations: {pinner.image-policy.k8s.io/break-glass: now}}", 1),
		"clean/pod.yaml":    podManifest(r.Pinned("app:1")),
	})
	servicetest.WriteFile(t, config, contentOf(t, config)+"exceptions: [{name: local, images: [docker.io/local], effect: Skip}]\nbreakGlass: {namespaces: [default]}")
	for _, command := range []string{"check", "pin"} {
		for folder, why := range map[string]string{"excepted": `is under the exception "local" (Skip)`, "variable": "has a variable", "glass": "is exempt (break-glass)"} {
			mustHave(t, execute(t, command, "--config", config, folder), 0, "pod.yaml:6: skipped: ", why)
			mustHave(t, execute(t, command, "--config", config, "--strict", folder), 1, why)
		}
		mustHave(t, execute(t, command, "--config", config, "--strict", "--include", " Helm,ALL", "clean"), 0)
		mustHave(t, execute(t, command, "--include", "charts", "clean"), 2, `--include: "charts" is not one of [helm ci defaults], or all`)
	}
}

func TestKeepGoingAndOnly(t *testing.T) {
	r := registrytest.New(t)
	one, two := r.Pinned("team/one:1"), r.Pinned("two:1")
	dockerfile := func(first, second string) string {
		return fmt.Sprintf("FROM %s\nFROM %s\nFROM %s\n", first, second, r.Image("missing:1"))
	}
	config := project(t, r, map[string]string{"Dockerfile": dockerfile(r.Image("team/one:1"), r.Image("two:1"))})
	mustHave(t, execute(t, "pin", "--config", config, "--only", r.Image("team"), "."), 0, "pinned 1 image in 1 file")
	equal(t, "--only", contentOf(t, "Dockerfile"), dockerfile(one, r.Image("two:1")))
	equal(t, "lookups", r.Counts().Manifests(), 1)
	mustHave(t, execute(t, "pin", "--config", config, "--only", "", "."), 2, "--only: ")

	mustHave(t, execute(t, "pin", "--config", config, "."), 1, "nothing was written")
	servicetest.WriteFile(t, "broken.yaml", "apiVersion: [")
	mustHave(t, execute(t, "pin", "--config", config, "--keep-going", "."), 2, "broken.yaml:", "Dockerfile:3: ", "NotFound", "pinned 1 image in 1 file")
	equal(t, "--keep-going", contentOf(t, "Dockerfile"), dockerfile(one, two))
}

func TestExclude(t *testing.T) {
	r := registrytest.New(t)
	bad := podManifest("nginx")
	project(t, r, map[string]string{"testdata/a.yaml": bad, "a/testdata/b/c.yaml": bad, "charts/x/ci/a.yaml": bad, "a/b.test.yaml": bad, "a/testdata.yaml": bad})
	got := execute(t, "check", "--offline", "--exclude", "testdata/", "--exclude", "./charts/*/ci", "--exclude", "*.test.yaml", ".", "a/b.test.yaml")
	mustHave(t, got, 1, "a/testdata.yaml:6: ", "checked 1 image")
	mustHave(t, execute(t, "check", "--exclude", "[", "."), 2, `--exclude: "[" is no pattern`)
}

func TestLockKeepsGoingAndThenPrunesNothing(t *testing.T) {
	r := registrytest.New(t)
	r.Push("one:1")
	r.Push("two:1")
	config := project(t, r, map[string]string{"Dockerfile": "FROM " + r.Image("one:1")})
	mustHave(t, execute(t, "lock", "--config", config, "."), 0)
	servicetest.WriteFile(t, "Dockerfile", "FROM "+r.Image("two:1")+"\nFROM "+r.Image("one:latest"))
	mustHave(t, execute(t, "lock", "--config", config, "--keep-going", "--prune", "-o", "markdown", "."), 1,
		"pinner.lock has 2 images", "### pinner lock: 1 change", "| `"+r.Image("two:1")+"` |  | `sha256:", "| `Dockerfile:2` | ")
}

func TestMarkdownKeepsTextAsTextAndFitsAComment(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:1")
	config := project(t, r, map[string]string{"a|`@b<i>.yaml": podManifest("nginx"), "many/Dockerfile": strings.Repeat("FROM nginx\n", 2000), "good/pod.yaml": podManifest(r.Image("app:1"))})
	got := execute(t, "check", "--offline", "-o", "markdown", ".")
	mustHave(t, got, 1, "### pinner check: checked 2002 images", "| `a\\|'@b<i>.yaml:6` | `Deny` | `", " more.\n")
	equal(t, "it fits", len(got.Stdout) < 65_536, true)
	mustHave(t, execute(t, "pin", "--config", config, "--diff", "-o", "markdown", "good"), 0, "a digest for 1 image in 1 file", "| `good/pod.yaml:6` | `"+r.Image("app:1@sha256:"))
}

func TestADiffShowsNoOtherLineOfDotEnv(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:2")
	config := project(t, r, map[string]string{".env": "PASSWORD=hunter2\nTAG=2\nKEY=hunter2\n", "compose.yaml": "services: {a: {image: '" + r.Image("app:${TAG:-1}") + "'}}"})
	got := execute(t, "pin", "--config", config, "--include", "all", "--diff", ".")
	mustHave(t, got, 0, "+TAG=2@sha256:")
	equal(t, got.Stdout, strings.Contains(got.Stdout, "hunter2"), false)
	servicetest.WriteFile(t, ".env", "TAG=latest\n")
	mustHave(t, execute(t, "check", "--config", config, "--include", "all", "compose.yaml"), 1, ".env:1: Deny", "ForbiddenTag")
}

func TestAnUntaggedImageIsRefreshedOnlyWithAnyTag(t *testing.T) {
	r := registrytest.New(t)
	from := func() string { return "FROM " + r.Image("static@") + r.Push("static:latest").String() }
	old := from()
	config := project(t, r, map[string]string{"Dockerfile": "FROM " + r.Image("static")})
	mustHave(t, execute(t, "pin", "--config", config, "--any-tag", "."), 0)
	moved := from()
	mustHave(t, execute(t, "pin", "--config", config, "--update", "."), 0)
	equal(t, "--update", contentOf(t, "Dockerfile"), old)
	mustHave(t, execute(t, "pin", "--config", config, "--update", "--any-tag", "."), 0)
	equal(t, "--update --any-tag", contentOf(t, "Dockerfile"), moved)
}

func TestARepeatedKeyIsRefusedOnlyIfAnImageIsAmbiguous(t *testing.T) {
	r := registrytest.New(t)
	pinned, config := r.Pinned("app:1"), project(t, r, nil)
	pod := podManifest(r.Image("app:1"))
	for _, harmless := range []string{"  volumes: []\n  volumes: [{name: v, emptyDir: {}}]\n", "metadata: {name: other}\nkind: Pod\n"} {
		equal(t, harmless, withInput(t, pod+harmless, "pin", "--config", config, "-"), outcome{Stdout: podManifest(pinned) + harmless})
	}
	for _, ambiguous := range []string{"  containers: []\n", "  - {image: a:1, image: b:1}\n", "kind: Service\n"} {
		mustHave(t, withInput(t, pod+ambiguous, "pin", "--config", config, "-"), 2, "-:7: the key ", "is given twice")
	}
}

func TestLargeFiles(t *testing.T) {
	numbers := "[" + strings.Repeat("1,", 2_500_000) + "1]"
	padding := strings.Repeat("---\napiVersion: v1\nkind: Secret\n", 5000)
	project(t, registrytest.New(t), map[string]string{
		"data/data.json":   `{"services": ` + numbers + "}",
		"schema/api.json":  `{"apiVersion": "1", "data": ` + numbers + "}",
		"list/pods.yaml":   podManifest("a:1") + "  x: " + numbers,
		"stream/late.yaml": padding + "---\n" + podManifest("nginx"),
		"broken/late.yaml": padding + "---\n\ta: b",
	})
	check := func(folder string) outcome { return execute(t, "check", "--offline", folder) }
	equal(t, "data", check("data"), outcome{Stderr: "checked 0 images: 0 findings\n"})
	mustHave(t, check("schema"), 0, "api.json: skipped: it cannot be read: one document has more than a million values")
	mustHave(t, check("list"), 2, "pods.yaml:1: one document has more than a million values; split it")
	mustHave(t, check("stream"), 1, "late.yaml:15007: Deny")
	mustHave(t, check("broken"), 2, "late.yaml:15002: ")
}

func TestSARIFHasItsSchemaAndNamesStandardInput(t *testing.T) {
	got := withInput(t, "FROM nginx\nFROM a:$TAG", "check", "--offline", "-o", "sarif", "-")
	mustHave(t, got, 1, `"$schema": "https://json.schemastore.org/sarif-2.1.0.json"`, `"uri": "stdin"`, `"level": "note"`)
}
