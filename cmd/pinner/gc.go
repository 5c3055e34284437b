package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const mib = 1 << 20

// garbageFor is how much may pile up beside a live heap of 8 MiB or more. A tenth keeps 150,000 pods within 128 MiB.
// A larger heap gets more, and so does a replica that is reading the cluster, or half of its time would go to collecting.
func garbageFor(live int, isStarting bool) int {
	usual := max(28*mib-live, 16*mib-live/5, live/10, (live-64*mib)/3)
	if isStarting {
		return max(usual, live/3)
	}
	return usual
}

// paceCollector makes the collector follow garbageFor from now on, given its present percentage. Under Go's own pace,
// a server with a few MiB collects dozens of times a second under load, and one with many pods holds twice their size.
func paceCollector(percent int, isStarting func() bool) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	live := max(int(samples[0].Value.Uint64()), 8*mib) //nolint:gosec // a heap's size fits
	// Each change stops the world, so small ones are left out.
	if next := 100 * garbageFor(live, isStarting()) / live; max(next, percent) > min(next, percent)*11/10 {
		percent = next
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), func(percent int) { paceCollector(percent, isStarting) }, percent) // which runs after the next collection
}

// leaveHeadroom lowers GOMEMLIMIT by a fifth. The chart sets it to the container's limit, for the replicas
// and for scan's CronJob, and Go does not count the program's own code against it.
func leaveHeadroom() {
	limit := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(limit - limit/5)
}
