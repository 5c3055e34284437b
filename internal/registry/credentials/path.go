package credentials

import (
	"cmp"
	"os"
	"path/filepath"
)

const (
	dockerConfigName = "config.json"
	podmanAuthName   = "containers/auth.json"
)

// DockerConfigPath is the one file that holds the user's logins, chosen as crane
// does: Podman's counts only if Docker has none. With no file at all it is where
// Docker would write one, or "" if there is no home.
func DockerConfigPath() string {
	home, _ := os.UserHomeDir() // empty if there is none
	inHome := under(home, ".docker/"+dockerConfigName)
	docker := cmp.Or(under(os.Getenv("DOCKER_CONFIG"), dockerConfigName), inHome)
	if isFile(docker) || isFile(inHome) {
		return docker
	}
	for _, podman := range []string{
		os.Getenv("REGISTRY_AUTH_FILE"),
		under(os.Getenv("XDG_RUNTIME_DIR"), podmanAuthName),
		under(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), under(home, ".config")), podmanAuthName),
	} {
		if isFile(podman) {
			return podman
		}
	}
	return docker
}

// under gives "" for an unset dir, and never a path in the working directory.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
