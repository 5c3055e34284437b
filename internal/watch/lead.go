package watch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/replica"
)

// Run leads whenever this replica is elected, until ctx ends. With no Namespace for a Lease, it leads at once.
// No other replica that is alive may have the name.
func (w *Watcher) Run(ctx context.Context, name string) {
	var following sync.WaitGroup
	defer following.Wait()
	lead := func(term context.Context, installed time.Time) {
		for _, c := range inventory.LeadersOnly() {
			following.Go(func() { w.inventory.Follow(ctx, c) })
		}
		w.lead(term, installed)
	}
	if w.Namespace == "" {
		lead(ctx, time.Now())
		return
	}
	client := coordination.NewForConfigOrDie(w.cluster.Config)
	ctx = klog.NewContext(ctx, logr.FromSlogHandler(withoutLostRaces{w.Log.Handler()}))
	for ctx.Err() == nil {
		elected, ended := make(chan context.Context, 1), make(chan struct{})
		go func() {
			defer close(ended)
			leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
				Lock: &resourcelock.LeaseLock{
					LeaseMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: replica.LeaderLease}, Client: client,
					LockConfig: resourcelock.ResourceLockConfig{Identity: name},
				},
				LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
				Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { elected <- term }, OnStoppedLeading: func() {}},
			})
		}()
		select {
		case <-ended:
		case term := <-elected:
			installed := time.Now()
			if lease, err := client.Leases(w.Namespace).Get(term, replica.LeaderLease, metav1.GetOptions{}); err == nil {
				installed = lease.CreationTimestamp.Time
			}
			lead(term, installed)
			<-ended
		}
	}
}

// withoutLostRaces drops the errors that client-go logs when another replica takes the Lease first.
type withoutLostRaces struct{ slog.Handler }

func (h withoutLostRaces) Handle(ctx context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if err, ok := attr.Value.Any().(error); ok && (apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err)) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, r)
}

func (h withoutLostRaces) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutLostRaces{h.Handler.WithAttrs(attrs)}
}
