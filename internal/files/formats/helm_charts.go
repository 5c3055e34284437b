package formats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
)

// Charts says where the charts come from that are not among the files.
type Charts struct {
	// Given is for the values that name none. It may be nil.
	Given *render.Chart
	// Fetch refuses what the user has not allowed. If it is nil, nothing is.
	Fetch func(context.Context, render.Dependency) (*render.Chart, error)
}

// chartFinder works out which values go with which chart.
type chartFinder struct {
	Parser
	// files has those of the run, and those that were read since, by their real paths.
	files map[string]*File
	// isEditable has the files whose values were asked for.
	isEditable map[*File]bool
	isAsked    bool
	// isReleased has the files that a release names.
	isReleased map[*File]bool
	opened     map[render.Dependency]openedChart
	// sources has the files with each object that says where charts are.
	sources map[sourceName][]*File
	// hasScene has the folders of charts.
	hasScene map[string]bool
	scenes   []*scene
	errs     []error
}

type openedChart struct {
	*render.Chart
	err error
}

var errNoChart = errors.New("its chart is out of sight; name it with --chart")

// renderCharts gives the files the images that Helm renders from them.
func (p Parser) renderCharts(ctx context.Context, files []*File) []error {
	c := &chartFinder{
		Parser: p, files: map[string]*File{}, isEditable: map[*File]bool{}, isReleased: map[*File]bool{},
		opened: map[render.Dependency]openedChart{}, sources: map[sourceName][]*File{}, hasScene: map[string]bool{},
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !f.isLinked })
	for _, f := range files {
		c.files[RealPath(f.Path)] = f
		c.isEditable[f] = p.includes(f, Helm) && (f.releases == nil || slices.Contains(p.Include, Helm))
		for name := range f.chartSources {
			c.sources[name] = append(c.sources[name], f)
		}
		c.isAsked = c.isAsked || c.isEditable[f] && (f.isChart || f.values != nil || f.releases != nil)
	}
	for _, f := range files {
		for _, r := range f.releases {
			c.addRelease(ctx, f, r)
		}
	}
	for _, f := range files {
		if f.isChart || f.values != nil && !c.isReleased[f] {
			c.addFile(ctx, f)
		}
	}
	return append(c.errs, show(ctx, c.scenes)...)
}

func (c *chartFinder) addFile(ctx context.Context, f *File) {
	dir := ""
	if f.Path != Stdin {
		dir = RealPath(chartAbove(f.Path))
	}
	isOwn := f.isChart || RealPath(f.Path) == filepath.Join(dir, "values.yaml")
	switch {
	case !c.isEditable[f] && f.isChart:
		c.newTree(f).listMentions(string(f.text), 1, "is a chart that this one pulls")
	case !c.isEditable[f]:
		c.addScene(&scene{home: f, err: errNotIncluded, isAnyCharts: dir == ""}, c.layerOf(f))
	case isOwn:
		c.addChart(ctx, f, dir)
	case len(f.values.images) == 0:
	case dir != "":
		chart := c.open(ctx, render.Dependency{Repository: localScheme + dir}, 0)
		c.addScene(&scene{home: f, chart: chart.Chart, err: chart.err}, c.layerOf(f))
	default:
		s, layers := &scene{home: f, chart: c.Charts.Given}, []layer{c.layerOf(f)}
		if s.chart == nil {
			s.err, s.isAnyCharts = errNoChart, true
		}
		if base := c.read(filepath.Join(filepath.Dir(f.Path), "values.yaml")); base != nil && base != f && f.Path != Stdin {
			layers = append(layers, c.layerOf(base))
		}
		c.addScene(s, layers...)
	}
}

// addChart adds a chart by itself, and under each override in it that is not pinned in this run.
// One in another's charts folder is rendered as part of that.
func (c *chartFinder) addChart(ctx context.Context, home *File, dir string) {
	for filepath.Base(filepath.Dir(dir)) == "charts" && exists(filepath.Join(dir, "..", "..", chartName)) {
		dir = filepath.Dir(filepath.Dir(dir))
	}
	if c.hasScene[dir] {
		return
	}
	c.hasScene[dir] = true
	chart := c.open(ctx, render.Dependency{Repository: localScheme + dir}, 0)
	if chart.Chart == nil {
		c.refuseChart(home, dir, chart.err)
		return
	}
	if chart.Type == "library" {
		return
	}
	c.addScene(&scene{home: home, chart: chart.Chart})
	for _, name := range chart.Names() {
		if !isDataName(name) || notOverride.MatchString(name) {
			continue
		}
		f := c.read(filepath.Join(dir, name))
		if f == nil {
			continue
		}
		// One with no images can switch on a component that shares a tag.
		if hasImages := len(f.values.images) > 0; hasImages && !c.isEditable[f] || !hasImages && strings.HasPrefix(name, "values") {
			c.addScene(&scene{home: home, chart: chart.Chart, isOnlyGuard: true}, c.layerOf(f))
		}
	}
}

var notOverride = regexp.MustCompile(`^(?:templates|crds|tests?|files|dashboards)/|^(?:Chart\.yaml|values\.yaml|requirements\.yaml|values\.schema\.json)$`)

func (c *chartFinder) refuseChart(home *File, dir string, err error) {
	if f := c.files[filepath.Join(dir, chartName)]; f != nil && yamlError.MatchString(err.Error()) {
		c.errs = append(c.errs, f.syntaxError(err, 0))
	} else {
		home.skip(0, "the chart cannot be read: "+err.Error())
	}
}

func (c *chartFinder) addRelease(ctx context.Context, f *File, r *release) {
	s := &scene{home: f, release: r, cannotPin: r.unseen, isAnyCharts: r.isAnyCharts}
	layers := []layer{{file: f, values: r.parameters, isEditable: c.isEditable[f]}, {file: f, values: r.inline, isEditable: c.isEditable[f]}}
	if !c.isAsked {
		s.err = errNotIncluded
		c.addScene(s, layers...)
		return
	}
	chart, root := c.chartOf(ctx, f, r)
	if chart.err != nil && !r.isSurelyHelm {
		return
	}
	s.chart, s.err, s.isOnlyGuard = chart.Chart, chart.err, !c.isEditable[f] && chart.err == nil
	for _, name := range slices.Backward(r.valueFiles) {
		if given := c.valueFile(f, name, root); given != nil {
			layers, c.isReleased[given] = append(layers, c.layerOf(given)), true
		} else if !r.forgivesMissingFiles {
			s.cannotPin = "the values in " + image.Quote(filepath.Base(name)) + " are out of sight"
		}
	}
	if !c.isEditable[f] {
		listNotIncluded(placesIn(layers[:2]))
	}
	c.addScene(s, layers...)
}

// chartOf also returns the folder that the release's files are named from, if that is in sight.
func (c *chartFinder) chartOf(ctx context.Context, f *File, r *release) (chart openedChart, root string) {
	named := r.chart
	if source, ok := c.sourceNear(f, r.source); ok {
		named.Repository, named.Name, named.Version = source.Repository, cmp.Or(source.Name, named.Name), cmp.Or(source.Version, named.Version)
	}
	if filepath.IsLocal(r.path) && !r.isAnyCharts {
		if root = folderAbove(f.Path, filepath.Join(r.path, chartName)); root != "" {
			named = render.Dependency{Repository: localScheme + RealPath(filepath.Join(root, r.path))}
			if r.namesFilesFromChart {
				root = filepath.Join(root, r.path)
			}
			return c.open(ctx, named, 0), root
		}
	}
	switch given := c.Charts.Given; {
	case given != nil && given.Name == cmp.Or(named.Name, filepath.Base(r.path)):
		return openedChart{Chart: given}, given.Dir
	case named.Repository == "", strings.HasPrefix(named.Repository, localScheme):
		return openedChart{err: errNoChart}, ""
	}
	return c.open(ctx, named, 0), ""
}

// sourceNear takes the object from the nearest folder that has one of the name, unless two there differ.
func (c *chartFinder) sourceNear(f *File, name sourceName) (render.Dependency, bool) {
	for near := absolute(f.Path); c.sources[name] != nil; near = filepath.Dir(near) {
		var found []render.Dependency
		for _, other := range c.sources[name] {
			if below, err := filepath.Rel(near, absolute(other.Path)); err == nil && filepath.IsLocal(below) {
				found = append(found, other.chartSources[name])
			}
		}
		if found = distinct(found); len(found) == 1 {
			return found[0], true
		}
		if found != nil || near == filepath.Dir(near) {
			break
		}
	}
	return render.Dependency{}, false
}

// valueFile finds a file that a release names. In Argo CD, $NAME/ stands for the top of a repository.
func (c *chartFinder) valueFile(from *File, name, root string) *File {
	if strings.HasPrefix(name, "$") {
		_, name, _ = strings.Cut(name, "/")
		root = folderAbove(from.Path, name)
	}
	if root == "" {
		return nil
	}
	return c.read(filepath.Join(root, name))
}

const localScheme = "file://"

// open reads or fetches a chart once, with the dependencies that it lacks.
func (c *chartFinder) open(ctx context.Context, d render.Dependency, depth int) openedChart {
	if chart, isOpen := c.opened[d]; isOpen {
		return chart
	}
	chart := openedChart{err: errors.New("it is not fetched")}
	if dir, isLocal := strings.CutPrefix(d.Repository, localScheme); isLocal {
		c.opened[d] = openedChart{err: errors.New("it depends on itself")}
		if chart.Chart, chart.err = render.Open(dir); chart.err == nil {
			c.complete(ctx, chart.Chart, depth)
		}
	} else if c.Charts.Fetch != nil {
		chart.Chart, chart.err = c.Charts.Fetch(ctx, d)
	}
	c.opened[d] = chart
	return chart
}

// complete does what helm dependency build would, and lists what stays missing.
func (c *chartFinder) complete(ctx context.Context, chart *render.Chart, depth int) {
	for _, sub := range chart.Subcharts {
		if sub.Dir != "" {
			c.complete(ctx, sub, depth+1)
		}
	}
	for _, d := range chart.Dependencies {
		if chart.Subchart(d.Name) != nil || depth > maxDepth {
			continue
		}
		wanted := render.Dependency{Name: d.Name, Repository: d.Repository, Version: chart.LockedVersion(d)}
		if dir, isLocal := strings.CutPrefix(d.Repository, localScheme); isLocal {
			wanted = render.Dependency{Repository: localScheme + RealPath(filepath.Join(chart.Dir, dir))}
		}
		if sub := c.open(ctx, wanted, depth+1); sub.err == nil {
			chart.Subcharts = append(chart.Subcharts, sub.Chart)
		} else if f := cmp.Or(c.files[filepath.Join(chart.Dir, chartName)], c.files[filepath.Join(chart.Dir, "values.yaml")]); f != nil {
			f.skip(lineOf(f.text, "name: "+d.Name), fmt.Sprintf("the dependency %s is not rendered: %v; or run helm dependency build", image.Quote(d.Name), sub.err))
		}
	}
}

// read returns a file of values, or nil.
func (c *chartFinder) read(path string) *File {
	key := RealPath(path)
	if _, isRead := c.files[key]; !isRead {
		c.files[key] = nil
		if text := readSmall(path); text != nil {
			c.files[key], _ = c.asValues(path, text) // one that is broken overrides nothing
		}
	}
	if f := c.files[key]; f != nil && f.values != nil {
		return f
	}
	return nil
}

// asValues reads a text that a chart is known to get.
func (p Parser) asValues(path string, text []byte) (*File, error) {
	f := newFile(path, text, false)
	t := p.newTree(f)
	f.values = newValues()
	if t.eachDocument(func(document *yaml.Node) { t.addValues(f.values, document) }); t.err != nil {
		return nil, t.err
	}
	return f, nil
}

func (c *chartFinder) layerOf(f *File) layer {
	return layer{file: f, values: f.values, isEditable: c.isEditable[f]}
}

// addScene puts the chart's own values below the overrides.
func (c *chartFinder) addScene(s *scene, overrides ...layer) {
	s.parser, s.layers, s.overrides = c.Parser, overrides, len(overrides)
	if s.chart != nil {
		if err := c.addDefaults(s, s.chart, ""); err != nil {
			c.errs = append(c.errs, err)
			return
		}
	}
	c.scenes = append(c.scenes, s)
}

// maxLayers bounds what aliases of subcharts can multiply to.
const maxLayers = 1000

func (c *chartFinder) addDefaults(s *scene, chart *render.Chart, prefix string) error {
	path := filepath.Join(chart.Dir, "values.yaml")
	f := c.files[path]
	if chart.Dir == "" || f == nil || f.values == nil {
		var err error
		if f, err = c.asValues(shownPath(path, s.home), chart.File("values.yaml")); err != nil && chart.Dir != "" {
			return err
		} else if err != nil { // Helm will say so
			f = &File{values: newValues()}
		}
	}
	l := c.layerOf(f)
	l.prefix, l.chart = prefix, chart
	s.layers = append(s.layers, l)
	for _, name := range chart.Names() {
		if f := c.files[filepath.Join(chart.Dir, name)]; f != nil && f.literals != nil {
			s.layers = append(s.layers, layer{f, f.literals, prefix, chart, true})
		}
	}
	subcharts := chart.ByKey()
	for _, key := range slices.Sorted(maps.Keys(subcharts)) {
		if len(s.layers) < maxLayers {
			if err := c.addDefaults(s, subcharts[key], prefix+"."+key); err != nil {
				return err
			}
		}
	}
	return nil
}
