package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"pinner.dev/pinner/internal/cluster/kube"
)

// scene is an API server in memory, a Sink that follows it, and a diary of what both did.
// Like a real one, the server accepts a watch from any version.
type scene struct {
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
	go client.Follow(t.Context(), kube.Pods, kube.Query{Namespace: "team", Labels: "app"}, kube.Sink{
		Listing: func() func() { return func() { s.note("listed") } },
		Change:  func(o kube.Raw, exists bool) { s.note("%s %t", o.Identity().Name, exists) },
		Health: func(err error) {
			if err != nil {
				s.note("failed %d", statusOf(err))
			}
		},
	})
	return s
}

func statusOf(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code
	}
	return 0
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
	s.set(func() { got, s.diary = strings.Join(slices.Compact(s.diary), "; "), nil })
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
		stop   func(*scene)
		during string
	}{
		"a clean end":         {func(s *scene) { _ = s.stream.Close() }, "failed 0"},
		"a broken connection": {func(s *scene) { s.stream.CloseWithError(syscall.ECONNRESET) }, "failed 0"},
		"an outage that nobody saw": {func(s *scene) {
			s.set(func() { s.isDown = false })
			_ = s.stream.Close()
		}, ""},
	} {
		// The restored etcd may be behind the follower, or have overtaken it.
		for _, version := range []int{50, 150} {
			t.Run(fmt.Sprint(name, " ", version), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := follow(t, "old", "new")
					s.after(0, "old true; new true; listed; watch 100")
					s.set(func() { s.isDown, s.pages, s.version = true, []string{"old"}, version })
					c.stop(s)
					if c.during != "" {
						s.after(time.Minute, c.during)
						s.set(func() { s.isDown = false })
					}
					s.after(2*time.Second, fmt.Sprint("old true; listed; watch ", version))
				})
			})
		}
	}
}

func TestAWatchThatLastsItsTimeCostsNoList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := follow(t, "a")
		s.after(0, "a true; listed; watch 100")
		s.send("ADDED", `{"metadata":{"name":"b","resourceVersion":"101"}}`)
		s.send("DELETED", `{"metadata":{"name":"a","resourceVersion":"102"}}`)
		s.send("BOOKMARK", `{"metadata":{"resourceVersion":"107"}}`)
		s.after(0, "b true; a false")
		s.after(599*time.Second, "watch 107")
	})
}

func TestAnExpiredVersionIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := follow(t, "a")
		s.after(0, "a true; listed; watch 100")
		s.send("ERROR", `{"reason":"Expired","code":410}`)
		s.after(2*time.Second, "a true; listed; watch 100")
	})
}

func TestEveryFailureOfAListIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := follow(t, "a", "503")
		s.after(0, "a true; failed 503")
		for _, status := range []string{"401", "403", "404"} {
			s.set(func() { s.pages = []string{status} })
			s.after(2*time.Second, "failed "+status)
		}
		s.set(func() { s.pages = []string{"a", "b"} })
		s.after(2*time.Second, "a true; b true; listed; watch 100")
	})
}

func TestAnObjectOfAnyShapeEndsNoWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := follow(t, "a")
		s.after(0, "a true; listed; watch 100")
		deep := strings.Repeat(`{"a":[`, 20_000) + strings.Repeat("]}", 20_000)
		s.send("ADDED", `{"data":`+deep+`,"metadata":{"name":"deep","annotations":{"name":"\\\"}]\\"}}}`)
		s.send("ADDED", "{\r\n \"Metadata\" : {\"name\":\"wrong\"} ,\r\n \"metadata\" : { \"name\" : \"b\" , \"generation\" : 1 }\r\n}")
		s.after(0, "deep true; b true")
	})
}
