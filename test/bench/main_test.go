//go:build e2e

// Package bench measures the built binary against a floor: an HTTPS handler that
// reads the body and returns a fixed reply. docs/performance.md has the method.
package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/test/rig"
)

var (
	otherURL      = flag.String("url", "", "another webhook, for BenchmarkOther")
	otherRegistry = flag.String("registry", "", "the registry of migrate:1, shop:1 and proxy:1, for BenchmarkOther")
	profiles      = flag.String("profiles", "", "a folder for CPU profiles")
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// startFloor runs the floor in a process of its own, as pinner is.
func startFloor(b *testing.B, certs rig.Certs) string {
	b.Helper()
	binary, address := filepath.Join(b.TempDir(), "floor"), rig.FreeAddress(b)
	build := exec.CommandContext(b.Context(), "go", "build", "-trimpath", "-tags", "e2e", "-o", binary, "./floor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	rig.Run(b, build).OK(b)
	rig.Start(b, rig.Command(context.Background(), b, binary, address, certs.File("tls.crt"), certs.File("tls.key")))
	rig.Eventually(b, func() error { _, err := rig.Get(b, certs.Client(b), "https://"+address); return err })
	return "https://" + address
}

func review(b *testing.B, registry string) string {
	b.Helper()
	return strings.ReplaceAll(rig.ReadFile(b, "testdata/review.json"), "REGISTRY", registry)
}

// figures are the requests of one load, their rate, and their p99 in microseconds.
type figures struct{ requests, rate, p99 float64 }

// load posts a body on 16 connections for some seconds. wrk takes less of the
// machine than a client in Go, which would flatter the ratio.
func load(b *testing.B, url, body string, seconds int) figures {
	b.Helper()
	file := rig.WriteFile(b, b.TempDir(), "review.json", body)
	out := rig.Run(b, rig.Command(b.Context(), b, "wrk", "-t1", "-c16", fmt.Sprint("-d", seconds), "-s", "testdata/post.lua", url, "--", file)).OK(b)
	var f figures
	var micros, failed float64
	_, line, _ := strings.Cut(out, "figures")
	if _, err := fmt.Sscan(line, &f.requests, &micros, &f.p99, &failed); err != nil || failed > 0 {
		b.Fatal(out)
	}
	f.rate = f.requests / micros * 1e6
	return f
}

// turns are the figures of one runner, a turn at a time.
type turns []figures

type runner struct{ url, body string }

// takeTurns is alternate with one body for all.
func takeTurns(b *testing.B, body string, urls ...string) []turns {
	b.Helper()
	var runners []runner
	for _, url := range urls {
		runners = append(runners, runner{url, body})
	}
	return alternate(b, runners...)
}

// alternate loads each runner in turn, so that all meet the same noise. Each round
// begins with another one, so that none always follows the same runner.
func alternate(b *testing.B, runners ...runner) []turns {
	b.Helper()
	all := make([]turns, len(runners))
	for round := range 21 {
		for i := range runners {
			next := (round + i) % len(runners)
			all[next] = append(all[next], load(b, runners[next].url, runners[next].body, 1))
		}
	}
	return all
}

// against returns the medians of the rounds' ratios to another runner.
func (t turns) against(base turns) (rate, p99 float64) {
	var rates, tails []float64
	for round, own := range t {
		rates = append(rates, own.rate/base[round].rate)
		tails = append(tails, own.p99/base[round].p99)
	}
	return median(rates), median(tails)
}

// then has the rates of work that takes a request of t and one of next. t may be empty.
func (t turns) then(next turns) turns {
	both := slices.Clone(next)
	for round, first := range t {
		both[round].rate = 1 / (1/first.rate + 1/next[round].rate)
	}
	return both
}

func (t turns) rate() float64 {
	var rates []float64
	for _, turn := range t {
		rates = append(rates, turn.rate)
	}
	return median(rates)
}

func (t turns) requests() float64 {
	var sum float64
	for _, turn := range t {
		sum += turn.requests
	}
	return sum
}

func reportAgainstFloor(b *testing.B, own, floor turns) {
	b.Helper()
	rate, p99 := own.against(floor)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(own.rate(), "reviews/s")
	b.ReportMetric(floor.rate(), "floor-reviews/s")
	b.ReportMetric(100*rate, "%-of-floor")
	b.ReportMetric(p99, "p99/floor")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func BenchmarkOther(b *testing.B) {
	if *otherURL == "" {
		b.Skip("no -url was given")
	}
	all := takeTurns(b, review(b, *otherRegistry), *otherURL, startFloor(b, rig.NewCerts(b))+"/")
	reportAgainstFloor(b, all[0], all[1])
}
