package cloud

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/service/certs"
)

// secret is part of every token and of every refusal's body.
const secret = "s3cret"

const podToken = "pod-token-" + secret

// world plays a cloud's endpoints on loopback, under their real names. Its
// transport reaches nothing else, and fails the test if it is asked to.
type world struct {
	t         *testing.T
	transport *http.Transport
	// plain is the address at which the same routes are served without TLS.
	plain string

	mu       sync.Mutex
	routes   map[string]http.HandlerFunc // by host and path
	requests []string
}

func newWorld(t *testing.T, names ...string) *world {
	t.Helper()
	isolate(t)
	ca, err := certs.NewAuthority(time.Now(), time.Hour)
	must(t, err)
	pair, err := certs.NewServer(ca, names, time.Now(), time.Hour)
	must(t, err)
	certificate, err := pair.Parse()
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.Cert)

	w := &world{t: t, routes: map[string]http.HandlerFunc{}}
	plain, secure := httptest.NewServer(w), httptest.NewUnstartedServer(w)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(func() {
		for _, server := range []*httptest.Server{plain, secure} {
			server.CloseClientConnections()
			server.Close()
		}
	})
	w.plain = plain.Listener.Addr().String()
	t.Setenv("GCE_METADATA_HOST", w.plain)

	w.transport = newTransport(nil)
	w.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	w.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if name, ok := strings.CutSuffix(address, ":443"); ok && slices.Contains(names, name) {
			address = secure.Listener.Addr().String()
		} else if address != w.plain {
			t.Errorf("refused to dial %s", address)
			return nil, errors.New("not a server of this test")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return w
}

// isolate hides the machine's own identities and proxies from the libraries.
func isolate(t *testing.T) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		vendor, _, _ := strings.Cut(name, "_")
		if slices.Contains([]string{"AWS", "AZURE", "MSAL", "GOOGLE", "GCE"}, vendor) || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			unsetenv(t, name)
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	// The SDK has fixed the paths under HOME before any test runs.
	t.Setenv("AWS_CONFIG_FILE", writeFile(t, ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", writeFile(t, ""))
}

func (w *world) handle(route string, handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.routes[route] = handler
}

func (w *world) ServeHTTP(rw http.ResponseWriter, req *http.Request) {
	route := req.Host + req.URL.Path
	w.mu.Lock()
	w.requests = append(w.requests, route)
	handler := w.routes[route]
	w.mu.Unlock()
	if handler == nil {
		w.t.Errorf("unexpected request for %s", route)
		handler = http.NotFound
	}
	handler(rw, req)
}

// expect checks the requests since its last call.
func (w *world) expect(routes ...string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.requests, routes) {
		w.t.Errorf("the cloud got %q, want %q", w.requests, routes)
	}
	w.requests = nil
}

// expectForm checks pairs of field and value.
func (w *world) expectForm(req *http.Request, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		if got := req.PostFormValue(pair[0]); got != pair[1] {
			w.t.Errorf("%s got %s=%q, want %q", req.Host, pair[0], got, pair[1])
		}
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		if strings.HasPrefix(body, "{") {
			rw.Header().Set("Content-Type", "application/json")
		}
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
	}
}

// mustLogin allows a minute of the lifetime to have passed.
func mustLogin(t *testing.T, c credentials.Cloud, host, user, password string, want time.Duration) {
	t.Helper()
	auth, ttl, err := c.Login(t.Context(), host)
	if err != nil || auth.Username != user || auth.Password != password || ttl > want || ttl < want-time.Minute {
		t.Errorf("got %s:%s for %s, error %v; want %s:%s for %s", auth.Username, auth.Password, ttl, err, user, password, want)
	}
}

func mustFail(t *testing.T, c credentials.Cloud, host, want string) {
	t.Helper()
	auth, _, err := c.Login(t.Context(), host)
	if err == nil || err.Error() != want || auth.Password != "" {
		t.Errorf("got password %q and error %v, want the error %s", auth.Password, err, want)
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func unsetenv(t *testing.T, name string) {
	t.Helper()
	t.Setenv(name, "") // restores it afterwards
	must(t, os.Unsetenv(name))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setUp gives a cloud whose logins succeed.
type setUp func(*testing.T) (*world, credentials.Cloud)

// route puts a bare path on the server without TLS.
func (w *world) route(route string) string {
	if strings.HasPrefix(route, "/") {
		return w.plain + route
	}
	return route
}
