//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"pinner.dev/pinner/internal/service/logqueue"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// fullPipe takes no more until the test ends.
func fullPipe(t *testing.T) *os.File {
	t.Helper()
	out, in, err := os.Pipe()
	equal(t, "making a pipe", err, nil)
	t.Cleanup(func() { _, _ = out.Close(), in.Close() })
	for _, size := range []int{4 << 20, 1} {
		equal(t, "setting a deadline", in.SetWriteDeadline(time.Now().Add(50*time.Millisecond)), nil)
		for err = nil; err == nil; {
			_, err = in.Write(make([]byte, size))
		}
	}
	equal(t, "lifting the deadline", in.SetWriteDeadline(time.Time{}), nil)
	return in
}

// runStuck runs a command whose standard error is a full pipe.
func runStuck(ctx context.Context, t *testing.T, stdout io.Writer, args ...string) (exitCode func() int) {
	root, ended := newRoot(), make(chan int, 1)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(fullPipe(t))
	go func() { ended <- run(ctx, root) }()
	return func() int {
		servicetest.Eventually(t, "the command to end", func() bool { return len(ended) > 0 })
		return <-ended
	}
}

func TestFullStandardErrorStopsNeitherReloadsNorShutdown(t *testing.T) {
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	equal(t, "finding a port", err, nil)
	equal(t, "freeing it", socket.Close(), nil)
	ops, config := socket.Addr().String(), tempFile(t, "registries: {allow: [first.example]}")
	ctx, signal := context.WithCancelCause(t.Context())
	var records servicetest.Buffer
	exitCode := runStuck(ctx, t, &records, "serve", "--listen", "127.0.0.1:0", "--ops-listen", ops, "--config", config, "--shutdown-delay", "0s")
	await := func(host string) {
		servicetest.Eventually(t, host, func() bool { return strings.Contains(records.String(), host) })
	}
	await("first.example")
	for _, host := range []string{"second.example", "third.example"} {
		servicetest.WriteFile(t, config, fmt.Sprintf("registries: {allow: [%s]}", host))
		await(host)
	}
	dropped := func() float64 {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+ops+"/metrics", nil)
		resp, err := new(http.Transport).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		page, _ := io.ReadAll(resp.Body)
		return servicetest.SumMetric(string(page), "pinner_log_lines_dropped_total")
	}
	equal(t, "drops while there is room", dropped(), 0)
	klog.Info(strings.Repeat("x", logqueue.MaxQueued))
	klog.Info("from client-go")
	log.Print("from net/http")
	equal(t, "the libraries' lines are dropped", dropped() >= 2, true)
	signal(errTerminated)
	equal(t, "exit code", exitCode(), 0)
}

func TestLastErrorDoesNotWaitForAFullStandardError(t *testing.T) {
	signalled, signal := context.WithCancelCause(t.Context())
	signal(errTerminated)
	cannotStart := runStuck(t.Context(), t, io.Discard, "serve")
	wrongFlag := runStuck(signalled, t, io.Discard, "serve", "--wrong")
	equal(t, "a server that cannot start", cannotStart(), 2)
	equal(t, "a wrong flag, and SIGTERM", wrongFlag(), 2)
}
