package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/service/demo"
)

func TestDemoShowsEightThings(t *testing.T) {
	got := execute(t, "demo")
	got.Stdout = regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(got.Stdout, "HOST")
	got.Stdout = regexp.MustCompile(`sha256:[0-9a-f]{64}`).ReplaceAllString(got.Stdout, "DIGEST")
	equal(t, "demo", got, outcome{Stderr: "\nTo send requests of your own: pinner demo --keep\n", Stdout: `pinner is running at http://HOST and allows one registry, an embedded one at HOST.

1. A pod is pinned to the digest behind its tag (POST /mutate)
   image    HOST/shop:1.4.2
   allowed  HOST/shop:1.4.2@DIGEST

2. latest is denied, although the registry has it (POST /validate)
   image    HOST/shop:latest
   denied   container "web", image "HOST/shop:latest": ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest

3. A tag that does not exist is denied (POST /validate)
   image    HOST/shop:1.4.3
   denied   container "web", image "HOST/shop:1.4.3": NotFound: registry HOST has no shop:1.4.3; check the spelling, or push it first

4. A registry off the allow-list is denied, and never contacted (POST /validate)
   image    registry.example/miner:1
   denied   container "web", image "registry.example/miner:1": RegistryNotAllowed: Images from a non whitelisted registry are not allowed; use an allowed registry, or have registry.example/miner added to registries.allow

5. The ImagePolicyWebhook backend applies the same rules (POST /image_policy)
   image    HOST/shop:1.4.2
   allowed  HOST/shop:1.4.2@DIGEST

6. Release tools ask the resolve API (GET /v1/resolve)
   image    HOST/shop:1.4.2
   allowed  HOST/shop:1.4.2@DIGEST

7. bank must be signed, and this build is (GET /v1/resolve)
   image    HOST/bank:2.0.0
   allowed  HOST/bank:2.0.0@DIGEST, signed by release

8. An unsigned build of bank is denied (POST /validate)
   image    HOST/bank:2.0.1
   denied   container "web", image "HOST/bank:2.0.1": Unverified: verify[0] wants a signature by release, and found none; have the digest signed at HOST/bank@DIGEST, or roll out a build that is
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
