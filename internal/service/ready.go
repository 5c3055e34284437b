package service

import (
	"time"

	"pinner.dev/pinner/internal/cluster/inventory"
)

// maxPinWait is the longest that a failing API server can keep a new replica out.
const maxPinWait = 30 * time.Second

// expectPins is called once, at the start. If a later policy made replicas wait,
// they would all leave their Service together.
func (s *Service) expectPins() {
	if pol := s.policy.Load(); s.inventory != nil && (pol.RevisionPins.Enabled || pol.MayRequireLock() || s.checksCallers()) {
		s.pinsDue.Store(new(s.options.Now().Add(maxPinWait)))
	}
}

func (s *Service) waitingFor() string {
	switch {
	case s.servesTLS() && s.certificate.Load() == nil:
		return "a certificate"
	case s.publisher != nil && !s.publisher.IsTrusted():
		return "the webhook configurations to trust --ca-bundle"
	case s.policy.Load().UnreadSets != "":
		return "the rule sets"
	}
	return s.waitingForCluster()
}

// IsStarting holds until a probe has found the first lists of the cluster complete, and for at most maxPinWait.
func (s *Service) IsStarting() bool {
	due := s.pinsDue.Load()
	return due != nil && s.options.Now().Before(*due)
}

func (s *Service) waitingForCluster() string {
	due := s.pinsDue.Load()
	if due == nil {
		return ""
	}
	var missing string
	switch {
	case s.policy.Load().RevisionPins.Enabled && !s.inventory.State(inventory.Pins).IsSettled():
		missing = "the revision pins"
	case !s.inventory.State(inventory.Locks).IsSettled():
		missing = "the locks"
	case s.checksCallers() && !s.inventory.State(inventory.Pods).IsSettled():
		missing = "the pods' addresses"
	}
	if missing != "" && s.options.Now().Before(*due) {
		return missing
	}
	if s.pinsDue.CompareAndSwap(due, nil) && missing != "" {
		s.options.Log.Warn("ready without "+missing+", which the API server has not listed", "waited", maxPinWait)
	}
	return ""
}
