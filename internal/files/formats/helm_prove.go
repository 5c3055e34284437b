package formats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// family is the scenes that share files, so that an edit for one may show in another.
type family struct {
	scenes []*scene
	// blind are the scenes of the run that cannot be rendered.
	blind []*scene
	// wanted has the digest for each image that is to get one.
	wanted map[string]digest.Digest
	// reasons says why the last edit for a place was not kept.
	reasons map[verdict.Position]string
	// outputs has what each scene renders with the edits that are kept.
	outputs map[*scene][]byte
}

// attempt is the search for one place's edit.
type attempt struct {
	place
	// ways begins with the one that is being tried.
	ways []way
	// digest is first one that no other attempt has, which shows where the edit lands. Then it is the real one.
	digest digest.Digest
	isReal bool
	// guess is that of the likeliest image. If it is right, it saves a round.
	guess digest.Digest
	// isLikely is set if the text of some image points at the place.
	isLikely bool
	// reached has the images that gain the digest, and fault what else it does.
	reached []string
	fault   string
}

// pinCharts edits values, as far as Helm shows that only the wanted digests come of it.
func (e *Editor) pinCharts(ctx context.Context, wanted []*imageToPin) {
	families := familiesOf(e.files)
	images := map[*family][]*imageToPin{}
	for _, img := range wanted {
		if img.ForeignDigest == "" && strings.HasSuffix(img.Written, "@"+img.Digest.String()) {
			continue
		}
		f := families[img.File]
		images[f] = append(images[f], img)
		if other, isWanted := f.wanted[img.Written]; isWanted && other != img.Digest {
			f.wanted[img.Written] = "" // under different rules
		} else {
			f.wanted[img.Written] = img.Digest
		}
	}
	type outcome struct {
		kept []*attempt
		left []Skip
	}
	outcomes := parallel.Map(runtime.GOMAXPROCS(0), slices.Collect(maps.Keys(images)), func(f *family) outcome {
		kept := f.prove(ctx)
		return outcome{kept, f.leftOf(images[f])}
	})
	pinned, skipped := len(e.Pinned), len(e.Skipped)
	for _, o := range outcomes {
		for _, a := range o.kept {
			e.edits[a.file] = append(e.edits[a.file], a.edits()...)
			e.Pinned = append(e.Pinned, Pinned{a.position(), a.reached[0], withoutDigest(a.reached[0]) + "@" + a.digest.String()})
		}
		e.Skipped = append(e.Skipped, o.left...)
	}
	slices.SortFunc(e.Pinned[pinned:], func(a, b Pinned) int { return ComparePositions(a.Position, b.Position) })
	slices.SortStableFunc(e.Skipped[skipped:], func(a, b Skip) int { return ComparePositions(a.Position, b.Position) })
}

// familiesOf returns the family of each file that has scenes.
func familiesOf(files []*File) map[*File]*family {
	leader := map[*File]*File{}
	leaderOf := func(f *File) *File {
		for leader[f] != nil {
			f = leader[f]
		}
		return f
	}
	var blind []*scene
	for _, f := range files {
		for _, s := range f.scenes {
			if s.err != nil {
				blind = append(blind, s)
				continue
			}
			for _, l := range s.layers {
				if l.isEditable && leaderOf(l.file) != leaderOf(f) {
					leader[leaderOf(l.file)] = leaderOf(f)
				}
			}
		}
	}
	families := map[*File]*family{}
	for _, f := range files {
		top := leaderOf(f)
		if families[top] == nil {
			families[top] = &family{blind: blind, wanted: map[string]digest.Digest{}, reasons: map[verdict.Position]string{}}
		}
		families[f] = families[top]
		for _, s := range f.scenes {
			if s.err == nil {
				families[f].scenes = append(families[f].scenes, s)
			}
		}
	}
	return families
}

// attempts has one for each place that may lead to a wanted image.
func (f *family) attempts() []*attempt {
	var all []*attempt
	byText := map[filledSlot]*attempt{}
	for _, s := range f.scenes {
		for _, p := range s.places {
			rendered := s.imageOf(p)
			_, isWanted := f.wanted[s.written[rendered]]
			_, _, sum := p.reference()
			if !p.isEditable && p.chart != nil && isWanted && sum == "" {
				p = s.inParent(p)
			}
			isNoLead := rendered == "" && (p.parts.isDoubtful || sum != "") || rendered != "" && sum != "" && !isWanted
			if !p.isEditable || s.isOnlyGuard || s.cannotPin != "" || isNoLead {
				continue
			}
			if sum == "" && s.isOverruled(p) {
				f.reasons[p.position()] = isShared
				continue
			}
			ways := f.safeWays(s, p, s.ways(p))
			if len(ways) == 0 {
				continue
			}
			key := filledSlot{p.file, slot{end: cmp.Or(p.own.newKey.end, ways[0].slots[0].end), under: p.own.newKey.under}}
			if byText[key] == nil {
				byText[key] = &attempt{}
				all = append(all, byText[key])
			}
			if a := byText[key]; !a.isLikely {
				*a = attempt{place: p, ways: ways, isLikely: rendered != ""}
				if !strings.Contains(rendered, "@") {
					a.guess = f.wanted[s.written[rendered]]
				}
			}
		}
	}
	for _, s := range f.scenes {
		for _, a := range f.ownTagAttempts(s) {
			if !slices.ContainsFunc(all, func(other *attempt) bool { return other.file == a.file && other.ownPath() == a.ownPath() }) {
				all = append(all, a)
			}
		}
	}
	return all
}

// safeWays leaves out those that an override which no render shows would turn wrong.
func (f *family) safeWays(s *scene, p place, ways []way) []way {
	const outlives = "a digest in a key of its own would outlive a tag from "
	var override, renamed, blocked string
	copiesTag := p.chart == nil && !p.own.of[tagRole].isGiven() && p.parts.of[tagRole].text != ""
	if copiesTag && p.parts.of[tagRole].isMarked {
		blocked = "a copy of the tag would stay when Flux moves it; give it a tag here"
	}
	for _, other := range f.scenes {
		if other.release != nil && p.chart != nil {
			override = other.home.at(other.release.line).Where()
		}
		if other.cannotPin != "" && slices.ContainsFunc(other.layers[2:], func(l layer) bool { return l.file == p.file }) {
			blocked = "in " + other.home.at(other.release.line).Where() + ", " + other.cannotPin
		}
		for _, over := range other.places {
			if copiesTag && s.release == nil && over.path == p.path && over.chart == nil && over.own.of[tagRole].text != "" {
				blocked = "a copy of the chart's tag would overrule " + over.position().Where() + "; give it a tag here"
			}
		}
	}
	for _, other := range f.blind {
		isPatch := other.release != nil && s.release != nil && other.release.isPatchOf(s.release)
		sharesChart := other.chart != nil && slices.ContainsFunc(other.layers, func(l layer) bool { return l.file == p.file })
		for _, over := range other.places {
			isAbove := over.path == p.path && over.file != p.file && (isPatch || sharesChart && over.chart == nil || other.isAnyCharts && p.chart != nil)
			switch {
			case !isAbove || !over.own.isImage():
			case over.own.of[over.own.holder()].isGiven():
				override = over.position().Where()
			default:
				renamed = over.position().Where()
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(ways), func(w way) bool {
		why := ""
		switch {
		case slices.ContainsFunc(w.slots, func(one slot) bool { return !one.fits(p.file.text) }):
			why = "give it a tag of its own in this file, as a string with no anchor"
		case blocked != "":
			why = blocked
		case renamed != "":
			why = "its digest would also apply to " + renamed + "; give that image its own tag"
		case w.outlivesTag && override != "":
			why = outlives + override
		}
		f.reasons[p.position()] = cmp.Or(f.reasons[p.position()], why)
		return why != ""
	})
}

func (a *attempt) edits() []edit {
	var edits []edit
	for _, s := range a.ways[0].slots {
		edits = append(edits, edit{s, a.digest})
	}
	return edits
}

// prove tries all edits at once, round by round. It ends with a round in which each has its real digest and does no harm.
func (f *family) prove(ctx context.Context) []*attempt {
	active := f.attempts()
	for len(active) > 0 && ctx.Err() == nil {
		claims := map[digest.Digest]int{"": 1}
		for _, a := range active {
			if claims[a.guess]++; a.isReal && a.digest != a.guess {
				claims[a.digest]++
			}
		}
		for i, a := range active {
			if a.fault = ""; a.isReal {
				continue
			}
			if a.digest, a.reached = a.guess, nil; claims[a.guess] > 1 {
				a.digest = digest.FromString(fmt.Sprint("marker ", i))
			}
		}
		hasFailed := f.round(ctx, active)
		isProved := true
		active = slices.DeleteFunc(active, func(a *attempt) bool {
			if hasFailed && a.fault == "" { // nothing is known of it
				return false
			}
			tried := a.digest
			goesOn := f.advance(a)
			isProved = isProved && goesOn && a.isReal && a.digest == tried
			return !goesOn
		})
		if isProved && !hasFailed {
			return active
		}
	}
	f.outputs = nil
	return nil
}

// advance gives an attempt its real digest or its next way, and reports false if there is neither.
func (f *family) advance(a *attempt) bool {
	if a.fault == "" && !a.isReal && a.reached != nil {
		want := f.wanted[a.reached[0]]
		other := slices.IndexFunc(a.reached, func(written string) bool { return f.wanted[written] != want })
		switch {
		case other >= 0:
			a.fault = fmt.Sprintf("one digest would go to both %s and %s", image.Quote(a.reached[0]), image.Quote(a.reached[other]))
		case want == "":
			return false
		default:
			a.digest, a.isReal = want, true
		}
	}
	if a.isReal && a.fault == "" {
		return true
	}
	if a.fault == "" && !a.isLikely {
		return false
	}
	f.reasons[a.position()] = cmp.Or(f.reasons[a.position()], a.fault)
	a.ways, a.isReal = a.ways[1:], false
	return len(a.ways) > 0
}

// trial is what some edits do to one scene.
type trial struct {
	output []byte
	gains  []render.Gain
	// faults are the changes that show a digest where none belongs. harm says what else has changed.
	faults []render.Change
	harm   string
}

func (s *scene) try(ctx context.Context, attempts []*attempt) trial {
	edits, texts := map[*File][]edit{}, map[*File][]byte{}
	for _, a := range attempts {
		if slices.ContainsFunc(s.layers, func(l layer) bool { return l.file == a.file }) {
			edits[a.file] = append(edits[a.file], a.edits()...)
		}
	}
	if len(edits) == 0 {
		return trial{output: s.output}
	}
	for file := range edits {
		texts[file] = file.edited(edits[file])
	}
	showsDigest := func(c render.Change) bool {
		return slices.ContainsFunc(attempts, func(a *attempt) bool { return c.Shows(a.digest) })
	}
	rendered, changes, err := s.changesWith(ctx, texts, showsDigest)
	if err != nil {
		return trial{harm: "with a digest, Helm fails: " + output.Shorten(output.ShortDigests(err.Error()), 200)}
	}
	t := trial{output: rendered}
	for _, c := range changes {
		gains, isGain := c.Gains()
		switch {
		case !showsDigest(c):
			t.harm = "a digest would also change " + c.Where()
		case isGain && !slices.ContainsFunc(gains, func(g render.Gain) bool { return s.written[g.Before] == "" }):
			t.gains = append(t.gains, gains...)
		default:
			t.faults = append(t.faults, c)
		}
	}
	return t
}

// round notes in each attempt what it has reached, and its fault. It reports whether Helm has failed.
func (f *family) round(ctx context.Context, active []*attempt) (hasFailed bool) {
	trials, blamed := make([]trial, len(f.scenes)), make([][]*attempt, len(f.scenes))
	var running sync.WaitGroup
	for i, s := range f.scenes {
		running.Go(func() {
			if trials[i] = s.try(ctx, active); trials[i].harm != "" && trials[i].faults == nil {
				blamed[i] = culprits(active, func(some []*attempt) bool { return s.try(ctx, some).harm != "" && ctx.Err() == nil })
			}
		})
	}
	running.Wait()
	f.outputs = map[*scene][]byte{}
	for i, s := range f.scenes {
		t := trials[i]
		f.outputs[s], hasFailed = t.output, hasFailed || t.output == nil && t.harm != ""
		for _, a := range blamed[i] {
			a.fault = t.harm
		}
		for _, a := range active {
			if j := slices.IndexFunc(t.faults, func(c render.Change) bool { return c.Shows(a.digest) }); j >= 0 {
				a.fault = "a digest would spoil " + t.faults[j].Where()
			}
			for _, gain := range t.gains {
				switch written := s.written[gain.Before]; {
				case gain.Digest != a.digest:
				case !a.isReal:
					a.reached = append(a.reached, written)
				case f.wanted[written] != a.digest:
					a.fault = "its digest would also go to " + image.Quote(written)
				}
			}
		}
	}
	for _, a := range active {
		if slices.ContainsFunc(active, func(own *attempt) bool { return own.overrules(a) }) {
			a.fault, a.ways = isShared, a.ways[:1]
		}
	}
	return hasFailed
}

// leftOf lists the images that some scene still renders as it did.
func (f *family) leftOf(wanted []*imageToPin) []Skip {
	isLeft := map[string]bool{}
	for _, s := range f.scenes {
		rendered := f.outputs[s]
		if rendered == nil {
			rendered = s.output
		}
		units, _ := s.unitsIn(rendered)
		for _, u := range units {
			for _, img := range u.Images {
				isLeft[s.written[img.Written]] = isLeft[s.written[img.Written]] || !s.isOnlyGuard
			}
		}
	}
	var skips []Skip
	for _, img := range wanted {
		if !isLeft[img.Written] || strings.HasSuffix(img.Written, "@"+img.Digest.String()) {
			continue
		}
		why := cmp.Or(f.reasons[img.File.PositionOf(img.Image)], img.advice, "no value in these files gives it a digest")
		skips = append(skips, img.File.SkipOf(img.Image, "cannot be pinned: "+why+"; use pinner as a post-renderer"))
	}
	return skips
}
