//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// folder has files by their paths. § stands for one registry, and ¶ for another.
type folder map[string]string

// workspace is a folder with two registries, which give every name and tag its own digest.
type workspace struct {
	t           *testing.T
	dir, config string
	hosts       *strings.Replacer
	// pinned has each image with its digest.
	pinned     map[string]string
	registries []*registrytest.Registry
}

func newWorkspace(t *testing.T, files folder) *workspace {
	t.Helper()
	own, mirror := registrytest.New(t), registrytest.New(t)
	w := &workspace{t: t, dir: t.TempDir(), hosts: strings.NewReplacer("§", own.Host, "¶", mirror.Host), registries: []*registrytest.Registry{own, mirror}}
	mirror.Push("first:1") // so that the two are not in step
	w.moveTags()
	w.config = rig.WriteFile(t, t.TempDir(), "policy.yaml", fmt.Sprintf(
		"registries: {allow: [%q, %[3]q], hosts: [{host: %[1]q, caFile: %q}, {host: %q, caFile: %q}]}", own.Host, own.CAFile, mirror.Host, mirror.CAFile))
	for name, text := range files {
		w.write(name, text)
	}
	return w
}

func (w *workspace) moveTags() {
	w.pinned = map[string]string{}
	for _, r := range w.registries {
		for _, name := range []string{"shop:", "worker:", "db:"} {
			for _, tag := range []string{"1.4.0", "1.5.0", "1.6.0", "v1.4.0", "1.4.0-slim"} {
				w.pinned[r.Image(name+tag)] = r.Pinned(name + tag)
			}
		}
	}
}

func (w *workspace) write(name, text string) { rig.WriteFile(w.t, w.dir, name, w.hosts.Replace(text)) }
func (w *workspace) read(name string) string { return rig.ReadFile(w.t, filepath.Join(w.dir, name)) }

// run takes a command line, in which pinner gets the policy.
func (w *workspace) run(line string) rig.Output {
	w.t.Helper()
	words := strings.Fields(w.hosts.Replace(line))
	if words[0] == "pinner" {
		words = slices.Concat([]string{rig.Binary()}, words[1:], []string{"--config", w.config})
	}
	cmd := rig.Command(w.t.Context(), w.t, words[0], words[1:]...)
	cmd.Dir = w.dir
	return rig.Run(w.t, cmd)
}

// expect takes a renderer's command and its images, each with an @ if it must have its own digest.
func (w *workspace) expect(line, images string) {
	w.t.Helper()
	var want, got []string
	for written := range strings.FieldsSeq(w.hosts.Replace(images)) {
		if tagged, isPinned := strings.CutSuffix(written, "@"); isPinned {
			written = w.pinned[tagged]
		}
		want = append(want, written)
	}
	for _, match := range imageInChart.FindAllStringSubmatch(w.run(line).OK(w.t), -1) {
		got = append(got, match[1])
	}
	equal(w.t, line, strings.Join(got, " "), strings.Join(want, " "))
}

// renderCase is a folder, and what its renderers must print once it is pinned.
type renderCase struct {
	files folder
	// args replaces "." for pinner.
	args    string
	renders map[string]string
	// skips has a part of each line that lists something as skipped.
	skips []string
}

var notCompared = regexp.MustCompile(`@sha256:[0-9a-f]{64}|random: .*`)

func (c renderCase) run(t *testing.T) {
	t.Parallel()
	w, args := newWorkspace(t, c.files), " --include all "+cmp.Or(c.args, ".")
	before := map[string]string{}
	for line := range c.renders {
		before[line] = notCompared.ReplaceAllString(w.run(line).OK(t), "")
	}
	compare := func() {
		t.Helper()
		for line, images := range c.renders {
			w.expect(line, images)
			equal(t, "all else of "+line, notCompared.ReplaceAllString(w.run(line).OK(t), ""), before[line])
		}
	}
	first := w.run("pinner pin" + args)
	first.OK(t)
	compare()
	contains(t, first.Stderr, c.skips...)
	equal(t, "skips in "+first.Stderr, strings.Count(first.Stderr, ": skipped: "), len(c.skips))
	equal(t, "a second run under --strict", w.run("pinner pin --exit-code --strict"+args).Code, min(len(c.skips), 1))
	w.moveTags()
	w.run("pinner pin --update" + args).OK(t)
	compare()
}
