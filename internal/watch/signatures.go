package watch

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
)

const (
	digestsPerSecond = 10
	digestTimeout    = time.Minute
	// Signatures are swept every hour, and sooner after a failed lookup.
	signaturesPause   = time.Hour
	pauseAfterFailure = 5 * time.Minute
)

// inUse is a digest that a namespace runs, or could roll back to.
type inUse struct {
	namespace string
	ref       image.Ref
}

type repository struct{ namespace, name string }

// inventory has the digests in use that a verify rule covers.
type inventory struct {
	policy  *policy.Policy
	exempt  []string
	digests map[inUse]bool
	// secrets has the pull secrets that a namespace's pods use for a repository.
	secrets map[repository][]workload.LocalName
}

// VerifySignatures gathers the evidence for the digests that pods run and pins hold, so
// that it is there before an outage, and not only after each revision's next pod. It sweeps
// at once, whenever rulesChanged delivers, and every hour, until ctx ends.
func (s *Sweeper) VerifySignatures(ctx context.Context, rulesChanged <-chan struct{}) {
	for {
		pause := signaturesPause
		if len(s.Policy().Verify) > 0 && !s.verifyAll(ctx) {
			pause = pauseAfterFailure
		}
		select {
		case <-ctx.Done():
			return
		case <-rulesChanged:
		case <-time.After(pause):
		}
	}
}

// verifyAll reports false if another try may do better.
func (s *Sweeper) verifyAll(ctx context.Context) bool {
	found := &inventory{policy: s.Policy(), exempt: s.Exempt, digests: map[inUse]bool{}, secrets: map[repository][]workload.LocalName{}}
	err := found.read(ctx, s.Cluster)
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot list all pods and pins, so some get their evidence only with their next pod", "error", err)
	}
	var refused, failed atomic.Int64
	var group errgroup.Group
	group.SetLimit(workers)
	pace := rate.NewLimiter(digestsPerSecond, 1)
	for use := range found.digests {
		if pace.Wait(ctx) != nil {
			break
		}
		group.Go(func() error {
			reason := s.verify(ctx, found, use)
			switch {
			case reason.IsLookupFailure():
				failed.Add(1)
			case reason != "":
				refused.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait() // nothing fails
	s.Log.Info("verified the digests in use", "digests", len(found.digests), "refused", refused.Load(), "failed", failed.Load())
	return err == nil && failed.Load() == 0
}

func (s *Sweeper) verify(ctx context.Context, found *inventory, use inUse) image.Reason {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	spec := workload.PodSpec{
		Containers:       []workload.Container{{Image: use.ref.String()}},
		ImagePullSecrets: found.secrets[repository{use.namespace, use.ref.Name()}],
	}
	subject := s.Core.Lookups.Workload(s.Policy().For(use.namespace), workload.Pod, &workload.Object{Spec: workload.Spec{PodSpec: spec}})
	subject.Party = party
	subject.LockedBefore = func(image.Ref) bool { return true } // or requireLock would hide what a rollback needs
	return s.Core.Judge.Decide(ctx, &judge.Request{Subject: subject, Form: judge.FinalPod, Images: spec.Images()}).Reason
}

func (v *inventory) read(ctx context.Context, cluster *kube.Client) error {
	pace := rate.NewLimiter(podsPerSecond, podsPerSecond/10)
	_, podsErr := kube.List(ctx, cluster, kube.Pods, kube.Query{Fields: running.Unfinished}, func(pod *running.Pod) {
		_ = pace.Wait(ctx) // the list ends with ctx
		for _, img := range pod.Spec.Images() {
			if ref, ok := v.add(pod.Metadata.Namespace, img.Written); ok && len(pod.Spec.ImagePullSecrets) > 0 {
				v.secrets[repository{pod.Metadata.Namespace, ref.Name()}] = pod.Spec.ImagePullSecrets
			}
		}
	})
	_, pinsErr := kube.List(ctx, cluster, revision.Pins, kube.Query{}, func(pin *revision.Pin) {
		if pinned, ok := pin.Pinned(); ok {
			v.add(pin.Metadata.Namespace, pinned.String())
		}
	})
	if apierrors.IsNotFound(pinsErr) { // there is no CRD, and so no pin
		return podsErr
	}
	return errors.Join(podsErr, pinsErr)
}

// add reports whether a verify rule covers the image, and notes it if it has a digest.
func (v *inventory) add(namespace, written string) (image.Ref, bool) {
	ref, problem := image.Parse(written)
	if problem != nil || slices.Contains(v.exempt, namespace) || !v.policy.For(namespace).MustVerify(ref) {
		return ref, false
	}
	if ref.IsPinned() {
		v.digests[inUse{namespace, ref.WithoutTag()}] = true
	}
	return ref, true
}
