//go:build e2e

package bench

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// delayed forwards a loopback address, with the time of a real network: one round trip to connect, and half each way.
func delayed(b *testing.B, to string, roundTrip time.Duration) string {
	b.Helper()
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	rig.Must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	type packet struct {
		data []byte
		due  time.Time
	}
	carry := func(into, from net.Conn, notBefore time.Time) {
		packets := make(chan packet, 1024)
		go func() {
			defer into.Close()
			for p := range packets {
				time.Sleep(time.Until(p.due))
				_, _ = into.Write(p.data)
			}
		}()
		defer close(packets)
		for time.Sleep(time.Until(notBefore)); ; {
			data := make([]byte, 64<<10)
			n, err := from.Read(data)
			if packets <- (packet{data[:n], time.Now().Add(roundTrip / 2)}); err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := new(net.Dialer).DialContext(b.Context(), "tcp", to); err == nil {
				go carry(server, client, time.Now().Add(roundTrip))
				go carry(client, server, time.Now())
			}
		}
	}()
	return listener.Addr().String()
}

// BenchmarkSignatureTag admits images that have a .sig tag: one at first contact with its registry, and then another.
func BenchmarkSignatureTag(b *testing.B) {
	const roundTrip = 100 * time.Millisecond
	r, key := registrytest.NewWithHTTP2(b), sigstoretest.NewKey(b)
	r.Host = delayed(b, r.Host, roundTrip)
	figures := map[string][]float64{}
	for i := range 5 {
		p := servicetest.Start(b, servicetest.Allow(r)+fmt.Sprintf("signers: {release: {keys: [%q]}}\nverify: [{images: ['*'], signedBy: [release]}]", key.PEM()))
		for _, which := range []string{"first", "cold"} {
			name := fmt.Sprintf("app:%s-%d", which, i)
			d := r.Push(name)
			r.Attach("app", d, key.LegacySignatureOf(r.Image("app"), d))
			r.Counts()
			began := time.Now()
			p.Run(r.Image(name)).MustRun(b, r.Image(name)+"@"+d.String())
			figures[which+"-trips"] = append(figures[which+"-trips"], float64(time.Since(began))/float64(roundTrip))
			time.Sleep(roundTrip)
			figures[which+"-requests"] = append(figures[which+"-requests"], float64(r.Counts().Manifests()))
		}
		p.Close()
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// BenchmarkPackageSearch runs pinner images --package over 500 images, each with an SBOM of 5 MB.
func BenchmarkPackageSearch(b *testing.B) {
	const images = 500
	c, r, key := rig.StartCluster(b), registrytest.New(b), sigstoretest.NewKey(b)
	var packages []string
	for i := range 25_000 {
		packages = append(packages, fmt.Sprintf(`{"name": "package-%d", "versionInfo": "1.0", "checksum": %q, "note": %q}`, i, digest.FromString(fmt.Sprint(i)), strings.Repeat("x", 65)))
	}
	sbom := []byte(`{"packages": [` + strings.Join(packages, ",") + `]}`)
	for i := range images {
		pinned := r.Pinned(fmt.Sprint("app:", i))
		ref, _ := image.Parse(pinned)
		r.Attach("app", ref.Digest(), key.Attestation(ref.Digest(), string(policy.SPDX), sbom))
		_, err := c.CreatePod(rig.Pod(pinned))
		rig.Must(b, err)
	}
	config := rig.WriteFile(b, b.TempDir(), "policy.yaml", servicetest.Allow(r)+fmt.Sprintf("signers: {release: {keys: [%q]}}\nverify: [{images: ['*'], signedBy: [release]}]", key.PEM()))
	began := time.Now()
	// The peak of a child counts its parent's at the fork, so it is read from the child itself.
	search := rig.Start(b, rig.Command(b.Context(), b, "sh", "-c", `exec "$0" "$@" > `+config+`.out`, rig.Binary(), "images", "--package", "package-7", "--config", config, "--kubeconfig", c.Kubeconfig))
	peak := 0.0
	for found := ""; !strings.Contains(found, fmt.Sprintf("Found %d images", images)); time.Sleep(200 * time.Millisecond) {
		if text, _ := os.ReadFile(config + ".out"); len(text) > 0 {
			if found = string(text); strings.Contains(found, "unknown") {
				b.Fatal(found)
			}
		} else {
			peak = search.Memory(b, "VmHWM")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(float64(len(sbom))/1e6, "SBOM-MB")
	b.ReportMetric(time.Since(began).Seconds(), "s")
}
