package credentials_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// withDockerConfig replaces HOST with the registry's.
func withDockerConfig(t *testing.T, config string) private {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.json")
	f := newPrivate(t, func(o *service.Options) { o.DockerConfig = path })
	servicetest.WriteFile(t, path, strings.ReplaceAll(config, "HOST", f.registry.Host))
	return f
}

// installHelper puts docker-credential-test on PATH, and returns a function that
// lists the servers that it has been asked for.
func installHelper(t *testing.T, script string) func() string {
	t.Helper()
	dir := t.TempDir()
	asked := filepath.Join(dir, "asked")
	script = fmt.Sprintf("#!/bin/sh\necho \"$(cat)\" >>%s\n%s\n", asked, script)
	if err := os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() string {
		text, _ := os.ReadFile(asked)
		return strings.TrimSpace(string(text))
	}
}

func TestTheDockerConfigStandsForTheNodes(t *testing.T) {
	f := withDockerConfig(t, "\ufeff{\r\n"+`"auths": {"https://HOST": {"username": "user", "password": "correct:horse"}}}`)
	f.cluster.Put(kube.Secrets, secret("wrong", f.registry.Host, "wrong horse"))
	f.Admit(f.pod("wrong")).MustRun(t, f.pinned)
	f.registry.Expect(t, registrytest.Counts{Pings: 1, Tokens: 2, Heads: 2}) // one to see whether the manifest is open
}

func TestAnIdentityTokenIsExchanged(t *testing.T) {
	f := withDockerConfig(t, `{"auths": {"HOST": {"identitytoken": "correct:horse"}}}`)
	f.registry.Private("app", "<token>", password)
	f.Admit(f.pod()).MustRun(t, f.pinned)
}

func TestAHelperIsAskedOnceAndOnlyForItsHosts(t *testing.T) {
	asked := installHelper(t, `echo '{"Username": "user", "Secret": "correct:horse"}'`)
	elsewhere := withDockerConfig(t, `{"credHelpers": {"other.example": "test"}}`)
	elsewhere.Admit(elsewhere.pod()).MustBeDenied(t, "Unauthorized")
	f := withDockerConfig(t, `{"credHelpers": {"HOST": "test"}}`)
	for range 3 {
		f.Admit(f.pod()).MustRun(t, f.pinned)
		f.Advance(time.Minute)
	}
	if got := asked(); got != f.registry.Host {
		t.Errorf("the helper was asked for %q", got)
	}
}

func TestAStoreWithNoLoginMeansAnonymous(t *testing.T) {
	installHelper(t, "echo credentials not found in native keychain; exit 1")
	f := withDockerConfig(t, `{"credsStore": "test"}`)
	want := f.registry.Pinned("public:1")
	if a := f.Run(f.registry.Image("public:1")).MustRun(t, want); a.Warnings != nil {
		t.Error(a.Warnings)
	}
}

func TestABrokenSourceIsNamedAndSparesPublicImages(t *testing.T) {
	installHelper(t, "echo correct:horse; exit 1")
	for config, want := range map[string]string{
		`{"credsStore": "test"}`:     `the credential helper "test" could not be read: it failed`,
		`{"auths": "correct:horse"}`: "config.json is malformed",
	} {
		f := withDockerConfig(t, config)
		f.Admit(f.pod()).MustBeDenied(t, "Unavailable", want)
		public := f.registry.Pinned("public:1")
		f.Run(f.registry.Image("public:1")).MustRun(t, public).MustWarn(t, want)
	}
}

func TestAnAbsentHelperIsNamedAndIsNoOutage(t *testing.T) {
	f := withDockerConfig(t, `{"credsStore": "absent"}`)
	f.Admit(f.pod()).MustBeDenied(t, "Unauthorized", `the credential helper "absent" could not be read: it is not on PATH`)
	f.Run(f.registry.Image("public:typo")).MustBeDenied(t, "NotFound")
}

func TestAMissingTagStaysMissingBesideABrokenSource(t *testing.T) {
	installHelper(t, "exit 1")
	f := withDockerConfig(t, `{"credsStore": "test"}`)
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, password))
	pod := f.pod("login")
	pod.Spec.Containers[0].Image = f.registry.Image("app:typo")
	f.Admit(pod).MustBeDenied(t, "NotFound")
}

func TestAnExpiredLoginIsRenewedOrElseIsAnOutage(t *testing.T) {
	next := filepath.Join(t.TempDir(), "next")
	installHelper(t, ". "+next)
	servicetest.WriteFile(t, next, `echo '{"Username": "user", "Secret": "correct:horse"}'`)
	f := withDockerConfig(t, `{"credsStore": "test"}`)
	f.Admit(f.pod()).MustRun(t, f.pinned)

	f.Advance(15 * time.Minute)
	f.registry.Private("app", "user", "new horse")
	servicetest.WriteFile(t, next, "exit 1")
	f.Admit(f.pod()).MustRun(t, f.pinned).MustWarn(t, "stale")
	other := f.registry.Pinned("app:2")
	f.Run(f.registry.Image("app:2")).MustBeDenied(t, "Unavailable", "it failed")

	f.Advance(time.Minute)
	servicetest.WriteFile(t, next, `sleep 1.2; echo '{"Username": "user", "Secret": "new horse"}'`)
	f.Run(f.registry.Image("app:2")).MustRun(t, other)

	f.Advance(15 * time.Minute)
	f.registry.Private("app", "user", "withheld horse")
	servicetest.WriteFile(t, next, `echo '{"Username": "user", "Secret": "new horse"}'`)
	f.Admit(f.pod()).MustBeDenied(t, "Unauthorized")
}

func TestAHangingHelperLeavesTimeForTheRegistry(t *testing.T) {
	installHelper(t, "exec sleep 10")
	f := withDockerConfig(t, `{"credsStore": "test"}`)
	f.registry.Push("public:1")
	response := f.Review("/validate?timeout=4s", servicetest.Create(servicetest.Pod(f.registry.Image("public:1"))))
	if !response.Allowed || !strings.Contains(strings.Join(response.Warnings, ""), "no answer in time") {
		t.Errorf("got %+v", response)
	}
}
