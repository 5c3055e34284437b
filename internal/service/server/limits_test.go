package server_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/server"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// post reads the reply while it sends. An http.Client may report the failed
// write instead, when a server answers early and hangs up.
func (f fixture) post(t *testing.T, route string, body []byte, chunked bool) servicetest.Reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.URL(service.MainPort)+route, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if chunked {
		req.ContentLength = -1
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", req.URL.Host)
	if err != nil {
		t.Fatal(err)
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	defer conn.Close()
	sending.Go(func() { _ = req.Write(conn) })
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return servicetest.Reply{Status: resp.StatusCode, Header: resp.Header, Body: data}
}

func TestBodySize(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	padded := func(body []byte, size int) []byte {
		return slices.Concat(body, bytes.Repeat([]byte(" "), size-len(body)))
	}
	review, batch := padded(f.podReview("REG/app:1"), server.MaxBodySize+1), padded([]byte(`{"images":[]}`), server.MaxAPIBodySize+1)
	for _, chunked := range []bool{false, true} {
		for _, route := range []string{"/mutate", "/validate", "/image_policy"} {
			isProblem(t, f.post(t, route, review, chunked), http.StatusRequestEntityTooLarge, "TooLarge", "the body is larger than 16 MiB")
		}
		reply := f.post(t, "/v1/resolve", batch, chunked)
		isProblem(t, reply, http.StatusRequestEntityTooLarge, "TooLarge", "the body is larger than 2 MiB")
		conforms(t, http.MethodPost, "/v1/resolve", reply)

		const pooled = 64<<10 - bytes.MinRead // where reading changes buffers
		for _, size := range []int{pooled - 1, pooled, pooled + 1, server.MaxBodySize} {
			if reply := f.post(t, "/validate", review[:size], chunked); reply.Status != http.StatusOK {
				t.Errorf("%d bytes, chunked %t: got %d %s", size, chunked, reply.Status, reply.Body)
			}
		}
	}
}

func TestTooManyContainers(t *testing.T) {
	f := start(t, "")
	body := strings.Replace(string(f.podReview("REG/app:1")), `"containers":[`, `"containers":[`+strings.Repeat("{},", workload.MaxItems), 1)
	isProblem(t, f.Do(http.MethodPost, "/validate", []byte(body)), http.StatusRequestEntityTooLarge, "TooLarge", "the request is too large: ...")
}
