package formats

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
)

const renderFirst = "pipe the output of helm template to pinner"

var (
	imageLine      = regexp.MustCompile(`(?:^[\s-]*|[{,]\s*)["']?(?:\w*I|i)mage(?:Name)?["']?:\s+((?:\{\{.*?\}\}|[^#,}])*)`)
	templateAction = regexp.MustCompile(`\{\{.*?\}\}|sha256`)
	// quotedImage matches a default in an action, such as "busybox:1.36".
	quotedImage = regexp.MustCompile(`\{\{[^}]*\s"\w[\w./-]*:\w[\w.-]*"`)
	wordSign    = regexp.MustCompile(`\w`)
	// prefixedDigest matches a template that writes "sha256:" before the value of a digest key.
	prefixedDigest = regexp.MustCompile(`(?i)@sha256:(?:\{\{|%[sv])[^}]*digest|digest[^}]*\}\}\s*@sha256:\{\{`)
	// repositoryUse matches a use of a repository's value. The first group is set if the image begins with it.
	repositoryUse = regexp.MustCompile(`(image:\s*["']?\{\{-?\s*\$?)?\.Values([\w.]*)\.repository\b`)
)

// noteTemplates records how a chart's templates join the parts of its images.
func (v values) noteTemplates(chart string) {
	isBare := false
	alwaysBeginsImage := map[string]bool{}
	_ = filepath.WalkDir(filepath.Join(chart, "templates"), func(path string, _ fs.DirEntry, _ error) error {
		text := readSmall(path)
		isBare = isBare || prefixedDigest.Match(text)
		for _, use := range repositoryUse.FindAllSubmatch(text, -1) {
			soFar, isSeen := alwaysBeginsImage[string(use[2])]
			alwaysBeginsImage[string(use[2])] = use[1] != nil && (soFar || !isSeen)
		}
		return nil // listTemplates reports what cannot be read
	})
	for path, parts := range v {
		parts.isDigestBare = isBare
		parts.ignoresGlobalRegistry = alwaysBeginsImage[path]
		v[path] = parts
	}
}

// listTemplates lists a chart's templates as skipped. If values are judged, it lists only the
// images that do not come from them.
func (c *collector) listTemplates(dir string) {
	if !slices.Contains(c.Include, Helm) {
		c.skip(dir, "these are Helm templates; "+renderFirst)
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			c.errs = append(c.errs, err)
			return nil
		}
		if entry.IsDir() || entry.Name() == "NOTES.txt" {
			return nil
		}
		f := unreadFile(path)
		text := readSmall(path)
		if text == nil {
			f.skip(0, "this template cannot be read; "+renderFirst)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if written := spelledOut(line); written != "" {
				f.skip(i+1, "the image "+image.Quote(written)+" is written in a template; move it to the values, or "+renderFirst)
			}
		}
		if f.Skipped != nil {
			c.files = append(c.files, f)
		}
		return nil
	})
}

// spelledOut returns the image of a template's line, unless all of it comes from actions.
func spelledOut(line string) string {
	match := imageLine.FindStringSubmatch(line)
	if match == nil || strings.HasPrefix(strings.TrimSpace(line), "#") {
		return ""
	}
	written := strings.Trim(match[1], "\"' \t\r")
	isLiteral := wordSign.MatchString(templateAction.ReplaceAllString(written, "")) || quotedImage.MatchString(written)
	if !isLiteral || picture.MatchString(written) || strings.Contains(written, "://") {
		return ""
	}
	return written
}
