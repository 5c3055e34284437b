package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	helperclient "github.com/docker/docker-credential-helpers/client"
	helpers "github.com/docker/docker-credential-helpers/credentials"
	"github.com/google/go-containerregistry/pkg/authn"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/textfile"
)

const (
	dockerConfigTTL = time.Minute
	helperTTL       = 5 * time.Minute
	maxHelperRuns   = 4
	hubServerURL    = "https://index.docker.io/v1/"
)

// DockerConfigPath is where Docker keeps its logins, or "" if there is no home.
func DockerConfigPath() string {
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return filepath.Join(dir, "config.json")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".docker", "config.json")
	}
	return ""
}

type dockerConfig struct {
	keyring keyring
	// helpers are by host; store is the helper for every other host.
	helpers map[string]string
	store   string
}

func readDockerConfig(_ context.Context, path string) (dockerConfig, time.Duration, error) {
	data, err := textfile.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && strings.TrimSpace(string(data)) == "":
		return dockerConfig{}, dockerConfigTTL, nil
	case err != nil:
		return dockerConfig{}, 0, err
	}
	var file struct {
		Auths       map[string]authn.AuthConfig `json:"auths"`
		CredHelpers map[string]string           `json:"credHelpers"`
		CredsStore  string                      `json:"credsStore"`
	}
	if json.Unmarshal(data, &file) != nil { // its error may quote a login
		return dockerConfig{}, 0, fmt.Errorf("%s is malformed; log in again", path)
	}
	config := dockerConfig{helpers: map[string]string{}, store: file.CredsStore}
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		if login := NewLogin("the login in the Docker config", file.Auths[key]); !login.IsAnonymous() {
			config.keyring.add(strings.ToLower(key), login)
		}
	}
	for key, helper := range file.CredHelpers {
		if pattern, err := image.ParsePattern(key); err == nil {
			config.helpers[pattern.Host()] = helper
		}
	}
	return config, dockerConfigTTL, nil
}

// helperFor follows Docker: an entry under credHelpers wins, even an empty one.
func (c dockerConfig) helperFor(host string) string {
	if helper, listed := c.helpers[host]; listed {
		return helper
	}
	return c.store
}

// errNoHelper is no outage: like an absent Secret, it does not pass by itself.
var errNoHelper = errors.New("it is not on PATH")

type helperQuery struct{ helper, host string }

// runHelper returns the zero Login if the helper has none for the host.
func (f *Finder) runHelper(ctx context.Context, q helperQuery) (Login, time.Duration, error) {
	if err := f.helperRuns.Acquire(ctx, 1); err != nil {
		return Login{}, 0, err
	}
	defer f.helperRuns.Release(1)
	name, server := "docker-credential-"+q.helper, q.host
	if server == image.DockerHub {
		server = hubServerURL
	}
	if _, err := exec.LookPath(name); err != nil {
		return Login{}, 0, errNoHelper
	}
	found, err := helperclient.Get(func(args ...string) helperclient.Program {
		cmd := exec.CommandContext(ctx, name, args...) //nolint:gosec // named by the operator's Docker config
		cmd.WaitDelay = time.Second
		return program{cmd}
	}, server)
	switch {
	case helpers.IsErrCredentialsNotFound(err):
		return Login{}, helperTTL, nil
	case err != nil: // it holds the helper's output
		return Login{}, 0, errors.New("it failed; run it by hand to see why")
	}
	auth := authn.AuthConfig{Username: found.Username, Password: found.Secret}
	if found.Username == "<token>" {
		auth = authn.AuthConfig{IdentityToken: found.Secret}
	}
	return rotatingLogin("the login from "+name, auth), helperTTL, nil
}

type program struct{ *exec.Cmd }

func (p program) Input(in io.Reader) { p.Stdin = in }

// HasDockerConfig reports whether the file at path offers any login.
func HasDockerConfig(path string) bool {
	config, _, _ := readDockerConfig(context.Background(), path)
	return len(config.keyring)+len(config.helpers)+len(config.store) > 0
}
