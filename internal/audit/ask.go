package audit

import (
	"context"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// subject uses the pod's logins first, and then the caller's.
func (e *workloadScan) subject(r *podInputs) source.Subject {
	spec := workload.PodSpec{ImagePullSecrets: r.secrets, ServiceAccountName: r.account}
	for _, img := range r.images { // for the spelling of their hosts
		spec.Containers = append(spec.Containers, workload.Container{Image: img.Written})
	}
	subject := e.Lookups.Workload(e.rules, workload.PodTemplate, &workload.Object{Template: &workload.Template{Spec: spec}})
	subject.Slots = e.slots
	subject.Offline = e.Offline
	if e.locks.listing != unread {
		subject.Locks = e.locks.in(e.id.Namespace)
	}
	return subject
}

// subjectIn is subject for a pod of a revision. It adds the digests that a lock once covered there.
func (e *workloadScan) subjectIn(rev revisionID, r *podInputs) source.Subject {
	subject := e.subject(r)
	subject.LockedBefore = func(pinned image.Ref) bool {
		return e.pins.onceLocked[lockedKey{e.id.Namespace, rev, pinned.WithoutTag()}]
	}
	return subject
}

// ask looks up a tag or a digest in the registry. It reports true for a manifest or
// NotFound. A failed lookup becomes a Gap; one that is not allowed is left out.
func (e *workloadScan) ask(ctx context.Context, h *containerImage, ref image.Ref) (resolve.Answer, bool) {
	if e.Offline || e.rules.CheckRegistry(ref) != nil {
		return resolve.Answer{}, false
	}
	subject := e.subject(h.logins)
	subject.UseRegistryOnly()
	answer := e.Lookups.All(ctx, &subject, []image.Ref{ref})[0]
	problem := answer.Problem
	if problem == nil || problem.Reason == image.NotFound {
		return answer, true
	}
	e.unchecked(h.container, h.written, ref, problem)
	return resolve.Answer{}, false
}

func (e *workloadScan) unchecked(container, written string, ref image.Ref, problem *image.Problem) {
	e.addGap(Gap{Workload: e.id, Container: container, Image: written, Reason: problem.Reason, Message: e.explain(ref, problem)})
}

func (e *workloadScan) explain(ref image.Ref, problem *image.Problem) string {
	if problem.Reason == image.RegistryNotAllowed { // the allow-list has passed, so the address guard refused it
		return internalAddressAdvice(ref, e.policyGiven)
	}
	return problem.Error()
}
