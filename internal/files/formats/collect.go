package formats

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy/textfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

var foreignFolders = []string{".git", ".hg", ".svn", ".terraform", "node_modules", "vendor"}

// Globs are patterns of paths, in which ** stands for any folders.
type Globs []string

// ParseGlobs reads the words of --exclude.
func ParseGlobs(words []string) (Globs, error) {
	var globs Globs
	for _, word := range words {
		glob := path.Clean(filepath.ToSlash(strings.TrimSpace(word)))
		if glob == "." || !doublestar.ValidatePattern(glob) {
			return nil, fmt.Errorf("%s is no pattern such as testdata or 'charts/*/ci'", image.Quote(word))
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

// match is true if a pattern fits a file's path, or a folder of it, from any depth on.
func (g Globs) match(file string) bool {
	return slices.ContainsFunc(g, func(glob string) bool {
		return doublestar.MatchUnvalidated("**/"+strings.TrimPrefix(glob, "/")+"/**", strings.TrimPrefix(filepath.ToSlash(filepath.Clean(file)), "/"))
	})
}

// Collect reads files, folders and Stdin, and renders the charts and kustomizations among
// them. It goes on after a mistake, and returns them all.
func (p Parser) Collect(ctx context.Context, paths []string, stdin io.Reader) ([]*File, []error) {
	c := collector{Parser: p, seen: map[string]bool{}}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case path == Stdin:
			c.read(path, stdin, true)
		case err != nil:
			c.errs = append(c.errs, err)
		case p.Exclude.match(path):
		case info.IsDir():
			c.walk(path)
		default:
			c.open(path, true)
		}
	}
	errs := slices.Concat(c.errs, p.link(c.files), p.buildKustomizations(c.files), p.renderCharts(ctx, c.files))
	protectRenamed(c.files)
	return c.files, DistinctBy(errs, error.Error)
}

type collector struct {
	Parser
	files []*File
	errs  []error
	// seen has real paths, so that a file and a link to it count once.
	seen map[string]bool
}

func (c *collector) walk(root string) {
	// With the separator, a root that is a link is followed.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			c.errs = append(c.errs, err)
			return nil
		}
		name := strings.ToLower(entry.Name())
		below := filepath.Clean(path) != filepath.Clean(root)
		switch {
		case entry.IsDir() && below && (slices.Contains(foreignFolders, name) || c.Exclude.match(path)):
			return fs.SkipDir
		case entry.IsDir() && below && name == "templates" && exists(filepath.Join(path, "..", "Chart.yaml")):
			if slices.Contains(c.Include, Helm) {
				c.readTemplates(path)
			} else {
				c.skip(path, "these are Helm templates; add --include helm, or "+renderFirst)
			}
			return fs.SkipDir
		case entry.IsDir(), c.Exclude.match(path):
		case name == envName && !hasComposeFile(filepath.Dir(path)):
		case isDataName(name), isKustomizationName(name), isDockerfileName(name), otherName.MatchString(name), name == envName:
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > MaxFileSize {
				c.skip(path, fmt.Sprintf("it is no regular file of up to %d MiB", MaxFileSize>>20))
			} else {
				c.open(path, false)
			}
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *collector) skip(path, why string) {
	f := unreadFile(path)
	f.skip(0, why)
	c.files = append(c.files, f)
}

func (c *collector) open(path string, named bool) {
	if target, err := realPath(path); err == nil { // a pipe has none
		if c.seen[target] {
			return
		}
		c.seen[target] = true
	}
	file, err := os.Open(path)
	if err != nil {
		c.errs = append(c.errs, err)
		return
	}
	defer file.Close()
	c.read(path, file, named)
}

func realPath(path string) (string, error) { return filepath.EvalSymlinks(absolute(path)) }

// RealPath is absolute and has no links. A path that does not exist stays as it is.
func RealPath(path string) string {
	if target, err := realPath(path); err == nil && path != "" {
		return target
	}
	return path
}

// readSmall returns nil for all but a regular file of a size that people write.
func readSmall(path string) []byte {
	text, _ := textfile.ReadRegular(path, maxHandWritten) // it is a neighbour, and no file of the run
	return text
}

func (c *collector) read(path string, r io.Reader, named bool) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if len(data) > MaxFileSize {
		err = fmt.Errorf("%s is larger than %d MiB", path, MaxFileSize>>20)
	}
	var f *File
	if err == nil {
		f, err = c.Parse(path, data, named)
	}
	switch {
	case err != nil:
		c.errs = append(c.errs, err)
	case named || f.Units != nil || f.Skipped != nil || f.isLinked:
		c.files = append(c.files, f)
	}
}
