package image

import (
	_ "crypto/sha256" // go-digest accepts only algorithms that are linked in.
	_ "crypto/sha512"
	"errors"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

const (
	// DockerHub is the one spelling of Docker Hub's host after parsing.
	DockerHub = "docker.io"
	// DefaultTag is what a reference with neither tag nor digest means.
	DefaultTag = "latest"
	// MaxLength is above the longest reference that a node accepts.
	MaxLength = 1024

	officialPrefix = "library/"
	// maxHostName is the limit of DNS. It keeps every pinned form below MaxLength.
	maxHostName = 253
)

// Ref is a fully qualified image reference. It is immutable and comparable.
type Ref struct {
	name    string // host/path
	hostLen int
	tag     string
	digest  digest.Digest
}

func parse(s string) (Ref, *Problem) {
	switch {
	case s == "":
		return invalid("the reference is empty")
	case len(s) > MaxLength:
		return invalid("the reference is longer than " + strconv.Itoa(MaxLength) + " bytes")
	case isImageID(s):
		return invalid("an image ID names whatever one node has stored")
	}
	named, err := reference.ParseNormalizedNamed(s)
	if err != nil {
		return invalid(syntaxCause(s, err))
	}
	// "Foo/bar" parses with the host "Foo", which in lower case would turn into
	// a Docker Hub account.
	host, path := CanonicalHost(reference.Domain(named)), reference.Path(named)
	if !looksLikeHost(host) {
		return invalid("the first segment is neither a registry host nor a lower-case account name")
	}
	name, port := splitPort(host)
	switch {
	case len(name) > maxHostName:
		return invalid("the host is longer than " + strconv.Itoa(maxHostName) + " characters")
	case port != "" && !validPort(port):
		return invalid("the port is not between 1 and 65535")
	}
	if host == DockerHub && !strings.Contains(path, "/") {
		path = officialPrefix + path
	}
	if len(path) > reference.RepositoryNameTotalLengthMax {
		return invalid("the repository path is longer than 255 characters")
	}
	ref := Ref{name: host + "/" + path, hostLen: len(host)}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.digest = digested.Digest()
	}
	// Many are held, so each part is a part of s, if that has it.
	within := func(part string) string {
		if i := strings.Index(s, part); i >= 0 {
			return s[i : i+len(part)]
		}
		return part
	}
	ref.name, ref.tag, ref.digest = within(ref.name), within(ref.tag), digest.Digest(within(string(ref.digest)))
	return ref, nil
}

func invalid(cause string) (Ref, *Problem) {
	return Ref{}, Problemf(InvalidReference, "%s; write [host/]path:tag or [host/]path:tag@sha256:digest", cause)
}

// isImageID recognises "sha256:<hex>", of which runtimes take any prefix, and a
// whole ID with no algorithm.
func isImageID(s string) bool {
	hex, ok := strings.CutPrefix(s, "sha256:")
	return (ok && hex != "" || len(hex) == 64) && strings.Trim(hex, "0123456789abcdef") == ""
}

// syntaxCause words the parser's error, whose own text repeats the raw input.
func syntaxCause(s string, err error) string {
	switch {
	case strings.ContainsAny(s, " \t\r\n"):
		return "the reference contains white space"
	case strings.Contains(s, "://"):
		return "a reference has no URL scheme"
	case errors.Is(err, reference.ErrNameTooLong):
		return "the repository path is longer than 255 characters"
	}
	name, dgst, hasDigest := strings.Cut(s, "@")
	if hasDigest && digest.Digest(dgst).Validate() != nil {
		return "the digest is malformed"
	}
	if _, err := reference.ParseNormalizedNamed(strings.ToLower(name)); err == nil {
		return "the repository path must be lower case"
	}
	return "the reference is malformed"
}

// Host is the registry in lower case, with its port if one was written.
func (r Ref) Host() string { return r.name[:r.hostLen] }

// Path is the repository within the registry.
func (r Ref) Path() string { return strings.TrimPrefix(r.name[r.hostLen:], "/") }

// Name is host/path.
func (r Ref) Name() string { return r.name }

// Tag is the tag that a node would pull: DefaultTag if the reference has
// neither tag nor digest, and empty if it has only a digest.
func (r Ref) Tag() string {
	if r.tag == "" && r.digest == "" {
		return DefaultTag
	}
	return r.tag
}

// Digest is empty unless the reference is pinned.
func (r Ref) Digest() digest.Digest { return r.digest }

// IsPinned reports whether the reference has a digest.
func (r Ref) IsPinned() bool { return r.digest != "" }

// Pin returns host/path:tag@d.
func (r Ref) Pin(d digest.Digest) Ref {
	r.tag, r.digest = r.Tag(), d
	return r
}

// Tagged returns host/path:tag with the tag spelled out and no digest. It
// reports false for a reference that has only a digest.
func (r Ref) Tagged() (Ref, bool) {
	r.tag, r.digest = r.Tag(), ""
	return r, r.tag != ""
}

// WithoutTag returns host/path@digest for a pinned reference, and any other as it is.
func (r Ref) WithoutTag() Ref {
	if r.IsPinned() {
		r.tag = ""
	}
	return r
}

// String is the qualified form.
func (r Ref) String() string {
	switch {
	case r.tag != "" && r.digest != "":
		return r.name + ":" + r.tag + "@" + string(r.digest)
	case r.tag != "":
		return r.name + ":" + r.tag
	case r.digest != "":
		return r.name + "@" + string(r.digest)
	}
	return r.name
}
