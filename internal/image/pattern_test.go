package image_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/image"
)

func mustPattern(t testing.TB, typed string) image.Pattern {
	t.Helper()
	p, err := image.ParsePattern(typed)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestParsePattern(t *testing.T) {
	for want, spellings := range map[string][]string{
		"ghcr.io/acme":      {"ghcr.io/acme", "https://ghcr.io/acme/", "oci://ghcr.io/acme", "ghcr.io/acme/*", "ghcr.io/acme/**", " GHCR.io/Acme\t"},
		"docker.io":         {"docker.io/*", "https://index.docker.io/v1/", "https://registry-1.docker.io/v2/", "registry.hub.docker.com"},
		"ghcr.io/v2":        {"ghcr.io/v2"},
		"ghcr.io/*/app":     {"ghcr.io/*/app/"},
		"localhost":         {"localhost"},
		"registry:5000":     {"http://registry:5000"},
		"[::1]:5000/team-*": {"[::1]:5000/team-*"},
		"*":                 {"*", "*/*", " * "},
	} {
		for _, typed := range spellings {
			if got := mustPattern(t, typed).String(); got != want {
				t.Errorf("ParsePattern(%q) = %s, want %s", typed, got, want)
			}
		}
	}
}

func TestParsePatternRefuses(t *testing.T) {
	const (
		noHost  = "has no host; write one, such as ghcr.io/acme"
		badHost = "does not start with a valid host[:port]"
		noTag   = "selects repositories, so it takes no tag or digest"
		spaces  = "contains white space; separate patterns with commas"
	)
	for typed, cause := range map[string]string{
		"":                             noHost,
		"https://":                     noHost,
		"/acme":                        noHost,
		"nginx":                        "is no registry host; write docker.io/library/nginx for the official image, or docker.io/nginx for the account",
		"my_app":                       "is no registry host; write docker.io/library/my_app for the official image, or docker.io/my_app for the account",
		"bitnami/redis":                `does not start with a registry host; write "docker.io/bitnami/redis"`,
		"nginx:1.27":                   noTag + "; write docker.io/library/nginx",
		"nginx@" + digestA:             noTag + "; write docker.io/library/nginx",
		"ghcr.io/acme/app:1":           noTag,
		"ghcr.io/acme/app@" + digestA:  noTag,
		"ghcr.io/acme/https://quay.io": noTag,
		"ghcr.io/acme quay.io":         spaces,
		"ghcr.io/acme https://quay.io": spaces,
		"ghcr.io:0":                    badHost,
		"ghcr.io:70000/acme":           badHost,
		"registry:70000":               badHost,
		"ghcr..io":                     badHost,
		"a_b.example":                  badHost,
		`^ghcr\.io`:                    badHost,
		"*/library":                    `a lone "*" takes no path; name the host`,
		"ghcr.io/**/app":               `"**" has no meaning: a "*" stands within one label or segment, and a pattern covers all that is below it`,
		"ghcr.io//acme":                `has the invalid path segment ""`,
		"ghcr.io/acme/.*":              `has the invalid path segment ".*"`,
		"ghcr.io/a[bc]":                `has the invalid path segment "a[bc]"`,
	} {
		want := fmt.Sprintf("pattern %q: %s", typed, cause)
		if p, err := image.ParsePattern(typed); err == nil || err.Error() != want {
			t.Errorf("got %q, %v\nwant %s", p, err, want)
		}
	}
}

func TestParsePatternHidesLogins(t *testing.T) {
	const want = "a pattern takes no login; put that in a pull secret or in pinner's Docker config"
	for _, typed := range []string{"https://me:hunter2@ghcr.io/acme", "me:hunter2@ghcr.io", "https://me:hunter/2@ghcr.io"} {
		if _, err := image.ParsePattern(typed); err == nil || err.Error() != want {
			t.Errorf("ParsePattern(%q): %v, want %s", typed, err, want)
		}
	}
}

var matches = []struct{ pattern, covered, others string }{
	{"ghcr.io/acme", "ghcr.io/acme ghcr.io/acme/app:1 GHCR.IO/acme/a/b", "ghcr.io/acme-x/app ghcr.io/x/acme ghcr.io.example/acme ghcr.io:443/acme ghcr-io:1/acme"},
	{"ghcr.io/acme/app", "ghcr.io/acme/app ghcr.io/acme/app/x", "ghcr.io/acme ghcr.io/acme/apps"},
	{"index.docker.io/library", "nginx registry-1.docker.io/nginx", "bitnami/redis quay.io/library/nginx"},
	{"docker.io/nginx", "nginx/unit", "nginx"},
	{"*.gcr.io", "eu.gcr.io/a", "gcr.io/a a.eu.gcr.io/a eu.gcr.io.example/a eu.gcr.io:1/a x.example/eu.gcr.io/a"},
	{"*.dkr.ecr.*.amazonaws.com", "123.dkr.ecr.eu-west-1.amazonaws.com/a", "123.dkr.ecr.a.b.amazonaws.com/a"},
	{"ghcr.io/team-*/app", "ghcr.io/team-a/app ghcr.io/team-a.b/app/x", "ghcr.io/team-a/b/app ghcr.io/team-a"},
	{"localhost:*", "localhost:5000/a", "localhost/a localhost:5000"},
	{"*:5000", "registry:5000/a", "reg.io:5000/a [::1]:5000/a"},
	{"[::1]:50*", "[::1]:5000/a", "[::1]/a [::2]:5000/a"},
	{"*", "nginx [::1]:1/a a.b.c/d/e", ""},
}

func TestMatch(t *testing.T) {
	for _, tc := range matches {
		p := mustPattern(t, tc.pattern)
		for want, refs := range map[bool]string{true: tc.covered, false: tc.others} {
			for ref := range strings.FieldsSeq(refs) {
				if got := p.Match(mustParse(t, ref)); got != want {
					t.Errorf("%s covers %s: %v, want %v", p, ref, got, want)
				}
			}
		}
	}
}

func TestMatchHostWithoutName(t *testing.T) {
	for pattern, host := range map[string]string{"*.gcr.io": "", "*:5000": ":5000"} {
		if mustPattern(t, pattern).MatchHost(host) {
			t.Errorf("%s covers the host %q", pattern, host)
		}
	}
}

func TestParsePatterns(t *testing.T) {
	patterns, err := image.ParsePatterns("ghcr.io/acme, https://quay.io/ ,", "", "docker.io/library")
	if got, want := fmt.Sprint(patterns), "[ghcr.io/acme quay.io docker.io/library]"; err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
	if !patterns.Match(mustParse(t, "nginx")) || patterns.Match(mustParse(t, "gcr.io/a")) {
		t.Errorf("%v must cover nginx and not gcr.io/a", patterns)
	}
	if patterns, err := image.ParsePatterns("ghcr.io, nginx"); err == nil {
		t.Errorf("a list with a bad member gave %v", patterns)
	}
}

func checkRegexp(t *testing.T, p image.Pattern, ref image.Ref) {
	t.Helper()
	if got, want := regexp.MustCompile("^(?:"+p.Regexp()+")$").MatchString(ref.Name()), p.Match(ref); got != want {
		t.Fatalf("pattern %s, image %s: Match says %v and %s says %v", p, ref, want, p.Regexp(), got)
	}
}

// The vocabulary is small so that near misses and matches are both common.
func TestRegexpAgreesWithMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	matched := 0
	for range 5000 {
		p := mustPattern(t, pick("a.io", "*.io", "a*.*", "*.*.io", "*.a.io", "[::1]", "localhost")+pick("", "", ":50", ":5*", ":*")+
			pick("", "/a", "/*", "/a*", "/*b", "/a.b")+pick("", "", "/a", "/*-*"))
		ref := mustParse(t, pick("a.io", "a.io", "ab.io", "b.a.io", "a.io.b", "[::1]", "localhost")+pick("", "", ":50", ":501")+
			pick("/a", "/ab", "/a.b", "/a-b")+pick("", "/a", "/a-b/a"))
		checkRegexp(t, p, ref)
		if p.Match(ref) {
			matched++
		}
	}
	if matched < 100 {
		t.Errorf("only %d pairs matched, too few to show agreement", matched)
	}
}

func FuzzPattern(f *testing.F) {
	for _, tc := range matches {
		for ref := range strings.FieldsSeq(tc.covered + " " + tc.others) {
			f.Add(tc.pattern, ref)
		}
	}
	f.Add(" HTTPS://Index.Docker.io/v1/* ", "nginx:1@"+digestA)
	f.Fuzz(func(t *testing.T, typed, written string) {
		ref, problem := image.Parse(written)
		if problem == nil && mustParse(t, ref.String()) != ref {
			t.Fatalf("the reference %q does not read back from %s", written, ref)
		}
		p, err := image.ParsePattern(typed)
		if err != nil {
			return
		}
		if mustPattern(t, p.String()) != p {
			t.Fatalf("the pattern %q does not read back from %s", typed, p)
		}
		if problem == nil {
			checkRegexp(t, p, ref)
		}
	})
}
