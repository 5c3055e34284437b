package source

import (
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// refreshed gives a revision the digest that was judged when a refresh made it, though the tag may have
// moved since. Whoever refreshes may have had another policy, so the cooldown still has its say.
func refreshed(subject *Subject, ref image.Ref) (resolve.Answer, bool) {
	if subject.Refresh == nil || ref.IsPinned() {
		return resolve.Answer{}, false
	}
	tag, _ := ref.Tagged()
	d := subject.Refresh.DigestOf(tag)
	if d != "" && subject.hasCooldown(tag) {
		if seen, _ := subject.service.Sightings.Peek(tag); !subject.isOldEnough(tag, d, seen) {
			d = ""
		}
	}
	return resolve.Answer{Digest: d, Source: verdict.FromRefresh, ResolvedAt: subject.service.Now()}, d != ""
}
