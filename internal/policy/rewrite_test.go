package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

const digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

// rewrites turns "a>b c>d" into a policy file.
func rewrites(rules string) string {
	text := "rewrites:\n"
	for rule := range strings.FieldsSeq(rules) {
		from, to, _ := strings.Cut(rule, ">")
		text += fmt.Sprintf("- {from: %q, to: %q}\n", from, to)
	}
	return text
}

func TestApply(t *testing.T) {
	for _, tc := range []struct{ rules, in, want string }{ // no want: not rewritten
		{"nginx:latest>nginx:1.16", "nginx", "nginx:1.16"},
		{"nginx:latest>nginx:1.16", "index.docker.io/library/nginx:latest", "nginx:1.16"},
		{"nginx:latest>nginx:1.16", "nginx:1.27", ""},
		{"nginx:latest>nginx:1.16", "nginx:latest@" + digest, ""},
		{"a:1>b.io/a:2@" + digest, "a:1", "b.io/a:2@" + digest},
		{"quay.io/acme>r.corp:5000/x", "quay.io/acme/app:1@" + digest, "r.corp:5000/x/app:1@" + digest},
		{"quay.io/acme>r.corp:5000/x", "quay.io/acme:1", "r.corp:5000/x:1"},
		{"quay.io/acme>r.corp:5000/x", "quay.io/acme-x/app", ""},
		{"docker.io>r.corp/hub", "nginx", "r.corp/hub/library/nginx"},
		{"docker.io/library>docker.io/acme", "nginx:1", "acme/nginx:1"},
		{"a.io>docker.io/acme docker.io/library>b.io", "a.io/x", "acme/x"},
		{"a.io/nginx>docker.io/nginx", "a.io/nginx:1", "nginx:1"},
		{"a.io/x>b.io a.io>c.io", "a.io/x/y", "b.io/y"},
		{"a.io>c.io a.io/x>b.io", "a.io/x/y", "c.io/x/y"},
		{"a.io/x>b.io", "a.io/x:1", ""},
		{"a.io/x>docker.io", "a.io/x:1", ""},
		{"a.io>b.io/x", "a.io/" + strings.Repeat("p", 255), ""},
	} {
		t.Run(tc.rules, func(t *testing.T) {
			want := mustRef(t, tc.in)
			got, ok := mustPolicy(t, rewrites(tc.rules)).Rewrites.Apply(want)
			if tc.want != "" {
				want = mustRef(t, tc.want)
			}
			if got != want || ok != (tc.want != "") {
				t.Errorf("Apply(%s) = %s, %v; want %s", tc.in, got, ok, want)
			}
		})
	}
}

func TestChainsAreRefused(t *testing.T) {
	for _, rules := range []string{
		"a:1>a:1",
		"a:1>a:2 a:2>a:3",
		"a.io>a.io/mirror",
		"a.io/old>a.io",
		"a:1>b.io/a:1 b.io>c.io",
		"a.io>b.io b.io/x:1>c.io/x:1",
		"a.io/x>docker.io/nginx nginx:1>c.io/x:1",
		"a.io/x>docker.io/nginx docker.io/library>c.io",
	} {
		if _, err := policy.Parse([]byte(rewrites(rules))); err == nil || !strings.Contains(err.Error(), "could match rule") {
			t.Errorf("%s: %v, want the refusal of a chain", rules, err)
		}
	}
}

func TestAcceptedRewritesAreIdempotent(t *testing.T) {
	var prefixes, tags []string
	var refs []image.Ref
	for _, host := range []string{"docker.io", "a.io", "a.io:1", "b.io"} {
		prefixes = append(prefixes, host)
		for _, path := range []string{"/x", "/y", "/x/y", "/library", "/library/x"} {
			prefixes = append(prefixes, host+path)
			tags = append(tags, host+path+":1", host+path+":latest")
			refs = append(refs, mustRef(t, host+path), mustRef(t, host+path+":1"), mustRef(t, host+path+":1@"+digest))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	rewritten := 0
	for range 2000 {
		var rules string
		for range 1 + random.IntN(3) {
			side := [][]string{prefixes, prefixes, tags}[random.IntN(3)]
			rules += side[random.IntN(len(side))] + ">" + side[random.IntN(len(side))] + " "
		}
		file, err := policy.Parse([]byte(rewrites(rules)))
		if err != nil {
			continue
		}
		for _, ref := range refs {
			once, ok := file.Rewrites.Apply(ref)
			if twice, again := file.Rewrites.Apply(once); again || twice != once || once.Digest() != ref.Digest() {
				t.Fatalf("%s: %s becomes %s and then %s", rules, ref, once, twice)
			}
			if ok {
				rewritten++
			}
		}
	}
	if rewritten < 1000 {
		t.Errorf("only %d references were rewritten, too few to show anything", rewritten)
	}
}
