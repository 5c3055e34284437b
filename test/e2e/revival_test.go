//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestNoOldBuildComesBackInSilence(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "")
	fix := func(t *testing.T, three trio) string {
		t.Helper()
		fixed := three.moveTag()
		three.roll(t, "restart")
		three.awaitRunning(t, fixed)
		w.awaitPins(t, three.tag, 2*len(trioKinds))
		three.moveTag() // so that resolving afresh would show
		return fixed
	}

	for name, loseRestart := range map[string]func(*testing.T, trio){
		"replace": func(t *testing.T, three trio) { w.Tool("kubectl", three.manifest(), "replace", "-f", "-").OK(t) },
		"flux":    func(t *testing.T, three trio) { three.applyAsFlux(t) },
	} {
		t.Run(name+" keeps the fix", func(t *testing.T) {
			three := w.startTrio(t, name)
			fixed := fix(t, three)
			loseRestart(t, three)
			for _, name := range three.names() {
				equal(t, "the annotations of "+name, w.Field(name, ".spec.template.metadata.annotations"), "")
			}
			three.awaitRollouts(t)
			three.awaitRunning(t, fixed)
			allRun(t, three.renew(t, 2), fixed)
			three.awaitOneEventEach(t, "PinReplaced", "only lost a restart annotation")
			equal(t, "OlderBuild Events", len(three.events("OlderBuild")), 0)
		})
	}

	t.Run("undo goes back, and says how to go forward", func(t *testing.T) {
		three := w.startTrio(t, "undone")
		fixed := fix(t, three)
		warnings := three.roll(t, "undo")
		three.awaitRunning(t, three.first)
		three.awaitOneEventEach(t, "OlderBuild", "older build "+digestIn(three.first), "--to-revision=2")
		commands := regexp.MustCompile(`run: kubectl (.*)`).FindAllStringSubmatch(warnings, -1)
		equal(t, "warnings", len(commands), len(trioKinds))
		for _, command := range commands {
			out := w.Kubectl(strings.Fields(command[1])...)
			equal(t, "a warning on the way forward", strings.Contains(out.OK(t)+out.Stderr, "older build"), false)
		}
		three.awaitRollouts(t)
		three.awaitRunning(t, fixed)
		letLooksPass()
		three.awaitOneEventEach(t, "OlderBuild")
	})

	t.Run("so does the return to another template", func(t *testing.T) {
		three := w.startTrio(t, "returned")
		fixed := three.moveTag()
		w.Apply(strings.ReplaceAll(three.manifest(), "name: web, ", "name: web, args: [new], ")).OK(t)
		three.awaitRollouts(t)
		three.awaitRunning(t, fixed)
		w.awaitPins(t, three.tag, 2*len(trioKinds))
		equal(t, "warnings", strings.Count(w.Apply(three.manifest()).Stderr, "goes back to the older build"), len(trioKinds))
		three.awaitRunning(t, three.first)
		three.awaitOneEventEach(t, "OlderBuild")
	})
}
