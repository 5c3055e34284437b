package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/service/demo"
)

func TestDemoTellsABuildsStory(t *testing.T) {
	got := execute(t, "demo")
	var builds []string
	got.Stdout = regexp.MustCompile(`sha256:[0-9a-f]{12}`).ReplaceAllStringFunc(got.Stdout, func(digest string) string {
		if !slices.Contains(builds, digest) {
			builds = append(builds, digest)
		}
		return fmt.Sprint("BUILD", slices.Index(builds, digest)+1)
	})
	got.Stdout = regexp.MustCompile(`until \S+`).ReplaceAllString(got.Stdout, "until TIME")
	equal(t, "demo", got, outcome{Stderr: "\nTo send requests of your own: pinner demo --keep\n", Stdout: `The real pinner, with an embedded registry and a simulated cluster:

1. A pod is pinned to the digest behind its tag
   pinned   shop:1.4.2@BUILD1

2. latest is denied, although the registry has it
   denied   ForbiddenTag: Images using latest tag are not allowed (no tag means latest)

3. Somebody pushes over the tag. The next rollout keeps the old build
   pinned   shop:1.4.2@BUILD1
   warning  the rule wait holds BUILD2 until TIME

4. The new build is banned, and cannot run even by its digest
   denied   DeniedDigest: the policy denies BUILD2 ("a miner")

5. The registry cleans the old build up. pinner says so before a pod fails
   Event    DigestGone: image "shop:1.4.2@BUILD1": the registry no longer has this digest, so a new node cannot pull it
`})
}

func TestDemoStaysUpForTheCommandThatItPrints(t *testing.T) {
	running := launch(t, "demo", "--keep", "-o", "json")
	command := running.await(t, `pinner (resolve --server http://127\.0\.0\.1:\d+ \S+)\n`)[0]
	var tour struct{ Steps []demo.Step }
	if err := json.Unmarshal([]byte(running.stdout.String()), &tour); err != nil || len(tour.Steps) != 5 {
		t.Fatalf("%s: %v", running.stdout.String(), err)
	}
	if got := execute(t, strings.Fields(command)...); got.Code != 0 || !strings.Contains(got.Stdout, "/shop:1.4.3@sha256:") {
		t.Errorf("%s: got %+v", command, got)
	}
	running.interrupt()
	equal(t, "exit code", running.wait().Code, 0)
}
