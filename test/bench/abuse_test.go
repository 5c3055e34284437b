//go:build e2e

package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/service/server"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// memoryLimit is the half of the chart's that a large cluster leaves free, in MiB.
const memoryLimit = chartLimit / 2

// stalled is a body that stops for good after its text.
type stalled struct {
	io.Reader
	until <-chan struct{}
}

func (s stalled) Read(p []byte) (int, error) {
	if n, _ := s.Reader.Read(p); n > 0 {
		return n, nil
	}
	<-s.until
	return 0, io.ErrUnexpectedEOF
}

func BenchmarkAbuse(b *testing.B) {
	healthy, hanging := newOrdinaryRegistry(b), registrytest.New(b)
	hanging.Intercept(registrytest.Hang)
	pod := func(spec string) string {
		return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","kind":{"kind":"Pod"},"operation":"CREATE","object":` + spec + `}}`
	}
	containers := func(n int, container string) string {
		return pod(`{"spec":{"containers":[` + strings.Repeat(container+",", n-1) + container + `]}}`)
	}
	var labels, keys, unseen, batch strings.Builder
	for i := 0; keys.Len() < 15<<20; i++ {
		fmt.Fprintf(&keys, `"%x":0,`, i)
	}
	for i := range 200_000 {
		fmt.Fprintf(&labels, `"k%d":"",`, i)
	}
	for i := range 1000 {
		fmt.Fprintf(&batch, `,"%s/flood:%d"`, healthy.Host, i)
		if i < 16 {
			fmt.Fprintf(&unseen, `,{"image":"%s/app:%d"}`, hanging.Host, i)
		}
	}
	for _, c := range []struct {
		name, path, body string
		clients          int
		stalls           bool
	}{
		{name: "too-large", body: strings.Repeat(" ", server.MaxBodySize+1), clients: 32},
		{name: "too-deep", body: pod(`{"status":` + strings.Repeat("[", 15<<20)), clients: 32},
		{name: "too-many-containers", body: containers(5<<20, "{}"), clients: 32},
		{name: "most-containers", body: containers(20_000, "{}"), clients: 256},
		{name: "most-labels", body: pod(`{"metadata":{"labels":{` + labels.String() + `"k":""}}}`), clients: 32},
		{name: "most-keys", body: pod(`{"status":{` + keys.String() + `"k":0}}`), clients: 32},
		{name: "long-references", body: containers(15, `{"image":"`+strings.Repeat("a", 1<<20)+`"}`), clients: 32},
		{name: "hanging-registry", body: pod(`{"spec":{"containers":[` + unseen.String()[1:] + `]}}`), clients: 1000},
		{name: "slow-clients", body: strings.Repeat(" ", 63<<10), clients: 3000, stalls: true},
		{name: "resolve-api", path: "/v1/resolve", body: `{"images":[` + batch.String()[1:] + `]}`, clients: 256},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := flood{path: c.path, bodies: []string{c.body}, clients: c.clients, stalls: c.stalls}
			f.run(b, rig.NewPinner(b, allowBoth(healthy, hanging)), healthy)
		})
	}
}

// newOrdinaryRegistry has the images of the ordinary pod.
func newOrdinaryRegistry(b *testing.B) *registrytest.Registry {
	b.Helper()
	r := registrytest.New(b)
	for _, name := range []string{"migrate:1", "shop:1", "proxy:1"} {
		r.Push(name)
	}
	return r
}

func allowBoth(first, second *registrytest.Registry) string {
	return fmt.Sprintf("registries: {allow: [%[1]q, %[3]q], hosts: [{host: %[1]q, caFile: %[2]q}, {host: %[3]q, caFile: %[4]q}]}\n", first.Host, first.CAFile, second.Host, second.CAFile)
}

func reviewOf(namespace, written string) string {
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","kind":{"kind":"Pod"},
		"operation":"CREATE","namespace":%q,"object":{"spec":{"containers":[{"name":"web","image":%q}]}}}}`, namespace, written)
}

// flood is one kind of input from many clients.
type flood struct {
	// path is /validate if empty.
	path string
	// bodies are dealt out to the clients.
	bodies  []string
	clients int
	stalls  bool
	// refusal, if set, is the right answer. Those that give it are counted.
	refusal image.Reason
	// mustRecover is set if pinner must give that answer once the flood is over.
	mustRecover bool
}

// run starts p and floods it, and meanwhile sends it ordinary pods. It fails if the
// process passes the chart's memory limit.
func (f flood) run(b *testing.B, p *rig.Pinner, healthy *registrytest.Registry) {
	b.Helper()
	certs := rig.NewCerts(b)
	p.Args = append(p.Args, "--cert", certs.File("tls.crt"), "--key", certs.File("tls.key"))
	p.Env = []string{fmt.Sprint("GOMEMLIMIT=", memoryLimit<<20)}
	p.Start()
	ordinary, own, others := review(b, healthy.Host), certs.Client(b), certs.Client(b)
	others.Transport.(*http.Transport).MaxIdleConnsPerHost = f.clients
	admit := func() bool {
		req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, p.URL()+"/mutate", strings.NewReader(ordinary))
		_, body := send(own, req)
		return bytes.Contains(body, []byte(`"patch"`))
	}
	admit() // an API server has its connections before the flood begins
	ctx, cancel := context.WithTimeout(b.Context(), 6*time.Second)
	defer cancel()
	var clients sync.WaitGroup
	var answered, refused atomic.Int64
	for i := range f.clients {
		clients.Go(func() {
			for ctx.Err() == nil {
				req, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.URL()+cmp.Or(f.path, "/validate"), strings.NewReader(f.bodies[i%len(f.bodies)]))
				if f.stalls {
					req.Body, req.ContentLength = io.NopCloser(stalled{req.Body, ctx.Done()}), req.ContentLength+1
				}
				status, body := send(others, req)
				if status != 0 {
					answered.Add(1)
				}
				if bytes.Contains(body, []byte(f.refusal)) {
					refused.Add(1)
				}
				time.Sleep(100 * time.Millisecond) // as a client that is told to wait
			}
		})
	}
	var sent, pinned, slowest float64
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		began := time.Now()
		if admit() {
			pinned++
		}
		sent, slowest = sent+1, max(slowest, time.Since(began).Seconds())
	}
	clients.Wait()
	peak := p.Memory(b, "VmHWM")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(float64(answered.Load()), "answered")
	b.ReportMetric(100*pinned/sent, "%-pods-pinned")
	b.ReportMetric(100*slowest/10, "%-of-timeout-slowest")
	if peak > memoryLimit {
		b.Errorf("the peak was %.0f MiB; %.0f of %.0f ordinary pods were pinned, the slowest in %.1f s", peak, pinned, sent, slowest)
	}
	rig.Eventually(b, p.Ready)
	if f.refusal != "" {
		b.ReportMetric(float64(refused.Load()), "with-reason")
	}
	if f.mustRecover {
		f.awaitRefusal(b, p, own)
	}
}

// awaitRefusal shows that pinner reads the input, and has recovered.
func (f flood) awaitRefusal(b *testing.B, p *rig.Pinner, client *http.Client) {
	b.Helper()
	rig.Eventually(b, func() error {
		req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, p.URL()+"/validate", strings.NewReader(f.bodies[0]))
		if _, body := send(client, req); !bytes.Contains(body, []byte(f.refusal)) {
			return fmt.Errorf("want %s, got %s", f.refusal, body)
		}
		return nil
	})
}

func send(client *http.Client, req *http.Request) (int, []byte) {
	resp, err := client.Do(req)
	if err != nil {
		return 0, nil
	}
	defer resp.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(resp.Body, 4096))
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, start
}
