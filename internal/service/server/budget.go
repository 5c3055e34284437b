package server

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
)

var errOverloaded = errors.New("too much work is under way; try again, or add replicas")

// quota bounds a sum. It never waits: what does not fit is shed.
type quota struct {
	limit int64
	used  atomic.Int64
}

// budget bounds the work under way at one group of routes. Large requests have
// quotas of their own, so that a few of them cannot crowd out ordinary pods.
type budget struct {
	maxBody                      int64
	requests, largeBodies, crowd quota
	// decoding takes large bodies in turn: each can need many times its size.
	decoding sync.Mutex
}

func newBudget(maxRequests, maxBody, maxImages int64) *budget {
	b := &budget{maxBody: maxBody}
	b.requests.limit, b.largeBodies.limit, b.crowd.limit = maxRequests, 2*maxBody, maxImages
	return b
}

// claim is what one request holds until it has been answered.
type claim struct {
	*budget
	held  [3]share
	taken int
}

type share struct {
	quota  *quota
	amount int64
}

func (c *claim) take(q *quota, amount int64) error {
	if q.used.Add(amount) > q.limit {
		q.used.Add(-amount)
		return errOverloaded
	}
	c.held[c.taken] = share{q, amount}
	c.taken++
	return nil
}

// begin counts a request that has arrived whole. Until then a slow client holds
// only its connection.
func (c *claim) begin(req *http.Request) error {
	markBusy(req)
	return c.take(&c.requests, 1)
}

// takeImages bounds the memory of verdicts, which is many times that of a body.
func (c *claim) takeImages(n int) error {
	if n <= fewImages {
		return nil
	}
	return c.take(&c.crowd, int64(n))
}

func (c *claim) release() {
	for _, s := range c.held[:c.taken] {
		s.quota.used.Add(-s.amount)
	}
}
