package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestResolveIsTheSameDirectlyAndThroughAServer(t *testing.T) {
	r, other := registrytest.New(t), registrytest.New(t)
	child := digest.FromString("arm64")
	var index digest.Digest
	for _, name := range []string{"app:1", "app:latest"} {
		index = r.PushRaw(name, "application/vnd.oci.image.index.v1+json", fmt.Appendf(nil, `{"schemaVersion":2,"manifests":[{"digest":%q,"size":1,`+
			`"mediaType":"application/vnd.oci.image.manifest.v1+json","platform":{"os":"linux","architecture":"arm64"}}]}`, child))
	}
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasPrefix(req.URL.Path, "/v2/broken/") && registrytest.Status(http.StatusBadGateway)(w, req)
	})
	expand := strings.NewReplacer("REG", r.Host, "OTHER", other.Host, "INDEX", index.String(), "CHILD", child.String()).Replace
	p := servicetest.Start(t, servicetest.Allow(r))
	const missing = `pinner: image "REG/app:2": NotFound: registry REG has no app:2; check the spelling, or push it first` + "\n"
	for _, way := range [][]string{{"resolve", "--config", p.PolicyFile}, {"resolve", "--server", p.URL(service.MainPort)}} {
		for _, c := range []struct {
			args string
			want outcome
		}{
			{"REG/app:1 REG/app@CHILD", outcome{0, "REG/app:1@INDEX\nREG/app@CHILD\n", ""}},
			{"--any-tag REG/app", outcome{0, "REG/app:latest@INDEX\n", ""}},
			{"--platform linux/arm64 REG/app:1", outcome{0, "REG/app:1@CHILD\n", ""}},
			{"REG/app:2 REG/app:1", outcome{1, "REG/app:1@INDEX\n", missing}},
			{"REG/app", outcome{1, "", `pinner: image "REG/app": ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest` + "\n"}},
			{"OTHER/app:1", outcome{1, "", `pinner: image "OTHER/app:1": RegistryNotAllowed: Images from a non whitelisted registry are not allowed; ` +
				"use an allowed registry, or have OTHER/app added to registries.allow\n"}},
			{"REG/broken:1 REG/app:2", outcome{2, "", `pinner: image "REG/broken:1": Unavailable: registry REG answered HTTP 502; ` +
				"try again, or add mirrors under registries.hosts\n" + missing}},
		} {
			got := execute(t, slices.Concat(way, strings.Fields(expand(c.args)))...)
			equal(t, way[1]+" "+c.args, got, outcome{c.want.Code, expand(c.want.Stdout), expand(c.want.Stderr)})
		}

		got := execute(t, append(way, "-o", "json", r.Image("app:2"), r.Image("app:1"))...)
		var printed api.Results
		if err := json.Unmarshal([]byte(got.Stdout), &printed); err != nil || len(printed.Results) != 2 {
			t.Fatalf("%+v: %v", got, err)
		}
		equal(t, way[1]+" -o json", fmt.Sprintln(got.Code, printed.Results[0].Reason, printed.Results[1].Pinned), expand("1 NotFound REG/app:1@INDEX\n"))
	}
	equal(t, "requests to the registry off the list", other.Counts().Total(), 0)
}

func TestResolveAllowsAnyRegistryWithoutAPolicy(t *testing.T) {
	r := registrytest.New(t)
	equal(t, "outcome", execute(t, "resolve", r.Image("app:1")), refusal(fmt.Sprintf(
		"image %q: Unavailable: registry %s has a certificate from an unknown authority; set caFile under registries.hosts", r.Image("app:1"), r.Host)))
}

func TestResolveUsesTheCallersDockerLogins(t *testing.T) {
	r := registrytest.New(t)
	pinned := r.Pinned("private:1")
	r.Private("private", "user", "password")
	args := []string{"resolve", "--config", tempFile(t, servicetest.Allow(r)), r.Image("private:1")}
	equal(t, "exit code with no login", execute(t, args...).Code, 1)
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	servicetest.WriteFile(t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths":{%q:{"username":"user","password":"password"}}}`, r.Host))
	equal(t, "with a login", execute(t, args...), outcome{Stdout: pinned + "\n"})
}

func TestResolveFindsACAFileBesideThePolicy(t *testing.T) {
	r := registrytest.New(t)
	pinned := r.Pinned("app:1")
	config := filepath.Join(filepath.Dir(r.CAFile), "policy.yaml")
	servicetest.WriteFile(t, config, strings.Replace(servicetest.Allow(r), r.CAFile, filepath.Base(r.CAFile), 1))
	equal(t, "outcome", execute(t, "resolve", "--config", config, r.Image("app:1")), outcome{Stdout: pinned + "\n"})
}

func TestResolveRefusesUnusableSettings(t *testing.T) {
	r := registrytest.New(t)
	server := servicetest.Start(t, servicetest.Allow(r), func(o *service.Options) { o.APITokenFile = tempFile(t, "token") }).URL(service.MainPort)
	comment := tempFile(t, "# nothing\n")
	for _, c := range []struct {
		args    []string
		message string
	}{
		{[]string{"--platform", "arm64"}, `platform "arm64" is not os/architecture[/variant], such as linux/arm64`},
		{[]string{"--server", strings.TrimPrefix(server, "http://")}, "the server must be a URL such as https://pinner.example:8444, with no login in it"},
		{[]string{"--server", server}, `resolving through the server: HTTP 401; give one of its tokens, or a Kubernetes token for the audience pinner.dev, with --api-token-file`},
		{[]string{"--server", server, "--api-token-file", comment}, "--api-token-file: the file holds no token"},
		{[]string{"--server", server, "--server-ca", comment}, "--server-ca: the file holds no PEM certificate"},
	} {
		equal(t, strings.Join(c.args, " "), execute(t, append([]string{"resolve", r.Image("app:1")}, c.args...)...), refusal(c.message))
	}
}
