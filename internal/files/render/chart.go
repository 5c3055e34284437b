package render

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/policy/textfile"
)

// Chart is a chart in memory, with the subcharts that could be found.
type Chart struct {
	Name, Version string
	AppVersion    string `yaml:"appVersion"`
	Type          string
	Dependencies  []Dependency

	// Dir is the chart's real folder. It is empty for a packed one.
	Dir       string   `yaml:"-"`
	Subcharts []*Chart `yaml:"-"`
	// files has the chart's own, by their paths with slashes.
	files map[string][]byte
}

// Dependency is a chart that another one names.
type Dependency struct {
	Name, Alias, Version, Repository, Condition string
}

// File returns nil for one that the chart lacks.
func (c *Chart) File(name string) []byte { return c.files[name] }

// Names lists the chart's own files.
func (c *Chart) Names() []string { return slices.Sorted(maps.Keys(c.files)) }

// Subchart returns nil for one that is missing.
func (c *Chart) Subchart(name string) *Chart {
	if i := slices.IndexFunc(c.Subcharts, func(s *Chart) bool { return s.Name == name }); i >= 0 {
		return c.Subcharts[i]
	}
	return nil
}

// ByKey has the subcharts by the keys that their values are under.
func (c *Chart) ByKey() map[string]*Chart {
	keys := map[string]*Chart{}
	for _, d := range c.Dependencies {
		if sub := c.Subchart(d.Name); sub != nil {
			keys[cmp.Or(d.Alias, d.Name)] = sub
		}
	}
	for _, sub := range c.Subcharts {
		if !slices.ContainsFunc(c.Dependencies, func(d Dependency) bool { return d.Name == sub.Name }) {
			keys[sub.Name] = sub
		}
	}
	return keys
}

// LockedVersion is the version that Chart.lock has for a dependency, or else the one in Chart.yaml.
func (c *Chart) LockedVersion(d Dependency) string {
	var lock Chart
	_ = yaml.Unmarshal(c.files["Chart.lock"], &lock) // rendering does not read it
	for _, locked := range lock.Dependencies {
		if locked.Name == d.Name && locked.Repository == d.Repository {
			return locked.Version
		}
	}
	return d.Version
}

// Open reads a chart's folder or its archive.
func Open(location string) (*Chart, error) {
	dir, err := filepath.Abs(location)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	if archive, err := textfile.ReadRegular(dir, maxSize); err == nil {
		return Unpack(archive)
	}
	l := loader{room: maxSize}
	files := map[string][]byte{}
	if err := l.readFolder(dir, "", files); err != nil {
		return nil, err
	}
	return l.chartOf(dir, files)
}

// Unpack reads a chart's archive.
func Unpack(archive []byte) (*Chart, error) { return (&loader{room: maxSize}).unpack(archive) }

// loader counts down the bytes that one chart may still take.
type loader struct{ room int64 }

// fileCost is taken for each file and folder, so that room bounds their number too.
const fileCost = 4096

func (l *loader) take(size int64) error {
	if l.room -= size + fileCost; l.room < 0 {
		return errTooLarge
	}
	return nil
}

// maxChartFile is the most that Helm reads of a file. A larger one is not part of the chart.
const maxChartFile = 5 << 20

// readFolder follows links, as Helm does.
func (l *loader) readFolder(dir, below string, files map[string][]byte) error {
	entries, err := os.ReadDir(filepath.Join(dir, below))
	for _, entry := range entries {
		name := path.Join(below, entry.Name())
		info, statErr := os.Stat(filepath.Join(dir, name))
		switch {
		case err != nil, statErr != nil, info.Size() > maxChartFile, entry.Name() == ".git", entry.Name() == "node_modules":
		case info.IsDir():
			if err = l.take(0); err == nil {
				err = l.readFolder(dir, name, files)
			}
		case info.Mode().IsRegular():
			if err = l.take(info.Size()); err == nil {
				files[name], err = os.ReadFile(filepath.Join(dir, name))
			}
		}
	}
	return err
}

func (l *loader) unpack(archive []byte) (*Chart, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("it is no chart's archive: %w", err)
	}
	files := map[string][]byte{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return l.chartOf("", files)
		}
		if err == nil {
			err = l.take(min(header.Size, maxSize))
		}
		if err != nil {
			return nil, err
		}
		_, name, _ := strings.Cut(header.Name, "/")
		if header.Typeflag == tar.TypeReg && filepath.IsLocal(name) {
			if files[path.Clean(name)], err = io.ReadAll(entries); err != nil {
				return nil, err
			}
		}
	}
}

// chartOf takes the subcharts out of files.
func (l *loader) chartOf(dir string, files map[string][]byte) (*Chart, error) {
	c := &Chart{Dir: dir, files: files}
	if files["Chart.yaml"] == nil {
		return nil, errors.New("it has no Chart.yaml")
	}
	if err := cmp.Or(yaml.Unmarshal(files["Chart.yaml"], c), yaml.Unmarshal(files["requirements.yaml"], c)); err != nil {
		return nil, err
	}
	below := map[string]map[string][]byte{}
	for name, content := range files {
		if inCharts, ok := strings.CutPrefix(name, "charts/"); ok {
			entry, rest, _ := strings.Cut(inCharts, "/")
			if below[entry] == nil {
				below[entry] = map[string][]byte{}
			}
			below[entry][rest] = content
			delete(files, name)
		}
	}
	for _, entry := range slices.Sorted(maps.Keys(below)) {
		var sub *Chart
		var err error
		switch {
		case strings.HasSuffix(entry, ".tgz"):
			sub, err = l.unpack(below[entry][""])
		case below[entry]["Chart.yaml"] == nil, entry[0] == '_', entry[0] == '.':
			continue
		case dir == "":
			sub, err = l.chartOf("", below[entry])
		default:
			target, _ := filepath.EvalSymlinks(filepath.Join(dir, "charts", entry)) // it has just been read
			sub, err = l.chartOf(target, below[entry])
		}
		if err != nil {
			return nil, fmt.Errorf("charts/%s: %w", entry, err)
		}
		c.Subcharts = append(c.Subcharts, sub)
	}
	return c, nil
}

// writeTo makes a copy for Helm. It names no subchart that is missing, so that the rest renders.
func (c *Chart) writeTo(dir string, edits Edits) error {
	isPartial := slices.ContainsFunc(c.Dependencies, func(d Dependency) bool { return c.Subchart(d.Name) == nil })
	for name, content := range c.files {
		var err error
		switch edited := edits[filepath.Join(c.Dir, name)]; {
		case edited != nil:
			content = edited
		case name == "values.schema.json":
			content = withoutOutsideReferences(content)
		case isPartial && (name == "Chart.yaml" || name == "requirements.yaml"):
			content, err = c.withoutMissing(content)
		}
		target := filepath.Join(dir, name)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, content, 0o600)); err != nil {
			return err
		}
	}
	for i, sub := range c.Subcharts {
		if err := sub.writeTo(filepath.Join(dir, "charts", fmt.Sprint("sub", i)), edits); err != nil {
			return err
		}
	}
	return nil
}

func (c *Chart) withoutMissing(text []byte) ([]byte, error) {
	var keys map[string]yaml.Node
	if err := yaml.Unmarshal(text, &keys); err != nil || keys == nil {
		return text, err
	}
	list := keys["dependencies"]
	list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool {
		var d Dependency
		return item.Decode(&d) != nil || c.Subchart(d.Name) == nil
	})
	keys["dependencies"] = list
	return yaml.Marshal(keys)
}

var schemaReference = regexp.MustCompile(`"\$(?:ref|dynamicRef|recursiveRef|schema)":"([^#"][^"]*)"`)

// withoutOutsideReferences keeps Helm from downloading what a schema refers to. The rest of it still applies.
func withoutOutsideReferences(schema jsontext.Value) []byte {
	schema = bytes.Clone(bytes.TrimPrefix(schema, []byte("\ufeff")))
	if schema.Canonicalize(jsontext.AllowDuplicateNames(true)) != nil {
		return []byte("{}")
	}
	return schemaReference.ReplaceAllFunc(schema, func(reference []byte) []byte {
		if builtInDraft.Match(reference) {
			return reference
		}
		return []byte(`"$comment":""`)
	})
}

var builtInDraft = regexp.MustCompile(`^"\$schema":"https?://json-schema\.org/(?:draft-0[467]/|draft/20(?:19-09|20-12)/)?schema#?"$`)
