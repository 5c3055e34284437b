package registry

import (
	"context"
	"sync"
	"time"

	"pinner.dev/pinner/internal/registry/fair"
)

const (
	// MaxLookupsPerHost bounds the lookups under way at one registry.
	MaxLookupsPerHost = 32

	maxHosts = 1024
	// suspicionGap is the least time between the probes that failing lookups set off.
	suspicionGap = time.Second
	// firstCutOff doubles with each failed probe, up to CutOffFor, so a blip ends soon.
	firstCutOff = 250 * time.Millisecond
	// afreshGap is the longest cut-off for a caller that will keep its answer.
	afreshGap = 500 * time.Millisecond
)

// host is what is known of one endpoint. A change of the endpoint's settings gives
// it a new host, and so a clean slate.
type host struct {
	slots *fair.Room[Tenant]
	now   func() time.Time
	// askV2 is pinner's own request for /v2/. It has no login, and no tenant has a say in it.
	askV2 func(mayRetry bool) (hostInfo, *failure)

	mu sync.Mutex
	// running is the probe under way; last is the one that ended last.
	running, last *probe
	// failedProbes counts those in a row. The host is cut off while it is not 0.
	failedProbes int
	// alive ends when a probe times out, which frees the slots of lookups that hang.
	alive    context.Context
	endAlive context.CancelCauseFunc
	// servesNoV2 is set once the host has served a manifest while /v2/ was not found.
	servesNoV2 bool
}

// probe is one request for /v2/. Its results are set once done is closed.
type probe struct {
	done         chan struct{}
	began, ended time.Time
	hostInfo     hostInfo
	failed       *failure
}

func newHost(now func() time.Time, askV2 func(mayRetry bool) (hostInfo, *failure)) *host {
	h := &host{slots: fair.New[Tenant](mayTakeSlot), now: now, askV2: askV2}
	h.alive, h.endAlive = context.WithCancelCause(context.Background())
	return h
}

// mayTakeSlot gives a tenant a slot only while it holds fewer than are free. So one tenant takes half
// at most, each further one leaves some over, and a tenant that holds none gets any slot that is free.
func mayTakeSlot(held, total int64) bool { return held+total <= MaxLookupsPerHost }

// probe returns the probe under way, or the last if it ended less than gap ago, or else a new one.
func (h *host) probe(gap time.Duration) *probe {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.running != nil:
	case h.last != nil && h.now().Sub(h.last.ended) < gap:
		return h.last
	default:
		h.running = &probe{done: make(chan struct{}), began: h.now()}
		go h.run(h.running, h.failedProbes == 0)
	}
	return h.running
}

func (h *host) run(p *probe, mayRetry bool) {
	p.hostInfo, p.failed = h.askV2(mayRetry)
	h.mu.Lock()
	defer h.mu.Unlock()
	p.ended = h.now()
	h.running, h.last = nil, p
	h.failedProbes++
	switch {
	case p.failed == nil || p.failed.strikes == 0: // a 429, say, comes from a host that is up
		h.failedProbes = 0
	case p.failed.timedOut():
		h.endAlive(p.failed)
		h.alive, h.endAlive = context.WithCancelCause(context.Background())
	}
	close(p.done)
}

// check probes the host, unless that was done less than gap ago, and waits a little for the result.
func (h *host) check(gap time.Duration) {
	p := h.probe(gap)
	waitFor(p.done, trialPatience-h.now().Sub(p.began))
}

// admit refuses a lookup while the host is cut off, and probes it when that is due.
func (h *host) admit(afresh bool) *failure {
	h.mu.Lock()
	failures, last := h.failedProbes, h.last
	h.mu.Unlock()
	if failures == 0 {
		return nil
	}
	gap := min(firstCutOff<<min(failures-1, 10), CutOffFor)
	if afresh { // a stale digest would become a pin, so a short wait for the next probe pays
		gap = min(gap, afreshGap)
		time.Sleep(gap - h.now().Sub(last.ended))
	}
	h.check(gap)
	return h.refusal()
}

// refusal is nil unless the host is cut off.
func (h *host) refusal() *failure {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failedProbes == 0 {
		return nil
	}
	return h.last.failed.cutOff()
}

// isSilent reports whether a probe is overdue, or the last one timed out.
func (h *host) isSilent() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.running != nil && h.now().Sub(h.running.began) > suspicionGap || h.failedProbes > 0 && h.last.failed.timedOut()
}

// whileAlive ends ctx if a probe times out. The cause is the probe's failure.
func (h *host) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	h.mu.Lock()
	alive := h.alive
	h.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(alive, func() { cancel(context.Cause(alive)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// lacksV2 reports whether the last probe got a 404 that is no registry's, from a host
// that is not known to work without /v2/.
func (h *host) lacksV2() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last != nil && h.last.hostInfo.isPlain404 && !h.servesNoV2
}

// noteManifest is called when the host has served one. Some mirrors are plain file
// servers, with nothing at /v2/. Their 404s must not be taken for an outage.
func (h *host) noteManifest() {
	if !h.lacksV2() {
		return
	}
	h.check(0)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.servesNoV2 = h.running == nil && h.last.hostInfo.isPlain404
}
