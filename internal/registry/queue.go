package registry

import (
	"cmp"
	"context"
	"slices"
)

// lane is a queue of fetches with limits of its own, so that junk in one holds up no other.
type lane int

const (
	listLane lane = iota
	manifestLane
	signatureLane
	attestationLane
	bundleLane
	largeLane
	lanes
)

var laneLimits = [lanes]struct {
	atOnce, inAll int
	what          string
}{
	listLane:        {4, MaxReferrerPages + 3, "lists"},
	manifestLane:    {8, MaxReferrerManifests, "referrers"},
	signatureLane:   {4, MaxBlobs, "blobs of the .sig tag"},
	attestationLane: {4, MaxBlobs, "blobs of the .att tag"},
	bundleLane:      {4, MaxBlobs, "bundles"},
	largeLane:       {2, MaxBlobs, "large blobs"},
}

// job is one fetch. It returns the fetches that follow from it.
type job struct {
	lane lane
	// key is the same for jobs of which one is enough.
	key string
	// The likeliest job of a lane starts first, and then the smallest.
	likelihood likelihood
	size       int64
	run        func(context.Context) ([]job, error)
}

// queue decides which jobs of a finder start, and when. One goroutine uses it.
type queue struct {
	waiting        [lanes][]job
	running, count [lanes]int
	// started has the keys of jobs. They count only from the start, or a false entry
	// could keep a true one at the back.
	started   map[string]bool
	blobBytes int64
	skip      func(format string, args ...any)
}

func (q *queue) add(jobs []job) {
	var grown [lanes]bool
	for _, j := range jobs {
		q.waiting[j.lane] = append(q.waiting[j.lane], j)
		grown[j.lane] = true
	}
	for l := range lanes {
		if grown[l] {
			slices.SortStableFunc(q.waiting[l], func(a, b job) int {
				return cmp.Or(cmp.Compare(b.likelihood, a.likelihood), cmp.Compare(a.size, b.size))
			})
		}
	}
}

// take returns the jobs that may start now, and counts them as running. Blobs come first, being nearest to an answer.
func (q *queue) take(isOneAtATime bool) []job {
	var jobs []job
	for l := lanes - 1; l >= 0; l-- {
		for len(q.waiting[l]) > 0 && q.running[l] < laneLimits[l].atOnce && (!isOneAtATime || q.isIdle()) {
			j := q.waiting[l][0]
			q.waiting[l] = q.waiting[l][1:]
			if q.admit(j) {
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

func (q *queue) admit(j job) bool {
	var bytes int64
	if j.lane != manifestLane && j.size > signatureSize {
		bytes = j.size
	}
	limits := laneLimits[j.lane]
	switch {
	case q.started[j.key]:
		return false
	case q.count[j.lane] == limits.inAll:
		q.skip("only %d "+limits.what+" were read", limits.inAll)
		return false
	case q.blobBytes+bytes > MaxBlobBytes:
		q.skip("only %d MiB of blobs were read", MaxBlobBytes>>20)
		return false
	}
	q.started[j.key] = true
	q.blobBytes += bytes
	q.count[j.lane]++
	q.running[j.lane]++
	return true
}

func (q *queue) isIdle() bool { return q.running == [lanes]int{} }

// drop forgets the jobs that wait, and reports whether there were any.
func (q *queue) drop() bool {
	had := slices.ContainsFunc(q.waiting[:], func(jobs []job) bool { return len(jobs) > 0 })
	q.waiting = [lanes][]job{}
	return had
}
