package watch

import (
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// followsAtOnce is how many workloads roll to a digest together, once one has got there.
const followsAtOnce = 4

// slots paces the rollouts of follow. A digest goes to one workload first, so that a bad build harms only that.
// Each digest has slots of its own, so a rollout that hangs holds up no other image.
type slots struct {
	mu      sync.Mutex
	rolling map[verdict.Workload][]image.Ref
	// proven has the digests that have rolled out well.
	proven cache.Cache[digest.Digest, struct{}]
}

func newSlots() *slots {
	return &slots{rolling: map[verdict.Workload][]image.Ref{}, proven: cache.New[digest.Digest, struct{}](4096, time.Now)}
}

// take reports false if one of the digests has no slot free.
func (s *slots) take(w verdict.Workload, images []image.Ref) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.rolling, w)
	for _, wanted := range images {
		free := 1
		if _, isProven := s.proven.Stale(wanted.Digest()); isProven {
			free = followsAtOnce
		}
		for _, others := range s.rolling {
			if slices.ContainsFunc(others, func(other image.Ref) bool { return other.Digest() == wanted.Digest() }) {
				free--
			}
		}
		if free <= 0 {
			return false
		}
	}
	s.rolling[w] = images
	return true
}

// hold is take for a rollout that is under way.
func (s *slots) hold(w verdict.Workload, images []image.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rolling[w] = images
}

func (s *slots) free(w verdict.Workload) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.rolling, w)
}

func (s *slots) prove(images []image.Ref) {
	for _, pinned := range images {
		s.proven.Put(pinned.Digest(), struct{}{}, 0)
	}
}
