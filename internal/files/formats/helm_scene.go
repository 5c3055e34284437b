package formats

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/files/render"
)

// scene is one chart with one set of values.
type scene struct {
	parser Parser
	// home is the file that carries the scene's Units.
	home  *File
	chart *render.Chart
	// layers has the topmost first. The overrides come before the chart's own values.
	layers    []layer
	overrides int
	// release is nil unless an Application or a HelmRelease makes the scene.
	release *release
	// isOnlyGuard is set for values outside the run. Their images are not judged, and no edit may harm them.
	isOnlyGuard bool
	// isAnyCharts is set for values whose chart is not known.
	isAnyCharts bool
	// cannotPin says why no edit can be proved, although the scene renders.
	cannotPin string

	// switchedOn turns on components that the values leave off.
	switchedOn []render.Flag
	// testValues and set give the chart what it requires.
	testValues [][]byte
	set        []render.Flag
	// output is what Helm has printed, and err why there is none.
	output []byte
	err    error
	// noise has the places where two outputs differ with no edit, and baselines counts the outputs.
	noise     []render.Change
	baselines int

	places []place
	// written has the images in output, each with the tag that it stands for.
	written map[string]string
}

// layer is a file of values, or a part of a release. A subchart's are under a prefix, such as ".redis".
type layer struct {
	file *File
	*values
	prefix string
	// chart is nil for an override.
	chart      *render.Chart
	isEditable bool
}

// template renders the scene with other texts for some files.
func (s *scene) template(ctx context.Context, texts map[*File][]byte) ([]byte, error) {
	r := render.Release{Chart: s.chart, Namespace: s.parser.Namespace, Values: slices.Clone(s.testValues), Flags: slices.Concat(s.set, s.switchedOn)}
	for _, l := range slices.Backward(s.layers[:s.overrides]) {
		if text := texts[l.file]; l.values == l.file.values && text != nil {
			r.Values = append(r.Values, text)
		} else if l.values == l.file.values {
			r.Values = append(r.Values, l.file.text)
		}
	}
	if given := s.release; given != nil {
		if text := texts[s.home]; text != nil {
			edited := s.home.withText(text)
			if err := s.parser.read(edited); err != nil || len(edited.releases) != len(s.home.releases) {
				return nil, cmp.Or(err, errors.New("the release has changed"))
			}
			given = edited.releases[slices.Index(s.home.releases, s.release)]
		}
		r.Name, r.Namespace, r.Values = given.name, given.namespace, append(r.Values, given.inlineText)
		r.Flags = slices.Concat(given.flags, r.Flags) // the switches win
	}
	return r.Template(ctx, forRenderer(texts))
}

// placeholder stands for a value that a chart requires, and nothing gives.
const placeholder = "pinner-placeholder"

// open renders the scene, and returns more of its kind in which the components that are off are on.
func (s *scene) open(ctx context.Context) []*scene {
	switches := s.switches()
	var first *scene
	var both sync.WaitGroup
	if untouched := *s; switches != nil {
		both.Go(func() { first = untouched.with(ctx, switches) })
	}
	s.output, s.err = s.template(ctx, nil)
	_, isRefused := errors.AsType[*render.Refusal](s.err)
	needsValues := s.err != nil && !isRefused && !errors.Is(s.err, render.ErrNoHelm) && s.release == nil
	if needsValues {
		s.supplyValues(ctx)
	}
	both.Wait()
	switch {
	case s.err != nil, switches == nil:
		return nil
	case first != nil:
		return []*scene{first}
	case needsValues:
		return s.switchOn(ctx, switches)
	}
	return s.switchOnHalves(ctx, switches)
}

// maxTestValues bounds the files that are tried for one chart.
const maxTestValues = 4

// supplyValues tries a placeholder for each required value, and then the values of the chart's own tests.
func (s *scene) supplyValues(ctx context.Context) {
	var required []render.Flag
	named := valuePath.FindAllString(s.err.Error(), -1)
	for i, path := range append(named, s.chart.Required()...) {
		path = "." + strings.TrimPrefix(path, "Values.")
		n := s.valueAt(path)
		if n == nil && i >= len(named) || n != nil && n.Kind == yaml.ScalarNode && (n.Value == "" || n.ShortTag() == "!!null") {
			required = append(required, render.Set(path[1:]+"="+placeholder))
		}
	}
	slices.Sort(required)
	tries := []scene{{set: slices.Compact(required)}}
	if required == nil {
		tries = nil
	}
	for _, text := range s.chart.TestValues() {
		if f, err := s.parser.asValues("", text); err == nil && len(f.values.images) == 0 && len(tries) < maxTestValues {
			tries = append(tries, scene{testValues: [][]byte{text}})
		}
	}
	for _, try := range tries {
		s.set, s.testValues = try.set, try.testValues
		if output, err := s.template(ctx, nil); err == nil {
			s.output, s.err = output, nil
			return
		}
	}
}

// valuePath matches what may name a value in a chart's complaint.
var valuePath = regexp.MustCompile(`[a-zA-Z]\w*(?:\.[a-zA-Z]\w*)*`)

// valueAt returns what the topmost layer has at a path, or nil.
func (s *scene) valueAt(path string) *yaml.Node {
	for _, l := range s.layers {
		if own, ok := strings.CutPrefix(path, l.prefix+"."); ok && l.at(own) != nil {
			return l.at(own)
		}
	}
	return nil
}

var switchKeys = []string{".enabled", ".enable", ".create", ".install", ".deploy"}

// switches turns on what is off above an image that the scene is there to pin, and the templates that may share its tag.
func (s *scene) switches() []render.Flag {
	var paths []string
	var switches []render.Flag
	if s.overrides == 0 || s.release != nil {
		paths, switches = s.chart.Conditions()
	}
	for _, p := range s.places {
		if !p.isEditable || p.parts.isDoubtful || s.overrides > 0 && p.chart != nil || strings.ContainsAny(p.path, `[,=\`) {
			continue
		}
		for path := p.path; ; path = path[:strings.LastIndexByte(path, '.')] {
			for _, key := range switchKeys {
				paths = append(paths, path+key)
			}
			paths = append(paths, s.conditionsOf(path)...)
			if path == "" {
				break
			}
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if n := s.valueAt(path); n != nil && n.Value == "false" {
			switches = append(switches, render.Set(path[1:]+"=true"))
		}
	}
	return switches
}

// conditionsOf lists the values that switch on the subchart at a path.
func (s *scene) conditionsOf(path string) []string {
	var paths []string
	for _, l := range s.layers[s.overrides:] {
		for _, d := range l.chart.Dependencies {
			if condition, _, _ := strings.Cut(d.Condition, ","); condition != "" && path == l.prefix+"."+cmp.Or(d.Alias, d.Name) {
				paths = append(paths, l.prefix+"."+strings.TrimSpace(condition))
			}
		}
	}
	return paths
}

// with returns nil if the chart does not render so.
func (s scene) with(ctx context.Context, switches []render.Flag) *scene {
	s.switchedOn = switches
	if s.output, s.err = s.template(ctx, nil); s.err != nil {
		return nil
	}
	return &s
}

// switchOn finds groups of switches that go together.
func (s *scene) switchOn(ctx context.Context, switches []render.Flag) []*scene {
	if on := s.with(ctx, switches); on != nil {
		return []*scene{on}
	}
	return s.switchOnHalves(ctx, switches)
}

func (s *scene) switchOnHalves(ctx context.Context, switches []render.Flag) []*scene {
	if len(switches) < 2 || ctx.Err() != nil {
		return nil
	}
	return append(s.switchOn(ctx, switches[:len(switches)/2]), s.switchOn(ctx, switches[len(switches)/2:])...)
}

// maxBaselines bounds the outputs from which a scene's noise is learnt.
const maxBaselines = 3

// changesWith returns the output with some edits, and how it differs in all but random text.
func (s *scene) changesWith(ctx context.Context, texts map[*File][]byte, showsDigest func(render.Change) bool) ([]byte, []render.Change, error) {
	output, err := s.template(ctx, texts)
	if err != nil {
		return nil, nil, err
	}
	isNoise := func(c render.Change) bool { return !showsDigest(c) && slices.ContainsFunc(s.noise, c.IsAt) }
	changes := slices.DeleteFunc(render.Changes(s.output, output), isNoise)
	if s.baselines < maxBaselines && slices.ContainsFunc(changes, func(c render.Change) bool { return !showsDigest(c) }) {
		again, err := s.template(ctx, nil)
		if err != nil {
			return nil, nil, err
		}
		s.noise, s.baselines = append(s.noise, render.Changes(s.output, again)...), s.baselines+1
	}
	return output, slices.DeleteFunc(changes, isNoise), nil
}
