package formats

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

var foreignFolders = []string{".git", ".hg", ".svn", "node_modules", "vendor"}

// Collect reads files, folders and Stdin. It goes on after a mistake, and returns
// them all.
func (p Parser) Collect(paths []string, stdin io.Reader) ([]*File, []error) {
	c := collector{Parser: p, seen: map[string]bool{}}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case path == Stdin:
			c.read(path, stdin, true)
		case err != nil:
			c.errs = append(c.errs, err)
		case info.IsDir():
			c.walk(path)
		default:
			c.open(path, true)
		}
	}
	return c.files, append(c.errs, p.link(c.files)...)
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
		case entry.IsDir() && below && slices.Contains(foreignFolders, name):
			return fs.SkipDir
		case entry.IsDir() && below && name == "templates" && exists(filepath.Join(path, "..", "Chart.yaml")):
			c.listTemplates(path)
			return fs.SkipDir
		case !entry.IsDir() && (isDataName(name) || isKustomizationName(name) || isDockerfileName(name)):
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

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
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
