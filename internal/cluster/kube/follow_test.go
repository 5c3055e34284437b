package kube_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"pinner.dev/pinner/internal/cluster/kube"
)

// scene is an API server in memory, a Follower, and a diary of what both did.
// Like a real one, the server accepts a watch from any version.
type scene struct {
	*kube.Follower[metav1.PartialObjectMetadata]
	t *testing.T

	mu      sync.Mutex
	diary   []string
	pages   []string // each has the name of one object, or a status
	version int
	isDown  bool
	stream  *io.PipeWriter
}

func follow(t *testing.T, pages ...string) *scene {
	t.Helper()
	s := &scene{t: t, pages: pages, version: 100}
	client, err := kube.New(&rest.Config{Host: "http://cluster.invalid", Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	type object = metav1.PartialObjectMetadata
	s.Follower = kube.NewFollower(client, kube.Pods, kube.Query{Namespace: "team", Labels: "app"}, kube.Sink[object]{
		Rebuild: func() (func(*object), func(bool)) {
			var names []string
			add := func(o *object) { names = append(names, o.Name) }
			return add, func(isServed bool) { s.note("commit %v %t", names, isServed) }
		},
		Change: func(o *object, exists bool) { s.note("change %s %t", o.Name, exists) },
		Health: func(err error) { s.note("healthy %t", err == nil) },
	})
	go s.Run(t.Context())
	return s
}

func (s *scene) note(format string, args ...any) {
	s.set(func() { s.diary = append(s.diary, fmt.Sprintf(format, args...)) })
}

func (s *scene) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// after lets time pass, and checks what has happened since the last call.
func (s *scene) after(d time.Duration, want string) {
	s.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got string
	s.set(func() { got, s.diary = strings.Join(s.diary, "; "), nil })
	if got != want {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func (s *scene) send(event, object string) {
	_, _ = fmt.Fprintf(s.stream, `{"type":%q,"object":%s}`, event, object)
}

func (s *scene) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := req.URL.Query()
	if req.URL.Path != "/api/v1/namespaces/team/pods" || query.Get("labelSelector") != "app" {
		s.t.Errorf("a request for %s", req.URL)
	}
	if s.isDown {
		return nil, syscall.ECONNREFUSED
	}
	reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	if query.Has("watch") {
		s.diary = append(s.diary, "watch "+query.Get("resourceVersion"))
		body, stream := io.Pipe()
		seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
		time.AfterFunc(time.Duration(seconds)*time.Second, func() { _ = stream.Close() })
		context.AfterFunc(req.Context(), func() { stream.CloseWithError(req.Context().Err()) })
		reply.Body, s.stream = body, stream
		return reply, nil
	}
	n, _ := strconv.Atoi(query.Get("continue"))
	next := ""
	if n+1 < len(s.pages) {
		next = strconv.Itoa(n + 1)
	}
	body := fmt.Sprintf(`{"metadata":{"resourceVersion":"%d","continue":%q},"items":[{"metadata":{"name":%q}}]}`, s.version, next, s.pages[n])
	if status, err := strconv.Atoi(s.pages[n]); err == nil {
		reply.StatusCode, body = status, ""
	}
	reply.Body = io.NopCloser(strings.NewReader(body))
	return reply, nil
}

func TestAFollowerListsAgainAfterARestore(t *testing.T) {
	for name, c := range map[string]struct {
		stop           func(*scene)
		during, atLast string
	}{
		"a clean end":         {func(s *scene) { _ = s.stream.Close() }, "healthy false", "healthy true; "},
		"a broken connection": {func(s *scene) { s.stream.CloseWithError(syscall.ECONNRESET) }, "healthy false", "healthy true; "},
		"an outage that nobody saw": {func(s *scene) {
			s.set(func() { s.isDown = false })
			_ = s.stream.Close()
		}, "", ""},
	} {
		// The restored etcd may be behind the Follower, or have overtaken it.
		for _, version := range []int{50, 150} {
			t.Run(fmt.Sprint(name, " ", version), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := follow(t, "old", "new")
					s.after(0, "commit [old new] true; watch 100")
					s.set(func() { s.isDown, s.pages, s.version = true, []string{"old"}, version })
					c.stop(s)
					if c.during != "" {
						s.after(time.Minute, c.during)
						s.set(func() { s.isDown = false })
					}
					s.after(2*time.Second, fmt.Sprintf("commit [old] true; %swatch %d", c.atLast, version))
				})
			})
		}
	}
}

func TestAWatchThatLastsItsTimeCostsNoList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := follow(t, "a")
		s.after(0, "commit [a] true; watch 100")
		s.send("ADDED", `{"metadata":{"name":"b","resourceVersion":"101"}}`)
		s.send("DELETED", `{"metadata":{"name":"a","resourceVersion":"102"}}`)
		s.send("BOOKMARK", `{"metadata":{"resourceVersion":"107"}}`)
		s.after(0, "change b true; change a false")
		s.after(599*time.Second, "watch 107")
	})
}

func TestAnExpiredVersionIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := follow(t, "a")
		s.after(0, "commit [a] true; watch 100")
		s.send("ERROR", `{"reason":"Expired","code":410}`)
		s.after(2*time.Second, "commit [a] true; watch 100")
	})
}

func TestAListThatFailsHalfway(t *testing.T) {
	for status, c := range map[string]struct {
		diary    string
		isLoaded bool
	}{
		"503": {"healthy false", false},
		"401": {"healthy false", false},
		"403": {"healthy false", true},
		"404": {"commit [] false; healthy false", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := follow(t, "a", status)
			s.after(0, c.diary)
			brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			if isListed := s.AwaitList(brief); isListed || s.IsLoaded() != c.isLoaded {
				t.Errorf("%s: listed %t, loaded %t", status, isListed, s.IsLoaded())
			}
			s.set(func() { s.pages = []string{"a", "b"} })
			if !s.AwaitList(t.Context()) || !s.IsLoaded() {
				t.Errorf("%s: not loaded after a list", status)
			}
			s.after(0, "commit [a b] true; healthy true; watch 100")
		})
	}
}
