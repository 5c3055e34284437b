//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

var (
	overlayNames  = []string{"dev", "prod", "edge"}
	renderedImage = regexp.MustCompile(`(?:image|reference): "?([^\s"]+)`)
)

// randomOverlays writes a base, a component, a layer between, and the overlays, into a new folder.
func randomOverlays(t *testing.T, random *rand.Rand, host string) string {
	dir := t.TempDir()
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	name := func() string { return host + "/" + pick("a", "a", "b", "c") }
	image := func() string { return name() + pick(":1", ":2") }
	suffixes := 0
	images := func() string {
		var entries []string
		for range random.IntN(3) {
			change := pick("newName: "+name(), "newName: "+name(), `newTag: "3"`, "newName: "+name()+"|newTag: '2'", "tagSuffix: x")
			if strings.HasPrefix(change, "tagSuffix") {
				if suffixes++; suffixes > 2 {
					continue
				}
			}
			entry := "name: " + name() + "|" + change
			entries = append(entries, pick("- "+strings.ReplaceAll(entry, "|", "\n  "), "- {"+strings.ReplaceAll(entry, "|", ", ")+"}"))
		}
		return pick("images", "images", "imageTags") + ":\n" + strings.Join(entries, "\n") + "\n"
	}
	write := func(folder, text string) {
		if random.IntN(3) == 0 {
			container := pick("name: web, image: "+image(), "name: "+folder+", image: "+image(), "name: side, $patch: delete")
			rig.WriteFile(t, dir, folder+"/patch.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: shop}\nspec: {template: {spec: {containers: [{"+container+"}]}}}\n")
			text += pick("patchesStrategicMerge: [patch.yaml]\n", "patches: [{path: patch.yaml}]\n", "patches: [{path: patch.yaml, target: {kind: Deployment}}]\n")
		}
		rig.WriteFile(t, dir, folder+"/"+pick("kustomization.yaml", "kustomization.yml", "Kustomization"), text+pick("", images(), images()))
	}
	rig.WriteFile(t, dir, "base/app.yaml", fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: web, image: %q}, {name: side, image: %q}], volumes: [{name: v, image: {reference: %q}}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: job}
spec: {jobTemplate: {spec: {template: {spec: {initContainers: [{name: i, image: %q}], volumes: [{name: v, image: {reference: %q}}]}}}}}
`, image(), image(), image(), image(), image()))
	write("base", "resources: [app.yaml]\n")
	write("part", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {a: b}\n")
	write("middle", "namePrefix: m-\nresources: [../base]\n")
	write("dev", pick("resources", "bases")+": [../base]\n")
	write("prod", "resources: [../middle]\nnamespace: prod\n")
	write("edge", "resources: ["+pick("../base", "../middle")+"]\ncomponents: [../part]\n")
	return dir
}

func builtImages(t *testing.T, dir string) []string {
	var images []string
	for _, match := range renderedImage.FindAllStringSubmatch(rig.Run(t, rig.Command(t.Context(), t, "kustomize", "build", dir)).OK(t), -1) {
		images = append(images, match[1])
	}
	slices.Sort(images)
	return images
}

func TestKustomizeBuildsWhatWasCheckedAndPinned(t *testing.T) {
	t.Parallel()
	registry := registrytest.New(t)
	config := rig.WriteFile(t, t.TempDir(), "policy.yaml", servicetest.Allow(registry))
	denyAll := rig.WriteFile(t, t.TempDir(), "policy.yaml", "registries: {allow: [nothing.example]}")
	pinned := map[string]string{}
	pushAll := func() {
		for _, repository := range []string{"a:", "b:", "c:"} {
			for _, tag := range []string{"1", "2", "3"} {
				for suffixes := range 5 {
					name := repository + tag + strings.Repeat("x", suffixes)
					pinned[registry.Image(name)] = registry.Pinned(name)
				}
			}
		}
	}
	pushAll()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			dir := randomOverlays(t, rand.New(rand.NewPCG(seed, 1)), registry.Host)
			original := map[string][]string{}
			for _, overlay := range overlayNames {
				path := filepath.Join(dir, overlay)
				original[path] = builtImages(t, path)
				var report files.Report
				rig.Must(t, json.Unmarshal([]byte(rig.CLI(t, "check", "--config", denyAll, "-o", "json", path).Stdout), &report))
				var checked []string
				for _, finding := range report.Findings {
					checked = append(checked, finding.Image)
				}
				slices.Sort(checked)
				equal(t, overlay+": checked", strings.Join(checked, " "), strings.Join(original[path], " "))
			}
			// pin has every image either pinned to its own digest or, if that is allowed, untouched.
			pin := func(mayStay func(string) bool, args ...string) {
				rig.CLI(t, append([]string{"pin", "--config", config}, args...)...).OK(t)
				for _, path := range slices.Sorted(maps.Keys(original)) {
					var tagged []string
					for _, got := range builtImages(t, path) {
						name, _, _ := strings.Cut(got, "@")
						if tagged = append(tagged, name); got != pinned[name] && (got != name || !mayStay(name)) {
							t.Errorf("after pin %v, %s has %s, not %s", args, path, got, pinned[name])
						}
					}
					slices.Sort(tagged)
					equal(t, path, strings.Join(tagged, " "), strings.Join(original[path], " "))
				}
			}
			never := func(string) bool { return false }
			if seed%2 == 0 {
				pin(func(name string) bool { return !strings.Contains(name, "/a:") }, "--only", registry.Image("a"), dir)
			}
			pin(never, dir)
			rig.CLI(t, "pin", "--config", config, "--exit-code", dir).OK(t)
			if seed%4 < 2 {
				pushAll()
				pin(never, "--update", dir)
			}
		})
	}
}
