package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	mib         = 1 << 20
	ballastSize = 28 * mib
)

// garbageFor is how much may pile up beside a live heap. It grows with that, so that a review costs the
// same under a large policy, until the two make 36 MiB. Past that, memory matters more.
func garbageFor(live int) int {
	return max(min(max(live*5/2, 10*mib), 36*mib-live), (live+ballastSize)/9)
}

// paceCollector makes the collector follow garbageFor. Under Go's own pace, a server with a few
// MiB collects fifty times a second under load, and one with many pods holds twice their size.
// The ballast keeps the percentage low, in case the heap jumps between two looks. It is never
// touched, so it is not resident. The result ends this; setting GOGC prevents it.
func paceCollector() (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	percentFor := func(live int) int { return 100 * garbageFor(live) / (live + ballastSize) }
	ballast, before := make([]byte, ballastSize), debug.SetGCPercent(percentFor(0))
	ctx, cancel := context.WithCancel(context.Background())
	var pacing sync.WaitGroup
	pacing.Go(func() {
		live, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, percentFor(0)
		wait.UntilWithContext(ctx, func(context.Context) {
			metrics.Read(live)
			if next := percentFor(max(int(live[0].Value.Uint64())-ballastSize, 0)); next != percent { //nolint:gosec // a heap's size fits
				percent = next
				debug.SetGCPercent(percent)
			}
		}, 200*time.Millisecond)
	})
	return func() {
		cancel()
		pacing.Wait()
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}

// leaveHeadroom lowers GOMEMLIMIT by a tenth. The chart sets it to the container's limit,
// and Go does not count the program's own code against it. The result ends this.
func leaveHeadroom() (stop func()) {
	limit := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(limit - limit/10)
	return func() { debug.SetMemoryLimit(limit) }
}
