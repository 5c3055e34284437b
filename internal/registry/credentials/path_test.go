package credentials_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// Every choice of files is tried, with each choice of variables, and crane's keychain judges.
func TestTheFileOfLoginsIsTheOneThatCraneReads(t *testing.T) {
	files := []string{
		"docker/config.json", "home/.docker/config.json", "named.json",
		"run/containers/auth.json", "xdg/containers/auth.json", "home/.config/containers/auth.json",
	}
	variables := [][2]string{{"DOCKER_CONFIG", "docker"}, {"REGISTRY_AUTH_FILE", "named.json"}, {"XDG_RUNTIME_DIR", "run"}, {"XDG_CONFIG_HOME", "xdg"}}
	root := t.TempDir()
	t.Setenv("HOME", filepath.Join(root, "home"))
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	for present := range 1 << len(files) {
		for i, file := range files {
			path := filepath.Join(root, file)
			_ = os.Remove(path)
			if present&(1<<i) != 0 {
				_ = os.MkdirAll(filepath.Dir(path), 0o700)
				servicetest.WriteFile(t, path, fmt.Sprintf(`{"auths":{"reg.example":{"username":"user","password":%q}}}`, file))
			}
		}
		for set := range 1 << len(variables) {
			for i, variable := range variables {
				t.Setenv(variable[0], "")
				if set&(1<<i) != 0 {
					t.Setenv(variable[0], filepath.Join(root, variable[1]))
				}
			}
			if got, want := pinnersPassword(t), cranesPassword(t); got != want {
				t.Fatalf("files %06b, variables %04b: pinner read %q, and crane %q", present, set, got, want)
			}
		}
	}
}

func pinnersPassword(t *testing.T) string {
	finder := credentials.NewFinder(credentials.Options{DockerConfig: credentials.DockerConfigPath(), Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	found := finder.Keychain(credentials.Pod{}, nil).Find(t.Context(), credentials.Repo{Host: "reg.example", Path: "app"}, time.Time{})
	if len(found.Logins) == 0 {
		return ""
	}
	return found.Logins[0].Auth().Password
}

func cranesPassword(t *testing.T) string {
	if os.Getenv("DOCKER_CONFIG") == "" {
		// Docker's library remembers the first home that it sees.
		if home := filepath.Join(os.Getenv("HOME"), ".docker"); exists(filepath.Join(home, "config.json")) {
			t.Setenv("DOCKER_CONFIG", home)
		}
	}
	login, err := authn.DefaultKeychain.Resolve(name.MustParseReference("reg.example/app").Context())
	if err != nil {
		t.Fatal(err)
	}
	auth, err := login.Authorization()
	if err != nil {
		t.Fatal(err)
	}
	return auth.Password
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestADockerConfigThatComesLaterIsStillRead(t *testing.T) {
	dir := t.TempDir()
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, dir)
	}
	if got := credentials.DockerConfigPath(); got != filepath.Join(dir, "config.json") {
		t.Errorf("got %q", got)
	}
}
