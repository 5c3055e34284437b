package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const given = "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

func TestClientSplitsALongListAndKeepsItsOrder(t *testing.T) {
	r := registrytest.New(t)
	pinned := r.Pinned("app:latest")
	p := servicetest.Start(t, servicetest.Allow(r))
	client, err := api.NewClient(p.URL(service.MainPort)+"/", "", p.Client)
	if err != nil {
		t.Fatal(err)
	}
	var images []string
	for i := range api.MaxBatch {
		images = append(images, r.Image(fmt.Sprintf("app:%d@%s", i, given)))
	}
	results, err := client.Resolve(t.Context(), append(images, "not\xffan image", r.Image("app")), api.Options{AnyTag: true})
	if err != nil || len(results) != api.MaxBatch+2 {
		t.Fatalf("got %d results, error %v", len(results), err)
	}
	for i, want := range append(images, "InvalidReference", pinned) {
		if got := results[i].Pinned + string(results[i].Reason); got != want {
			t.Errorf("result %d is %s, want %s", i, got, want)
		}
	}
}

func TestClientRefusesWhatIsNoAnswer(t *testing.T) {
	result := func(pinned, digest string) string {
		return fmt.Sprintf(`{"results":[{"image":"a.example/app:1","pinned":%q,"digest":%q}]}`, pinned, digest)
	}
	const foreign = "URL/prefix/v1/resolve answered HTTP 200, and not as pinner's resolve API does"
	for _, c := range []struct {
		name       string
		status     int
		body, want string
	}{
		{"problem", 403, `{"detail":"no\u001b token"}`, `HTTP 403: "no\x1b token"`},
		{"web page", 200, `<html>`, foreign},
		{"no results", 200, `{}`, foreign},
		{"no digest", 200, result("a.example/app:1", ""), foreign},
		{"malformed digest", 200, result("a.example/app:1@sha256:a\nb", "sha256:a\nb"), foreign},
		{"two digests", 200, result("a.example/app:1@"+given, strings.Replace(given, "aa", "bb", 1)), foreign},
		{"another image", 200, result("b.example/app:1@"+given, given), foreign},
		{"another tag", 200, result("a.example/app:2@"+given, given), foreign},
		{"terminal escape", 200, `{"results":[{"reason":"NotFound","message":"\u001b[2J"}]}`, foreign},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			client, err := api.NewClient(server.URL+"/prefix", "", server.Client())
			if err != nil {
				t.Fatal(err)
			}
			_, err = client.Resolve(t.Context(), []string{"a.example/app:1"}, api.Options{})
			if want := "resolving through the server: " + strings.Replace(c.want, "URL", server.URL, 1); fmt.Sprint(err) != want {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestNewClientRefusesABadURLWithoutRepeatingIt(t *testing.T) {
	const want = "the server must be a URL such as https://pinner.example:8444, with no login in it"
	for _, server := range []string{"", "pinner.example:8444", "ftp://pinner.example", "https://", "https://user:secret@pinner.example"} {
		if _, err := api.NewClient(server, "", nil); fmt.Sprint(err) != want {
			t.Errorf("%q: got %v, want %s", server, err, want)
		}
	}
}
