package rules_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestImageRules(t *testing.T) {
	r := registrytest.New(t)
	const good = `{"os": "linux", "architecture": "amd64", "created": "2020-01-01T00:00:00Z", "config": {"User": "app", "Labels": {"a": "b"}}, "rootfs": {"diff_ids": ["sha256:base"]}}`
	p := servicetest.Start(t, servicetest.Allow(r)+`imageRules:
  - {name: non-root, images: ["*"], condition: 'image.user != ""', message: set USER}
  - {images: ["*"], exclude: ["`+r.Image("multi")+`"], condition: 'image.labels.a == "b" && image.size == 1000 && image.created < now && image.layers == ["sha256:base"] && has(image.annotations.build)'}
  - {name: arm, images: ["`+r.Image("multi")+`"], condition: 'image.platforms == ["linux/amd64", "linux/arm64"]'}`)
	mustRefuse := func(pinned, reason, part string) {
		t.Helper()
		if got := p.Run(pinned); got.Allowed || !strings.Contains(got.Message, reason) || !strings.Contains(got.Message, part) {
			t.Errorf("want %s with %q, got %.300s", reason, part, got.Message)
		}
	}
	single := func(config string) string { return r.Image("app:1@") + r.PushConfigured("app:1", config).String() }
	pinned := single(good)
	p.Run(r.Image("app:1")).MustRun(t, pinned)
	r.Expect(t, registrytest.Counts{Pings: 1, Tokens: 1, Heads: 1, Gets: 2})
	p.Advance(5 * time.Minute)
	p.Run(pinned).MustRun(t, pinned)
	r.Expect(t, registrytest.Counts{})

	for config, refusal := range map[string]string{
		strings.Replace(good, `"app"`, `""`, 1):                               `non-root wants "image.user != \"\"", which is false for "linux/amd64"; "set USER"`,
		strings.Replace(good, `"a"`, `"c"`, 1):                                `fails with "no such key: a"`,
		strings.Replace(good, `"User"`, `"U_ser"`, 1):                         "set USER",
		strings.Replace(good, `"app"`, `"app", "user": ""`, 1):                "malformed config",
		strings.Replace(good, `"b"`, `"`+strings.Repeat("b", 600<<10)+`"`, 1): "more than 512 KiB",
		strings.Repeat(" ", 10<<20) + good:                                    "more than 1 MiB",
	} {
		mustRefuse(single(config), "RuleFailed", refusal)
	}

	index := func(children map[string]digest.Digest) string {
		return r.Image("multi:1@") + r.PushIndex("multi:1", children).String()
	}
	user, root := r.PushConfigured("multi:part", good), r.PushConfigured("multi:part", "{}")
	mustRefuse(index(map[string]digest.Digest{"amd64": user, "arm64": root}), "RuleFailed", `false for "linux/arm64"`)
	mustRefuse(index(map[string]digest.Digest{"amd64": user}), "RuleFailed", "arm wants")
	attested := r.Image("multi:1@") + r.PushRaw("multi:1", types.OCIImageIndex, fmt.Appendf(nil, `{"schemaVersion": 2, "manifests": [
		{"digest": %[1]q}, {"digest": %[1]q, "platform": {"os": "linux", "architecture": "arm64"}}, {"digest": %[2]q, "platform": {"os": "unknown", "architecture": "unknown"}}]}`, user, root)).String()
	p.Run(attested).MustRun(t, attested)
	many := map[string]digest.Digest{}
	for i := range 10 * registry.MaxPlatforms {
		many[fmt.Sprint("arch", i)] = user
	}
	mustRefuse(index(many), "RuleFailed", "more than 32 platforms")

	if reply := p.Do(http.MethodGet, "/v1/resolve?image="+single("{}"), nil); reply.Status != http.StatusForbidden || !strings.Contains(string(reply.Body), "RuleFailed") {
		t.Errorf("the resolve API gave %d %s", reply.Status, reply.Body)
	}
	r.Intercept(registrytest.Status(http.StatusBadGateway))
	mustRefuse(single(good), "Unavailable", "needs its config")
}
