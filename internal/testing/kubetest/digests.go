package kubetest

import (
	"context"
	"log/slog"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
)

// Digests reads a cluster afresh at each call, where a service would follow it.
func Digests(cluster *kube.Client) func(context.Context) (map[digest.Digest]bool, error) {
	return func(ctx context.Context) (map[digest.Digest]bool, error) {
		inv := inventory.New(inventory.Options{Cluster: cluster, Log: slog.New(slog.DiscardHandler), Now: time.Now})
		for _, c := range inventory.Holders() {
			_ = inv.Read(ctx, c, func() {}) // Digests gives the error
		}
		return inv.Digests(ctx)
	}
}
