package image

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	patternHost    = regexp.MustCompile(`^([a-z0-9*-]+(\.[a-z0-9*-]+)*|\[[0-9a-f:]+\])(:[0-9*]+)?$`)
	patternSegment = regexp.MustCompile(`^[a-z0-9*][a-z0-9._*-]*$`)
	urlScheme      = regexp.MustCompile(`^[a-z][a-z0-9+-]*://`)
	digestSuffix   = regexp.MustCompile(`@sha(256|384|512):[0-9a-f]*$`)
	// hubImage is a one-word name with a digest, or with a tag that is no port.
	hubImage = regexp.MustCompile(`^([a-z0-9_-]+)(:[0-9]*[a-z._-][\w.-]*|(:[\w.-]+)?@sha[0-9]+:[0-9a-f]*)$`)
)

// Pattern selects repositories by host and an optional path prefix of whole
// segments. A "*" stands within one host label, port or path segment; a lone
// "*" is any registry.
type Pattern struct {
	host string
	path string
}

// AnyRegistry is the lone "*".
func AnyRegistry() Pattern { return Pattern{host: "*"} }

// ParsePattern reads a pattern as people type it: a URL scheme, letter case, a
// trailing "/" or "/*" and surrounding spaces make no difference.
func ParsePattern(typed string) (Pattern, error) {
	s := strings.ToLower(strings.TrimSpace(typed))
	if strings.Contains(digestSuffix.ReplaceAllString(s, ""), "@") { // the text may hold a password
		return Pattern{}, errors.New("a pattern takes no login; put that in a pull secret or in pinner's Docker config")
	}
	scheme := urlScheme.FindString(s)
	s = s[len(scheme):]
	segments := strings.Split(s, "/")
	for len(segments) > 1 && strings.Trim(segments[len(segments)-1], "*") == "" {
		segments = segments[:len(segments)-1]
	}
	p := Pattern{host: CanonicalHost(segments[0]), path: strings.Join(segments[1:], "/")}
	if scheme != "" && (p.path == "v1" || p.path == "v2") { // an API root, as in a Docker config
		p.path = ""
	}
	if err := p.check(); err != nil {
		return Pattern{}, fmt.Errorf("pattern %s: %w", Quote(typed), err)
	}
	return p, nil
}

func (p Pattern) check() error {
	_, port := splitPort(p.host)
	isHubName := !looksLikeHost(p.host) && patternSegment.MatchString(p.host)
	switch {
	case p.IsAny():
		return nil
	case p.host == "":
		return errors.New("has no host; write one, such as ghcr.io/acme")
	case strings.ContainsFunc(p.String(), unicode.IsSpace):
		return errors.New("contains white space; separate patterns with commas")
	case strings.Contains(p.String(), "**"):
		return errors.New(`"**" has no meaning: a "*" stands within one label or segment, and a pattern covers all that is below it`)
	case strings.ContainsAny(p.path, ":@"):
		return errors.New("selects repositories, so it takes no tag or digest")
	case hubImage.MatchString(p.String()):
		return fmt.Errorf("selects repositories, so it takes no tag or digest; write docker.io/library/%s", hubImage.FindStringSubmatch(p.host)[1])
	case !isHubName && !patternHost.MatchString(p.host), port != "" && !strings.Contains(port, "*") && !validPort(port):
		return errors.New("does not start with a valid host[:port]")
	case p.host == "*":
		return errors.New(`a lone "*" takes no path; name the host`)
	case !looksLikeHost(p.host) && p.path == "":
		return fmt.Errorf("is no registry host; write docker.io/library/%[1]s for the official image, or docker.io/%[1]s for the account", p.host)
	case !looksLikeHost(p.host):
		return fmt.Errorf("does not start with a registry host; write %s", Quote(DockerHub+"/"+p.String()))
	}
	for segment := range strings.SplitSeq(p.path, "/") {
		if p.path != "" && !patternSegment.MatchString(segment) {
			return fmt.Errorf("has the invalid path segment %s", Quote(segment))
		}
	}
	return nil
}

// IsAny reports whether p is the lone "*".
func (p Pattern) IsAny() bool { return p == AnyRegistry() }

// IsLiteral reports whether p is free of "*".
func (p Pattern) IsLiteral() bool { return !strings.Contains(p.String(), "*") }

// Host is the part before the first slash.
func (p Pattern) Host() string { return p.host }

// Path is the prefix within the host; it may be empty.
func (p Pattern) Path() string { return p.path }

// Match reports whether p covers the repository of ref.
func (p Pattern) Match(ref Ref) bool {
	return p.MatchHost(ref.Host()) && (p.path == "" || matchParts(p.path, ref.Path(), "/", true))
}

// MatchHost reports whether p covers any repository of a canonical host.
func (p Pattern) MatchHost(host string) bool {
	if p.host == host || p.IsAny() {
		return true
	}
	if !strings.Contains(p.host, "*") {
		return false
	}
	wantName, wantPort := splitPort(p.host)
	name, port := splitPort(host)
	if (wantPort == "") != (port == "") || !matchPart(wantPort, port) {
		return false
	}
	return wantName == name || name != "" && name[0] != '[' && matchParts(wantName, name, ".", false)
}

// matchParts compares sep-separated parts; with prefix, s may have more.
func matchParts(globs, s, sep string, prefix bool) bool {
	for {
		glob, restGlobs, moreGlobs := strings.Cut(globs, sep)
		part, rest, more := strings.Cut(s, sep)
		switch {
		case !matchPart(glob, part):
			return false
		case !moreGlobs:
			return prefix || !more
		case !more:
			return false
		}
		globs, s = restGlobs, rest
	}
}

func matchPart(glob, s string) bool {
	if !strings.Contains(glob, "*") {
		return glob == s
	}
	ok, _ := path.Match(glob, s) // check admits no other special character
	return ok
}

// MayOverlap reports false only if no repository can match both patterns.
func (p Pattern) MayOverlap(other Pattern) bool {
	partsMayMeet := func(a, b []string) bool {
		n := min(len(a), len(b))
		return slices.EqualFunc(a[:n], b[:n], func(x, y string) bool {
			return x == "" || y == "" || matchPart(x, y) || matchPart(y, x) || strings.Contains(x, "*") && strings.Contains(y, "*")
		})
	}
	labels := func(p Pattern) []string {
		return strings.FieldsFunc(p.host, func(r rune) bool { return r == '.' || r == ':' })
	}
	return p.IsAny() || other.IsAny() ||
		len(labels(p)) == len(labels(other)) && partsMayMeet(labels(p), labels(other)) && partsMayMeet(strings.Split(p.path, "/"), strings.Split(other.path, "/"))
}

// Regexp is an unanchored RE2 expression for the values of Ref.Name that Match
// accepts.
func (p Pattern) Regexp() string {
	if p.IsAny() {
		return ".+"
	}
	expand := func(glob, star string) string { return strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, star) }
	name, port := splitPort(p.host)
	re := expand(name, "[a-z0-9-]*")
	if port != "" {
		re += ":" + expand(port, "[0-9]*")
	}
	if p.path != "" {
		re += "/" + expand(p.path, "[^/]*")
	}
	return re + "(/.+)?"
}

func (p Pattern) String() string {
	if p.path == "" {
		return p.host
	}
	return p.host + "/" + p.path
}

// MarshalText gives the canonical spelling.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText is ParsePattern.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}

// Patterns covers what any of its members covers.
type Patterns []Pattern

// ParsePatterns reads lists of patterns separated by commas.
func ParsePatterns(lists ...string) (Patterns, error) {
	var patterns Patterns
	for typed := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if strings.TrimSpace(typed) == "" {
			continue
		}
		p, err := ParsePattern(typed)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// Match reports whether any pattern covers ref.
func (ps Patterns) Match(ref Ref) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool { return p.Match(ref) })
}
