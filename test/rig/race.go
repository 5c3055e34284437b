package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// Race returns a URL that sends each request to all replicas at once, and takes
// their answers in turn, passing over one that is down. A controller creates a
// revision's first pod alone, so behind a Service replicas would seldom race.
func Race(tb testing.TB, certs Certs, replicas ...*Pinner) string {
	tb.Helper()
	client := certs.Client(tb)
	var turn atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		answers := make([][]byte, len(replicas))
		var calls sync.WaitGroup
		for i, replica := range replicas {
			calls.Go(func() {
				req, _ := http.NewRequestWithContext(in.Context(), in.Method, replica.URL()+in.RequestURI, bytes.NewReader(body))
				if resp, err := client.Do(req); err == nil {
					defer resp.Body.Close()
					if answer, err := io.ReadAll(resp.Body); err == nil && resp.StatusCode == http.StatusOK {
						answers[i] = answer
					}
				}
			})
		}
		calls.Wait()
		w.Header().Set("Content-Type", "application/json")
		first := 0
		if in.URL.Path == "/mutate" {
			first = int(turn.Add(1))
		}
		for i := range answers {
			if answer := answers[(first+i)%len(answers)]; answer != nil {
				_, _ = w.Write(answer)
				return
			}
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	server.TLS = certs.Serving(tb)
	server.StartTLS()
	tb.Cleanup(server.Close)
	return server.URL
}
