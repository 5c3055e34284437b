package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// withTokens lets anyone pull, and only the user "pusher" write. It pages the tags, and fails the test at a DELETE by digest.
func withTokens(t *testing.T, registry http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		action := map[string]string{http.MethodPut: "push", http.MethodDelete: "delete"}[req.Method]
		user, _, _ := req.BasicAuth()
		switch token := req.Header.Get("Authorization"); {
		case req.URL.Path == "/token":
			_, _ = fmt.Fprintf(w, `{"token":%q}`, user+"-"+req.FormValue("scope"))
		case token == "" || action != "" && token != "Bearer pusher-repository:app:pull,"+action:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",scope=%q`, req.Host, strings.TrimSuffix("repository:app:pull,"+action, ",")))
			w.WriteHeader(http.StatusUnauthorized)
		case action == "delete" && strings.Contains(req.URL.Path, "sha256:"):
			t.Error("a manifest was deleted")
		case strings.HasSuffix(req.URL.Path, "/tags/list") && req.URL.RawQuery == "":
			w.Header().Set("Link", `<?last=1>; rel="next"`)
			_, _ = io.WriteString(w, `{"tags":["1"]}`)
		default:
			registry.ServeHTTP(w, req)
		}
	})
}

func TestKeepTagsWhatIsNeededAndPrunesTheRest(t *testing.T) {
	registry, cluster := ggcr.New(ggcr.Logger(log.New(io.Discard, "", 0))), kubetest.New(t)
	open, guarded := httptest.NewServer(registry), httptest.NewServer(withTokens(t, registry))
	t.Cleanup(open.Close)
	t.Cleanup(guarded.Close)
	host := guarded.Listener.Addr().String()
	run := func(pod, tag string) {
		index, _ := random.Index(16, 1, 2)
		ref, _ := name.ParseReference(open.Listener.Addr().String() + "/app:" + tag)
		if err := remote.Push(ref, index); err != nil {
			t.Fatal(err)
		}
		d, _ := index.Digest()
		object := servicetest.Pod(host+"/app:1@"+d.String(), "other.example/app@"+d.String())
		object.Name = pod
		cluster.Put(kube.Pods, object)
	}
	run("old", "1")
	run("new", "1")
	run("new", "pinner-keep-mine")
	config := tempFile(t, fmt.Sprintf("registries: {allow: [%[1]q], hosts: [{host: %[1]q, plainHTTP: true}]}", host))
	keep := func(code int, says string, args ...string) {
		t.Helper()
		got := execute(t, append([]string{"keep", "--server", cluster.URL, "--config", config}, args...)...)
		if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, says) {
			t.Errorf("%v: want exit %d and %q, got %+v", args, code, says, got)
		}
	}
	keep(1, "push a tag to app; use a login with that right", host)

	dir := t.TempDir()
	servicetest.WriteFile(t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths":{%q:{"username":"pusher","password":"x"}}}`, host))
	t.Setenv("DOCKER_CONFIG", dir)
	keep(0, "6 tagged, 0 present", host)
	keep(1, "failed other.example/app: ")

	cluster.Remove(kube.Pods, servicetest.Namespace, "old")
	keep(2, "takes no -n", host, "--prune", "-n", "team")
	cluster.Forbid("imagepins")
	keep(2, "you may not list imagepins", host, "--prune")
	cluster.Refuse("imagepins", 0)
	keep(0, "dry run: 0 tagged, 3 present, 3 pruned", host, "--prune", "--dry-run")
	keep(0, "0 tagged, 3 present, 3 pruned", host, "--prune")
	keep(0, "0 tagged, 3 present, 0 pruned", host, "--prune")
}
