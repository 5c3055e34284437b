package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/server"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// stall sends the start of a request, and no more.
func stall(t *testing.T, p *servicetest.Pinner, start string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(p.URL(service.MainPort), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, start) // a refusal may come first
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// occupy returns once the server has taken the request on, and waits for its body.
func occupy(t *testing.T, p *servicetest.Pinner, length int) net.Conn {
	t.Helper()
	conn := stall(t, p, fmt.Sprintf("POST /mutate HTTP/1.1\r\nHost: pinner\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", length))
	if status := statusOn(t, conn); status != http.StatusContinue {
		t.Fatalf("got %d", status)
	}
	return conn
}

func shed(t *testing.T, reply servicetest.Reply) {
	t.Helper()
	if reply.Status != http.StatusTooManyRequests || reply.Header.Get("Retry-After") != "1" || !strings.Contains(string(reply.Body), `"Overloaded"`) {
		t.Errorf("got %d: %.200s", reply.Status, reply.Body)
	}
}

func overloadable(t *testing.T) (r *registrytest.Registry, p *servicetest.Pinner, stillAdmits func()) {
	t.Helper()
	r = registrytest.New(t)
	p = servicetest.Start(t, servicetest.Allow(r), func(o *service.Options) { o.Registry.Timeout = time.Minute })
	want := r.Pinned("app:1")
	return r, p, func() { p.Run(r.Image("app:1")).MustRun(t, want) }
}

// crowd sends one request more than a limit, to a registry that holds them all up,
// and returns once that one has been shed. The result lets the others finish.
func crowd(t *testing.T, r *registrytest.Registry, limit int, send func() servicetest.Reply) (release func()) {
	t.Helper()
	held, replies := make(chan struct{}), make(chan servicetest.Reply, limit+1)
	r.Intercept(registrytest.OnManifests(func(_ http.ResponseWriter, req *http.Request) bool {
		if strings.Contains(req.URL.Path, "/slow/") {
			<-held
		}
		return false
	}))
	r.Push("slow:1")
	for range limit + 1 {
		go func() { replies <- send() }()
	}
	shed(t, <-replies)
	return func() {
		close(held)
		for range limit {
			if reply := <-replies; reply.Status != http.StatusOK {
				t.Errorf("got %d: %.200s", reply.Status, reply.Body)
			}
		}
	}
}

func TestTooManyRequestsAreShedUntilSomeEnd(t *testing.T) {
	r, p, stillAdmits := overloadable(t)
	review := servicetest.Encode(servicetest.Create(servicetest.Pod(r.Image("slow:1"))))
	release := crowd(t, r, server.MaxAdmissionRequests, func() servicetest.Reply { return p.Do(http.MethodPost, "/mutate", review) })
	if status := p.Do(http.MethodGet, "/readyz", nil).Status; status != http.StatusOK {
		t.Errorf("/readyz answered %d", status)
	}
	release()
	stillAdmits()
}

func TestLargeBodiesDoNotCrowdOutPods(t *testing.T) {
	_, p, stillAdmits := overloadable(t)
	occupy(t, p, server.MaxBodySize)
	occupy(t, p, server.MaxBodySize)
	shed(t, p.Do(http.MethodPost, "/mutate", make([]byte, 100<<10)))
	stillAdmits()
}

func TestManyImagesDoNotCrowdOutPods(t *testing.T) {
	r, p, stillAdmits := overloadable(t)
	huge := servicetest.Encode(servicetest.Create(servicetest.Pod(slices.Repeat([]string{r.Image("slow:1")}, 13_000)...)))
	defer crowd(t, r, 1, func() servicetest.Reply { return p.Do(http.MethodPost, "/mutate", huge) })()
	stillAdmits()
}

func TestAFloodOnTheResolveAPILeavesRoomForAdmission(t *testing.T) {
	r, p, stillAdmits := overloadable(t)
	defer crowd(t, r, server.MaxAPIRequests, func() servicetest.Reply { return p.Do(http.MethodGet, "/v1/resolve?image="+r.Image("slow:1"), nil) })()
	stillAdmits() // at the same registry, with nothing cached
}

func TestSlowClientsMakeWayForOthers(t *testing.T) {
	_, p, stillAdmits := overloadable(t)
	first := occupy(t, p, 10)
	for range (server.Routes{Admission: true}).MaxConnections() {
		occupy(t, p, 10)
	}
	stillAdmits()
	if n, err := first.Read(make([]byte, 1)); err == nil {
		t.Errorf("the oldest connection was answered with %d bytes, and not closed", n)
	}
}

func TestLongHeadersAreRefused(t *testing.T) {
	_, p, _ := overloadable(t)
	conn := stall(t, p, "GET /healthz HTTP/1.1\r\nHost: pinner\r\nCookie: "+strings.Repeat("x", 2*server.MaxHeaderSize)+"\r\n\r\n")
	if status := statusOn(t, conn); status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("got %d", status)
	}
}

func TestAQueryThatIsNotUTF8IsAnsweredAndRecorded(t *testing.T) {
	_, p, _ := overloadable(t)
	if reply := p.Do(http.MethodGet, "/v1/resolve?image=%ff", nil); reply.Status != http.StatusBadRequest {
		t.Errorf("got %d: %s", reply.Status, reply.Body)
	}
	if records := p.Records(); len(records) != 2 || records[1].Images[0].Image != "\ufffd" {
		t.Errorf("got %+v", records)
	}
}
