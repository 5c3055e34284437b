package service

// exportEvidence adds the metrics of the evidence store and of the public root.
func (s *Service) exportEvidence() {
	root := s.core.PublicRoot
	s.recorder.Gauge("pinner_public_root_missing", "1 while the policy needs the public trusted root and there is none.", func() float64 {
		return oneIf(s.policy.Load().NeedsPublicRoot() && root.Current() == nil)
	})
	s.recorder.Gauge("pinner_public_root_age_seconds", "Time since TUF confirmed the public trusted root, or 0 if none is in use.", func() float64 {
		if !s.policy.Load().NeedsPublicRoot() {
			return 0
		}
		return root.Age().Seconds()
	})
	store := s.core.Evidence
	if store == nil {
		return
	}
	s.recorder.Gauge("pinner_evidence_objects", "Objects in the evidence store.", func() float64 { return float64(store.Usage().Objects) })
	s.recorder.Gauge("pinner_evidence_bytes", "Data in the evidence store.", func() float64 { return float64(store.Usage().Bytes) })
	s.recorder.Counter("pinner_evidence_write_failures_total", "Evidence that could not be stored.", func() float64 { return float64(store.FailedWrites()) })
}
