package formats

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/verdict"
)

// layer is a file of values. A subchart's are under a prefix, such as ".redis".
type layer struct {
	file   *File
	prefix string
}

// value names one image of one file.
type value struct {
	file *File
	path string
}

// charts lays files of values over one another, so that no digest ends up under another file's tag or repository.
type charts struct {
	Parser
	// files has each file by its absolute path. It is nil for one that has no values.
	files map[string]*File
	// defaults has the layers of each chart's folder, the topmost first.
	defaults map[string][]layer
	// editable are the files that can get digests in this run.
	editable map[*File]bool
	// heirs has, for an image, an override that would take its digest and cannot get its own.
	heirs map[value]verdict.Position
	// strays are the overrides of no known chart, by their path and a part that they leave to it.
	strays map[inherited]verdict.Position
}

type inherited struct {
	path string
	role role
}

var _ linker = helmValues{}

func (helmValues) link(p Parser, files []*File) []error {
	c := charts{p, map[string]*File{}, map[string][]layer{}, map[*File]bool{}, map[value]verdict.Position{}, map[inherited]verdict.Position{}}
	files = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.values == nil })
	for _, f := range files {
		c.files[resolvedPath(f.Path)], c.editable[f] = f, p.includes(f, Helm)
	}
	for _, f := range c.withNeighbours(files) {
		c.noteHeirs(f)
	}
	for _, f := range files {
		c.addUnit(f)
		p.leaveOutExtras(f)
	}
	return nil
}

func resolvedPath(path string) string {
	if target, err := realPath(path); err == nil {
		return target
	}
	return path
}

// open returns a file of the run, or else reads it. It returns nil if there are no values.
func (c *charts) open(path string) *File {
	key := resolvedPath(path)
	if _, isRead := c.files[key]; !isRead {
		c.files[key] = nil
		if f, err := c.Parse(path, readSmall(path), false); err == nil && f.values != nil {
			c.files[key] = f
		}
	}
	return c.files[key]
}

// readSmall returns nil for all but a regular file of a size that people write.
func readSmall(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxHandWritten {
		return nil
	}
	text, _ := os.ReadFile(path) // it is a neighbour, and no file of the run
	return text
}

// withNeighbours adds the overrides that lie beside a values.yaml, and those of its parent chart.
func (c *charts) withNeighbours(files []*File) []*File {
	all, seen := slices.Clone(files), map[string]bool{}
	for _, f := range files {
		for dir := filepath.Dir(f.Path); f.name == "values.yaml" && dir != "" && !seen[dir]; dir = chartAbove(dir) {
			seen[dir] = true
			entries, _ := os.ReadDir(dir) // a folder that cannot be listed has none
			for _, entry := range entries {
				if !isDataName(entry.Name()) {
					continue
				}
				if other := c.open(filepath.Join(dir, entry.Name())); other != nil && !c.editable[other] {
					all = append(all, other)
				}
			}
		}
	}
	return all
}

// layersOf returns f, and below it what it overrides: its chart, or else the values.yaml beside it.
func (c *charts) layersOf(f *File) []layer {
	own := layer{file: f}
	if f.Path == Stdin {
		return []layer{own}
	}
	below := c.defaultsOf(cmp.Or(chartAbove(f.Path), filepath.Dir(f.Path)))
	return append([]layer{own}, slices.DeleteFunc(slices.Clone(below), func(l layer) bool { return l == own })...)
}

// defaultsOf returns a chart's values.yaml, and then those of its unpacked subcharts.
func (c *charts) defaultsOf(dir string) []layer {
	dir = resolvedPath(dir)
	if layers, isRead := c.defaults[dir]; isRead {
		return layers
	}
	c.defaults[dir] = nil // ends a cycle
	var layers []layer
	if f := c.open(filepath.Join(dir, "values.yaml")); f != nil {
		layers = append(layers, layer{file: f})
		f.values.noteTemplates(dir)
	}
	subcharts := subchartsOf(dir)
	for _, key := range slices.Sorted(maps.Keys(subcharts)) {
		for _, l := range c.defaultsOf(subcharts[key]) {
			if len(layers) < maxLayers {
				layers = append(layers, layer{l.file, "." + key + l.prefix})
			}
		}
	}
	c.defaults[dir] = layers
	return layers
}

// maxLayers bounds what aliases of subcharts can multiply to.
const maxLayers = 10_000

type chartFile struct {
	Name         string
	Dependencies []struct{ Name, Alias, Repository string }
}

func readChart(dir string) (chart chartFile) {
	_ = yaml.Unmarshal(readSmall(filepath.Join(dir, "Chart.yaml")), &chart) // Helm refuses a broken one
	return chart
}

// subchartsOf returns their folders, by the key that their values are under.
func subchartsOf(dir string) map[string]string {
	unpacked := map[string]string{}
	entries, _ := os.ReadDir(filepath.Join(dir, "charts")) // most charts have none
	for _, entry := range entries {
		folder := filepath.Join(dir, "charts", entry.Name())
		if name := readChart(folder).Name; name != "" {
			unpacked[name] = folder
		}
	}
	subcharts := maps.Clone(unpacked)
	for _, d := range readChart(dir).Dependencies {
		folder := unpacked[d.Name]
		if local, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal && folder == "" {
			folder = filepath.Join(dir, local)
		}
		if folder != "" {
			subcharts[cmp.Or(d.Alias, d.Name)] = folder
		}
	}
	return subcharts
}

// at returns the layer's parts. An override replaces a list whole, so only the top layer's lists count.
func (l layer) at(path string, isTop bool) (imageParts, value) {
	own, ok := strings.CutPrefix(path, l.prefix)
	if !ok || !isTop && strings.Contains(own, "[") {
		return imageParts{}, value{}
	}
	return l.file.values[own], value{l.file, own}
}

// merge returns the image that Helm sees at a path.
func merge(layers []layer, path string) imageParts {
	parts, _ := layers[0].at(path, true)
	global := part{}
	for _, l := range layers {
		lower, _ := l.at(path, false)
		parts = parts.over(lower)
		if strings.HasPrefix(path+".", l.prefix+".") {
			global = cmp.Or(global, l.file.values.globalRegistry())
		}
	}
	return parts.from(global)
}

// imagesOf returns the paths and the parts of the images to which the top layer gives a part, by line.
func imagesOf(layers []layer) ([]string, values) {
	top, found := layers[0].file, values{}
	sources := layers[:1]
	if top.values.globalRegistry().file != nil {
		sources = layers
	}
	for _, l := range sources {
		for own := range l.file.values {
			if parts := merge(layers, l.prefix+own); parts.lineIn(top) != 0 {
				found[l.prefix+own] = parts
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return cmp.Or(cmp.Compare(found[a].lineIn(top), found[b].lineIn(top)), cmp.Compare(a, b))
	}), found
}

// noteHeirs finds the images whose digest would show through f.
func (c *charts) noteHeirs(f *File) {
	layers := c.layersOf(f)
	isStray := chartAbove(f.Path) == ""
	paths, found := imagesOf(layers)
	for _, path := range paths {
		parts := found[path]
		here := f.at(parts.lineIn(f))
		for r := range roles {
			if isStray && parts.of[r].file == nil && parts.isImage() && !strings.Contains(path, "[") {
				c.strays[inherited{path, r}] = here
			}
		}
		getsOwn := c.editable[f] && parts.whyUnknown() == "" && parts.image(f, "").CannotPin == ""
		for i := 1; i < len(layers); i++ {
			if _, lower := layers[i].at(path, false); lower.file != nil {
				r := merge(layers[i:], path).holder()
				if parts.of[r].file != f && (!getsOwn || parts.holder() != r) {
					c.heirs[lower] = here
				}
			}
		}
	}
}

func (c *charts) addUnit(f *File) {
	u := Unit{Line: 1, IsKubernetes: true, Namespace: c.Namespace}
	isChartDefault := f.name == "values.yaml" && exists(filepath.Join(f.Path, "..", "Chart.yaml"))
	paths, found := imagesOf(c.layersOf(f))
	for _, path := range paths {
		parts := found[path]
		if !parts.isImage() {
			continue
		}
		if why := parts.whyUnknown(); why != "" {
			f.skip(parts.lineIn(f), why)
			continue
		}
		img := parts.image(f, placeOfValue(path))
		img.extra = Helm
		heir, hasHeir := c.heirs[value{f, path}]
		if !hasHeir && isChartDefault {
			heir, hasHeir = c.strays[inherited{path, parts.holder()}]
		}
		if hasHeir {
			img.CannotPin = "its digest would also apply to " + heir.Where() + "; give that image its own " + parts.of[parts.holder()].key
		}
		u.Images = append(u.Images, img)
	}
	if u.Images != nil {
		f.Units = append(f.Units, u)
	}
}
