package certs

import (
	"bytes"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cluster/kube"
)

// Publisher writes the CAs of a given certificate into the webhook configurations.
// The CAs that it finds there stay for RetireAfter, because the replicas that are
// being replaced still serve under them.
type Publisher struct {
	// Bundle is in PEM.
	Bundle []byte
	// Mutating and Validating name the webhook configurations.
	Mutating, Validating string
	Cluster              *kube.Client
	Log                  *slog.Logger
	Now                  func() time.Time

	isTrusted atomic.Bool
	// addedAt is when this replica last had to add Bundle.
	addedAt time.Time
	// found is the published bundle, which has not changed since foundAt.
	found   []byte
	foundAt time.Time
}

// IsTrusted reports whether every API server has had the time to take in Bundle. Once true, it stays so.
func (p *Publisher) IsTrusted() bool { return p.isTrusted.Load() }

// Run returns when ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	repeat(ctx, p.Log, "cannot publish --ca-bundle", func(ctx context.Context) (bool, error) {
		configs, err := readConfigs(ctx, p.Cluster, p.Mutating, p.Validating)
		if err == nil {
			err = configs.publish(ctx, p.Cluster, p.next(configs))
		}
		return p.IsTrusted(), err
	})
}

// next returns the bundle that the configurations should have now.
func (p *Publisher) next(configs webhookConfigs) []byte {
	now := p.Now()
	published := configs.published()
	if !bytes.Equal(published, p.found) {
		p.found = published
		p.foundAt = now
	}
	switch {
	case !configs.have(bytes.TrimSpace(p.Bundle), bytes.Contains):
		p.addedAt = now
	case now.Sub(p.addedAt) >= settleTime:
		p.isTrusted.Store(true)
	}
	switch {
	case !bytes.Contains(published, bytes.TrimSpace(p.Bundle)):
		return appendPEM(published, p.Bundle)
	case now.Sub(p.foundAt) >= RetireAfter:
		return p.Bundle
	}
	return published
}
