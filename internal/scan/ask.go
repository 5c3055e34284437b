package scan

import (
	"context"
	"strings"
	"time"

	"pinner.dev/pinner/internal/credentials"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/lookup"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/workload"
)

// subject has the logins of a recipe's next pod, and then the caller's.
func (e *examination) subject(r *recipe) lookup.Subject {
	spec := workload.PodSpec{ImagePullSecrets: r.secrets, ServiceAccountName: r.account}
	subject := e.judge.Lookups.Workload(e.rules, workload.PodTemplate, &workload.Object{Template: &workload.Template{Spec: spec}})
	subject.Slots = e.slots
	return subject
}

// ask looks up a tag or a digest. It reports false unless the registry has
// answered with a manifest or with NotFound, and notes a Gap if it should have.
func (e *examination) ask(ctx context.Context, h *holding, ref image.Ref) (resolve.Answer, bool) {
	if e.Offline || e.rules.CheckRegistry(ref) != nil {
		return resolve.Answer{}, false
	}
	subject := e.subject(h.logins)
	answer := e.judge.Lookups.All(ctx, &subject, []image.Ref{ref})[0]
	problem := answer.Problem
	if problem == nil {
		return answer, true
	}
	if doubt := e.doubt(ctx, &subject, ref, problem); doubt != nil {
		problem = doubt
	} else if problem.Reason == image.NotFound {
		return answer, true
	}
	e.unchecked(h.container, h.written, ref, problem)
	return resolve.Answer{}, false
}

// doubt returns why a problem says more about this scan than about the image,
// or nil if the webhook would have met it too.
func (e *examination) doubt(ctx context.Context, subject *lookup.Subject, ref image.Ref, problem *image.Problem) *image.Problem {
	switch {
	case problem.Reason.IsLookupFailure(), problem.Reason == image.RegistryNotAllowed && !e.policyGiven:
		return problem
	case problem.Reason == image.NotFound: // some registries hide what a login does not open
		if found := subject.Keychain.Find(ctx, credentials.Repo{Host: ref.Host(), Path: ref.Path()}, time.Time{}); found.Incomplete {
			return image.Problemf(image.Unavailable, "registry %s shows no %s, but may hide it from this login (%s)", ref.Host(), ref, strings.Join(found.Notes, "; "))
		}
	}
	return nil
}

func (e *examination) unchecked(container, written string, ref image.Ref, problem *image.Problem) {
	message := problem.Error()
	if problem.Reason == image.RegistryNotAllowed { // by the guard, as the allow-list was checked before
		allow := ref.Host()
		if !e.policyGiven {
			allow = "'*," + allow + "'"
		}
		message = "registry " + ref.Host() + " has an internal address; if it is yours, give --allow " + allow
	}
	e.miss(Gap{Workload: e.id, Container: container, Image: written, Reason: problem.Reason, Message: message})
}
