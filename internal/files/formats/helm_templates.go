package formats

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
)

var literalImage = regexp.MustCompile(`(?m)^[ \t-]*image:[ \t]+["']?([\w./:@-]+)["']?[ \t]*(?:#.*)?\r?$`)

// readTemplates finds the images that a chart's templates spell out. They are then tried as values are.
func (c *collector) readTemplates(dir string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // Helm reports what cannot be read
		f := unreadFile(path)
		f.text, f.literals, f.isLinked = readSmall(path), newValues(), true
		line, counted := 1, 0
		for _, at := range literalImage.FindAllSubmatchIndex(f.text, MaxImages) {
			line, counted = line+bytes.Count(f.text[counted:at[2]], []byte("\n")), at[2]
			written, parts := string(f.text[at[2]:at[3]]), imageParts{isUnderImageKey: true}
			parts.of[repositoryRole] = part{key: "image", text: written, line: line, replace: slot{end: at[3], old: written}}
			f.literals.images[fmt.Sprintf(".%s[%d]", filepath.ToSlash(strings.TrimPrefix(path, dir+string(filepath.Separator))), line)] = parts
		}
		if len(f.literals.images) > 0 && !c.Exclude.match(path) && !c.seen[RealPath(path)] {
			c.files, c.seen[RealPath(path)] = append(c.files, f), true
		}
		return nil
	})
}
