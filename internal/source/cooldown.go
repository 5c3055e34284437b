package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// cooldown gives an earlier digest of a tag while the present one is too new. It looks at the
// sightings only once the registry has shown the subject that tag, so they tell nobody of another's.
type cooldown struct{}

func (s *Subject) hasCooldown(ref image.Ref) bool {
	return s.Rules.HasCooldown(ref) && !ref.IsPinned() && s.service.Sightings != nil
}

func (cooldown) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	present, ok := below.Peek(subject, ref)
	if !ok || present.Digest == "" || !subject.hasCooldown(ref) {
		return present, ok
	}
	sight := subject.SightOf(ref, present)
	seen, _ := subject.service.Sightings.Peek(sight.Tag)
	if !seen.Knows(sight) {
		return resolve.Answer{}, false
	}
	return subject.hold(sight, seen, present, func(earlier image.Ref) (resolve.Answer, bool) { return below.Peek(subject, earlier) })
}

func (cooldown) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	choice := below.Ask(ctx, subject, want)
	if choice.Digest == "" || !subject.hasCooldown(want.Ref) {
		return choice
	}
	sight, note := subject.SightOf(want.Ref, choice.Answer), subject.service.Sightings.Imagine
	if subject.startsClocks && !subject.DryRun {
		note = subject.service.Sightings.Note
	}
	seen, err := note(ctx, sight)
	if known, _ := subject.service.Sightings.Peek(sight.Tag); err != nil && known.Find(sight.Digest) >= 0 {
		seen, err = known, nil // a first sight never changes
	}
	switch {
	case errors.Is(err, sighting.ErrNoCRD):
		choice.Warnings = append(slices.Clip(choice.Warnings), "the cooldown is not in force: "+err.Error())
	case err == nil:
		patient := *subject
		patient.isForPin = false // an outage must not be waited out twice
		choice.Answer, _ = subject.hold(sight, seen, choice.Answer, func(earlier image.Ref) (resolve.Answer, bool) {
			return below.Ask(ctx, &patient, Want{Ref: earlier}).Answer, true
		})
	case !subject.isOldEnough(sight.Tag, sight.Digest, nil):
		choice.Answer = resolve.Answer{Problem: image.Problemf(image.Unavailable, "a cooldown applies, and it is not known when pinner first saw the tag's digest: %s", sightingsCause(err))}
	}
	return choice
}

// sightingsCause leaves out the API server's words, which are not for a pod's author.
func sightingsCause(err error) string {
	_, isStatus := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsForbidden(err):
		return "that takes access to the ImageSightings in pinner's namespace"
	case isStatus, errors.Is(err, context.DeadlineExceeded):
		return "the API server has not answered; try again"
	}
	return err.Error()
}

// SightOf is what a registry's answer for a tag adds to the sightings.
func (s *Subject) SightOf(ref image.Ref, present resolve.Answer) sighting.Sight {
	tag, _ := ref.Tagged()
	return sighting.Sight{
		Tag: tag, Digest: cmp.Or(present.Index, present.Digest), AskedAt: present.ResolvedAt, Namespace: s.Rules.Namespace,
		LongestAge: s.Rules.LongestCooldown(), IsForTeam: !s.Rules.HasPlatformCooldown(ref),
	}
}

// hold returns the present answer if that is old enough. Else it says so, and gives the last digest that is, if
// there is one. confirm asks the registry for a digest, and reports false if that takes waiting.
func (s *Subject) hold(sight sighting.Sight, seen *sighting.Tag, present resolve.Answer, confirm func(image.Ref) (resolve.Answer, bool)) (resolve.Answer, bool) {
	a := ages{Subject: s, tag: sight.Tag, seen: seen}
	held, isBinding := a.holdOn(sight.Digest)
	if present.Held = held; !isBinding {
		return present, true
	}
	for earlier := range a.standIns(sight.Digest) {
		if s.Rules.Policy.Denied(earlier) != nil {
			continue
		}
		answer, ok := confirm(sight.Tag.Pin(earlier).WithoutTag())
		switch {
		case !ok:
			return resolve.Answer{}, false
		case answer.Problem == nil:
		case !answer.Problem.Reason.IsLookupFailure():
			continue
		case s.Platform != "":
			return answer, true
		}
		return resolve.Answer{
			Digest: cmp.Or(answer.Digest, earlier), Index: answer.Index, MediaType: answer.MediaType, Source: verdict.FromCooldown, Held: held, ResolvedAt: s.service.Now(),
		}, true
	}
	return present, true
}

// isOldEnough reports whether no rule keeps a digest from the subject. seen may be nil.
func (s *Subject) isOldEnough(tag image.Ref, d digest.Digest, seen *sighting.Tag) bool {
	_, isBinding := (&ages{Subject: s, tag: tag, seen: seen}).holdOn(d)
	return !isBinding
}
