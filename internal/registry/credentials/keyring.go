package credentials

import (
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
)

// hubFallback is the key that "docker login" writes for Docker Hub, normalised.
const hubFallback = "index.docker.io"

// entry is a login and the repositories that it is for.
type entry struct {
	key        string
	labels     []string
	port, path string
	login      Login
}

// keyring matches as the kubelet does, quirks included: whatever it would not
// send to the registry must not get a pod admitted.
type keyring []entry

// add passes over a key that does not parse.
func (k *keyring) add(key string, login Login) {
	if !strings.HasPrefix(key, "https://") && !strings.HasPrefix(key, "http://") {
		key = "https://" + key
	}
	u, err := url.Parse(key)
	if err != nil {
		return
	}
	prefix := u.Path
	if strings.HasPrefix(prefix, "/v1/") || strings.HasPrefix(prefix, "/v2/") {
		prefix = prefix[len("/v1"):]
	}
	if prefix == "/" {
		prefix = ""
	}
	labels, port := splitHost(u.Host)
	*k = append(*k, entry{key: u.Host + prefix, labels: labels, port: port, path: prefix, login: login})
}

func splitHost(hostPort string) (labels []string, port string) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = hostPort
	}
	return strings.Split(host, "."), port
}

// match returns the logins for repo, those with the most specific key first.
func (k keyring) match(repo Repo) []Login {
	if len(k) == 0 {
		return nil
	}
	labels, port := splitHost(repo.Host)
	var matches, fallbacks keyring
	for _, e := range k {
		switch {
		case e.port == port && strings.HasPrefix("/"+repo.Path, e.path) && slices.EqualFunc(e.labels, labels, matchLabel):
			matches = append(matches, e)
		case e.key == hubFallback && repo.Host == image.DockerHub:
			fallbacks = append(fallbacks, e)
		}
	}
	if matches == nil {
		matches = fallbacks
	}
	slices.SortStableFunc(matches, func(a, b entry) int { return strings.Compare(b.key, a.key) })
	logins := make([]Login, len(matches))
	for i, e := range matches {
		logins[i] = e.login
	}
	return logins
}

func matchLabel(glob, label string) bool {
	ok, _ := path.Match(glob, label) // a malformed glob matches nothing
	return ok
}
