package image_test

import (
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

var (
	hex64   = strings.Repeat("ab", 32)
	digestA = "sha256:" + hex64
	digestB = "sha256:" + strings.Repeat("b", 64)
)

func mustParse(t testing.TB, s string) image.Ref {
	t.Helper()
	ref, problem := image.Parse(s)
	if problem != nil {
		t.Fatalf("Parse(%q): %v", s, problem)
	}
	return ref
}

func TestParse(t *testing.T) {
	sha384, sha512 := "sha384:"+strings.Repeat("a", 96), "sha512:"+strings.Repeat("a", 128)
	longHost, longPath, longTag := strings.Repeat("h", 250)+".io:65535", strings.Repeat("p", 255), strings.Repeat("t", 128)
	for _, tc := range []struct{ in, host, path, tag, digest string }{
		{"nginx", "docker.io", "library/nginx", "latest", ""},
		{"nginx:1.27-RC", "docker.io", "library/nginx", "1.27-RC", ""},
		{"bitnami/redis:7", "docker.io", "bitnami/redis", "7", ""},
		{"a", "docker.io", "library/a", "latest", ""},
		{"reg.io/a", "reg.io", "a", "latest", ""},
		{"Reg.IO/xy", "reg.io", "xy", "latest", ""},
		{"DOCKER.IO/nginx", "docker.io", "library/nginx", "latest", ""},
		{"index.docker.io/nginx", "docker.io", "library/nginx", "latest", ""},
		{"registry-1.docker.io/nginx", "docker.io", "library/nginx", "latest", ""},
		{"registry.hub.docker.com/acme/app", "docker.io", "acme/app", "latest", ""},
		{"localhost/app", "localhost", "app", "latest", ""},
		{"localhost:5000", "docker.io", "library/localhost", "5000", ""},
		{"reg.io:443/xy", "reg.io:443", "xy", "latest", ""},
		{"[::1]:5000/xy", "[::1]:5000", "xy", "latest", ""},
		{"[FE80::1]/xy", "[fe80::1]", "xy", "latest", ""},
		{"sha256:v1", "docker.io", "library/sha256", "v1", ""},
		{"xy@" + sha384, "docker.io", "library/xy", "", sha384},
		{"xy@" + sha512, "docker.io", "library/xy", "", sha512},
		{"xy:tag@" + digestA, "docker.io", "library/xy", "tag", digestA},
		{longHost + "/" + longPath + ":" + longTag + "@" + sha512, longHost, longPath, longTag, sha512},
	} {
		ref := mustParse(t, tc.in)
		got := [...]string{ref.Host(), ref.Path(), ref.Name(), ref.Tag(), string(ref.Digest())}
		if want := [...]string{tc.host, tc.path, tc.host + "/" + tc.path, tc.tag, tc.digest}; got != want {
			t.Errorf("Parse(%q) = %q, want %q", tc.in, got, want)
		}
		if again := mustParse(t, ref.String()); again != ref {
			t.Errorf("Parse(%q) = %v, which reads back as %v", tc.in, ref, again)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for cause, inputs := range map[string][]string{
		"the reference is empty":                         {""},
		"the reference is longer than 1024 bytes":        {strings.Repeat("a", image.MaxLength+1)},
		"the reference contains white space":             {" ", " nginx", "nginx:1\n"},
		"a reference has no URL scheme":                  {"https://ghcr.io/acme/app"},
		"an image ID names whatever one node has stored": {digestA, "sha256:ab12", hex64},
		"the repository path must be lower case":         {"reg.io/App", "Nginx:1", "App@" + digestA},
		"the port is not between 1 and 65535":            {"reg.io:0/xy", "reg.io:65536/xy", "reg.io:000443/xy"},
		"the host is longer than 253 characters":         {strings.Repeat("h", 251) + ".io/xy"},
		"the digest is malformed":                        {"xy@", "xy@sha256:ab", "xy@sha256:" + strings.ToUpper(hex64), "xy@md5:" + hex64[:32]},
		"the reference is malformed": {
			"reg.io/a/../b", "reg.io/a//b", "xy:-tag", "xy:", "reg.io/", "xy:${TAG}", "xy\x00", "xy:" + strings.Repeat("t", 129),
		},
		"the first segment is neither a registry host nor a lower-case account name": {"Foo/bar", "a_b.example/xy"},
		"the repository path is longer than 255 characters": {
			"reg.io/" + strings.Repeat("p", 256), strings.Repeat("p", 248), "registry-1.docker.io/" + strings.Repeat("p", 248),
		},
	} {
		want := "InvalidReference: " + cause + "; write [host/]path:tag or [host/]path:tag@sha256:digest"
		for _, in := range inputs {
			if ref, problem := image.Parse(in); problem == nil || problem.Error() != want || ref != (image.Ref{}) {
				t.Errorf("Parse(%q) = %q, %v; want %s", in, ref, problem, want)
			}
		}
	}
}

func TestRefForms(t *testing.T) {
	const name = "docker.io/library/xy"
	for _, tc := range []struct{ in, text, tagged, pinned string }{
		{"xy", name, name + ":latest", name + ":latest@" + digestB},
		{"xy:1", name + ":1", name + ":1", name + ":1@" + digestB},
		{"xy:1@" + digestA, name + ":1@" + digestA, name + ":1", name + ":1@" + digestB},
		{"xy@" + digestA, name + "@" + digestA, "", name + "@" + digestB},
	} {
		ref := mustParse(t, tc.in)
		if got := ref.String(); got != tc.text {
			t.Errorf("%s: String = %s, want %s", tc.in, got, tc.text)
		}
		if got, want := ref.IsPinned(), strings.Contains(tc.in, "@"); got != want {
			t.Errorf("%s: IsPinned = %v, want %v", tc.in, got, want)
		}
		if got, ok := ref.Tagged(); ok != (tc.tagged != "") || ok && got != mustParse(t, tc.tagged) {
			t.Errorf("%s: Tagged = %s, %v; want %q", tc.in, got, ok, tc.tagged)
		}
		if got := ref.Pin(digest.Digest(digestB)); got != mustParse(t, tc.pinned) {
			t.Errorf("%s: Pin = %s, want %s", tc.in, got, tc.pinned)
		}
	}
}

func TestZeroRefIsEmpty(t *testing.T) {
	var ref image.Ref
	if got := ref.Host() + ref.Path() + ref.String(); got != "" {
		t.Errorf("the zero Ref holds %q", got)
	}
}
