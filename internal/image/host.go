package image

import (
	"slices"
	"strconv"
	"strings"
)

// DockerHubAliases lists the other names of DockerHub.
func DockerHubAliases() []string {
	return []string{"index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"}
}

// CanonicalHost lowers the case of a host and folds Docker Hub's aliases.
func CanonicalHost(host string) string {
	host = strings.ToLower(host)
	if slices.Contains(DockerHubAliases(), host) {
		return DockerHub
	}
	return host
}

// looksLikeHost is the runtimes' test for the first segment of a name.
func looksLikeHost(segment string) bool {
	return segment == "localhost" || strings.ContainsAny(segment, ".:")
}

func splitPort(host string) (name, port string) {
	i := strings.LastIndexByte(host, ':')
	if i < 0 || strings.HasSuffix(host, "]") {
		return host, ""
	}
	return host[:i], host[i+1:]
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0 && len(port) <= len("65535")
}
