package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
)

// maxProgress bounds the bytes that a Progress holds.
const maxProgress = 1 << 20

// Progress is what the tries at one Search have done. With it, a search ends even at a registry that allows
// one request a second. The caller that passes it to a further try must remember what was visited.
type Progress struct {
	mu      sync.Mutex
	replies map[request]reply
	size    int
	visited map[visitKey]bool
	// isLimited is set after a 429. Requests then go one at a time.
	isLimited atomic.Bool
}

type request struct {
	url   string
	login credentials.Fingerprint
}

type reply struct {
	body      []byte
	header    http.Header
	mediaType types.MediaType
	err       error
}

// visitKey has the endpoint, since a mirror may list a blob with fewer signatures.
type visitKey struct {
	endpoint Endpoint
	blob     blob
}

func (p *Progress) hasVisited(key visitKey) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.visited[key]
}

func (p *Progress) noteVisited(key visitKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visited == nil {
		p.visited = map[visitKey]bool{}
	}
	p.visited[key] = true
}

// recall gives the earlier reply to a request, or else makes it.
func (p *Progress) recall(key request, get func() reply) reply {
	p.mu.Lock()
	r, ok := p.replies[key]
	p.mu.Unlock()
	if ok {
		return r
	}
	r = get()
	status, isStatus := errors.AsType[*statusError](r.err)
	p.mu.Lock()
	defer p.mu.Unlock()
	if (r.err == nil || isStatus && !asksToTryAgain(status.status)) && p.size+len(r.body) <= maxProgress {
		if p.replies == nil {
			p.replies = map[request]reply{}
		}
		p.replies[key], p.size = r, p.size+len(r.body)
	}
	return r
}

// readContent runs requests for what a digest names. That never changes, so after a 429 the next call goes on from there.
func (c *Client) readContent(ctx context.Context, t Target, caller Caller, requests func(context.Context, content) error) *image.Problem {
	key := lookupKey{t, caller.Login.Fingerprint}
	earlier, _ := c.unfinished.Stale(key)
	progress := cmp.Or(earlier.Value, new(Progress))
	problem := c.ask(ctx, t, caller, func(ctx context.Context) error { return requests(ctx, content{c, t, caller, progress}) })
	if c.unfinished.Remove(key); problem != nil && problem.Reason == image.RateLimited {
		c.unfinished.Put(key, progress, 0)
	}
	return problem
}

// MaxContentSize bounds a manifest or a config that is read for a rule.
const MaxContentSize = 1 << 20

// content reads what belongs to one digest.
type content struct {
	client   *Client
	target   Target
	caller   Caller
	progress *Progress
}

func (c content) once(ctx context.Context, name string, get func(*session) (types.MediaType, []byte, error)) (types.MediaType, []byte, error) {
	r := c.progress.recall(request{url: name}, func() (r reply) {
		release, ok := c.client.budget.hold(ctx, c.caller.Tenant, MaxContentSize)
		if !ok {
			return reply{err: noRoom(name)}
		}
		defer release()
		s, err := c.client.open(ctx, c.target, c.caller.Login)
		if r.err = err; err == nil {
			s.isForRule = true
			r.mediaType, r.body, r.err = get(s)
		}
		return r
	})
	return r.mediaType, r.body, r.err
}

func (c content) manifest(ctx context.Context, d digest.Digest) (types.MediaType, []byte, error) {
	return c.once(ctx, "manifest "+string(d), func(s *session) (types.MediaType, []byte, error) {
		found, body, err := s.fetchManifest(ctx, string(d))
		return found.MediaType, body, err
	})
}
