package formats

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	// Files with such names in one folder are taken to be used together.
	composeName     = regexp.MustCompile(`(?i)^(?:docker-|podman-)?compose.*\.(?:ya?ml|json)$`)
	composeBaseName = regexp.MustCompile(`(?i)^(?:docker-|podman-)?compose\.(?:ya?ml|json)$`)
)

// composeFile is what decides which of a Compose file's images are built.
type composeFile struct {
	path     string
	services map[string]composeService
	// local has the images that are no registry's, whichever service runs them.
	local map[string]bool
	// variables are those of the .env beside it.
	variables map[string]expansion
}

func hasComposeFile(dir string) bool {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed has none
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return composeName.MatchString(entry.Name()) })
}

type composeService struct {
	image string
	// home is the file in which image is written.
	home                 *composeFile
	builds, resetsBuild  bool
	extends, extendsFile string
}

// over merges a service onto the one that it extends or overrides.
func (s composeService) over(base composeService) composeService {
	if s.image == "" && base.home != nil {
		s.image, s.home = base.image, base.home
	}
	if s.extends == "" {
		s.extends, s.extendsFile = base.extends, base.extendsFile
	}
	s.builds = s.builds || base.builds && !s.resetsBuild
	return s
}

// resolve follows extends. With no project, it stays in the file.
func (c *composeFile) resolve(name string, project *composeProject, depth int) composeService {
	s, from := c.services[name], c
	if s.extendsFile != "" {
		path := s.extendsFile
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(c.path), path)
		}
		from = project.open(path)
	}
	if s.extends == "" || from == nil || depth > maxDepth {
		return s
	}
	return s.over(from.resolve(s.extends, project, depth+1))
}

// composeProject has the Compose files of a run and those around them, by absolute path.
type composeProject struct {
	parser Parser
	files  map[string]*composeFile
	// local has the images that are built, for each group of files that are used together.
	local map[groupImage]bool
}

type groupImage struct{ group, image string }

func absolute(path string) string {
	full, _ := filepath.Abs(path) // it fails only with no working folder
	return cmp.Or(full, path)
}

// group is the file's folder if it is used with its siblings, and else its own path.
func (c *composeFile) group() string {
	if composeName.MatchString(filepath.Base(c.path)) {
		return filepath.Dir(absolute(c.path))
	}
	return absolute(c.path)
}

// open returns nil for a file that cannot be read. Such a file builds nothing, so no image is missed for it.
func (p *composeProject) open(path string) *composeFile {
	if p == nil {
		return nil
	}
	path = absolute(path)
	if c, isKnown := p.files[path]; isKnown {
		return c
	}
	p.files[path] = nil
	if f, err := p.parser.Parse(path, readSmall(path), true); err == nil {
		p.files[path] = f.compose
	}
	return p.files[path]
}

// groupOf returns the files that c is used with, itself included.
func (p *composeProject) groupOf(c *composeFile) []*composeFile {
	group := []*composeFile{c}
	entries, _ := os.ReadDir(c.group()) // there are none if the group is one file
	for _, entry := range entries {
		if !composeName.MatchString(entry.Name()) {
			continue
		}
		if sibling := p.open(filepath.Join(c.group(), entry.Name())); sibling != nil && sibling != c {
			group = append(group, sibling)
		}
	}
	return group
}

// findBuilds fills local for one group. A service's build reaches its image in another file,
// unless it is in an override that names an image of its own.
func (p *composeProject) findBuilds(group []*composeFile) {
	isBuilt := map[string]bool{}
	for _, c := range group {
		isBase := composeBaseName.MatchString(filepath.Base(c.path))
		for name := range c.services {
			if s := c.resolve(name, p, 0); s.builds && (isBase || s.image == "") {
				isBuilt[name] = true
			}
		}
	}
	key := group[0].group()
	for _, c := range group {
		for name := range c.services {
			if s := c.resolve(name, p, 0); s.builds || isBuilt[name] && !s.resetsBuild {
				p.local[groupImage{key, s.image}] = true
				p.local[groupImage{s.home.group(), s.image}] = true
			}
		}
	}
}

// linkCompose reads a file again if it has an image that another file builds, or a .env.
func (p Parser) linkCompose(files []*File) []error {
	project := &composeProject{parser: p, files: map[string]*composeFile{}, local: map[groupImage]bool{}}
	var own []*File
	for _, f := range files {
		if f.compose != nil && f.Units != nil && f.Path != Stdin {
			own = append(own, f)
			project.files[absolute(f.Path)] = f.compose
		}
	}
	for _, f := range DistinctBy(slices.Clone(own), func(f *File) string { return f.compose.group() }) {
		project.findBuilds(project.groupOf(f.compose))
	}
	envs, isCollected, usersOf := map[string]*File{}, map[*File]bool{}, map[*File][]*File{}
	for _, f := range files {
		if f.name == envName {
			envs[absolute(f.Path)], isCollected[f] = f, true
		}
	}
	var errs []error
	for _, f := range own {
		path := filepath.Join(filepath.Dir(f.Path), envName)
		if text := readSmall(path); envs[absolute(path)] == nil && text != nil {
			envs[absolute(path)] = newFile(path, text, false)
		}
		env := envs[absolute(path)]
		if env != nil {
			f.compose.variables, usersOf[env] = env.variables(), append(usersOf[env], f)
		}
		if !project.markBuilt(f.compose) && env == nil {
			continue
		}
		f.Units, f.Skipped = nil, nil
		if err := p.read(f); err != nil {
			errs = append(errs, err)
		}
	}
	for env, users := range usersOf {
		protectSharedVariables(env, isCollected[env], users)
	}
	return errs
}

// markBuilt adds to c.local the images that other files build, and reports whether it added any.
func (p *composeProject) markBuilt(c *composeFile) bool {
	group := c.group()
	added := false
	for _, s := range c.services {
		if s.image != "" && p.local[groupImage{group, s.image}] && !c.local[s.image] {
			c.local[s.image] = true
			added = true
		}
	}
	return added
}
