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

// paceCollector makes the collector run once in 6 to 16 MiB of garbage, nearly
// whatever is live. Go's own pace is in proportion to the live heap: a server
// with a few MiB collects fifty times a second under load, and one with many pins
// holds twice their size. The ballast is never touched, so it is not resident.
// The result ends this; setting GOGC prevents it.
func paceCollector() (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	const ballastSize, large, usualPercent, largePercent = 28 << 20, 20 << 20, 33, 12
	ballast, before := make([]byte, ballastSize), debug.SetGCPercent(usualPercent)
	ctx, cancel := context.WithCancel(context.Background())
	var pacing sync.WaitGroup
	pacing.Go(func() {
		live, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, usualPercent
		wait.UntilWithContext(ctx, func(context.Context) {
			next := usualPercent
			if metrics.Read(live); live[0].Value.Uint64() > ballastSize+large {
				next = largePercent
			}
			if next != percent {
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
