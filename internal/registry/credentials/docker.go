package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	helperclient "github.com/docker/docker-credential-helpers/client"
	helpers "github.com/docker/docker-credential-helpers/credentials"
	"github.com/google/go-containerregistry/pkg/authn"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy/textfile"
)

const (
	dockerConfigTTL = time.Minute
	helperTTL       = 5 * time.Minute
	hubServerURL    = "https://index.docker.io/v1/"

	// Runs of helpers at once: in all, and for one tenant.
	maxHelperRuns  = 4
	helperRunsEach = 2
)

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
	origin := "the login in the Docker config"
	if name := filepath.Base(path); name != dockerConfigName {
		origin = "the login in " + image.Quote(name)
	}
	config := dockerConfig{helpers: map[string]string{}, store: file.CredsStore}
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		if login := NewLogin(origin, file.Auths[key]); !login.IsAnonymous() {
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
func runHelper(ctx context.Context, q helperQuery) (Login, time.Duration, error) {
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
