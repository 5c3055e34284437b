package formats

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// leadingLines are comments, and the lines of a template that hold only its own commands.
const leadingLines = `^\x{feff}?(?:\s*(?:#|\{[{%#]|<%|// *syntax *=).*)*\s*`

var (
	dockerfileNames    = []string{"dockerfile", "containerfile"}
	startsAsDockerfile = regexp.MustCompile(leadingLines + `(?i:FROM|ARG)[ \t\\` + "`]")
	startsAsNoProgram  = regexp.MustCompile(leadingLines + `(?:FROM\s|ARG\s|(?i:from +\S+(?: +as +\S+)?\s*(?:\n|$)|arg +\w+=))`)
	startsAsPython     = regexp.MustCompile(leadingLines + `from[ \t]+[\w.]+[ \t]+import\b`)
	namesAnImage       = regexp.MustCompile(`(?im)(?:^|\})[ \t]*(?:FROM[ \t]|(?:COPY|RUN)[ \t].*from=|#[ \t]*syntax[ \t]*=)`)
	backupOrNote       = regexp.MustCompile(`(~|\.(bak|orig|md))$`)
	// A file with one of these endings may still be a Dockerfile, as Dockerfile.go is for a program in Go.
	sourceEndings = strings.Fields(`.adoc .bash .bats .bzl .c .cc .cjs .cpp .cs .dart .el .ex .exs .go .groovy .h .hs .html .java .js .jsx .kt .lua
		.mdx .mjs .nix .php .pl .ps1 .py .pyc .pyi .rb .rego .rs .rst .scala .scm .sh .snap .sql .swift .tf .toml .ts .tsx .vim .xml`)
)

// isDockerfileName also takes Dockerfile.dev and web.Dockerfile.
func isDockerfileName(name string) bool {
	return !backupOrNote.MatchString(name) && slices.ContainsFunc(dockerfileNames, func(base string) bool { return strings.Contains(name, base) })
}

func (f *File) isSourceName() bool { return slices.Contains(sourceEndings, filepath.Ext(f.name)) }

// isPlainlyDockerfile goes by the exact name, or else by the first instruction.
func (f *File) isPlainlyDockerfile() bool {
	switch {
	case slices.Contains(dockerfileNames, f.name):
		return true
	case f.isSourceName():
		return startsAsNoProgram.Match(f.text)
	default:
		return startsAsDockerfile.Match(f.text) && !startsAsPython.Match(f.text)
	}
}

// mayBeDockerfile is for a file with such a name, which starts with something else.
func (f *File) mayBeDockerfile() bool {
	return isDockerfileName(f.name) && !f.isSourceName() && !startsAsPython.Match(f.text) && namesAnImage.Match(f.text)
}
