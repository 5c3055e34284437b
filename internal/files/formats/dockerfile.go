package formats

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

var (
	braced      = regexp.MustCompile(`\$\{[^}]*\}`)
	mountSource = regexp.MustCompile(`(?i)^--mount=(?:.*,)?from=([^,]+)`)
	// dockerfilePlaceholder matches those of Go, Jinja, ERB, sed scripts and autoconf.
	dockerfilePlaceholder = regexp.MustCompile(`\{\{|\{%|<%|%%|@[A-Z_]+@`)
	fromInTemplate        = regexp.MustCompile(`^(?:\{[{%]|<%).*\bFROM\s`)
)

// claimDockerfile is for Dockerfiles and Containerfiles.
func claimDockerfile(f *File) claim {
	if !isDataName(f.name) && (f.isPlainlyDockerfile() || f.mayBeDockerfile()) {
		return wholeText
	}
	return notMine
}

func (t *tree) readDockerfile(_ *yaml.Node) bool {
	if f := t.file; f.isNamed || f.isPlainlyDockerfile() {
		t.err = f.readDockerfile()
	} else {
		f.skip(0, "it is named like a Dockerfile, but does not start with FROM or ARG; name it to have it read")
	}
	return true
}

func (f *File) readDockerfile() error {
	if len(f.text) > maxHandWritten {
		return f.errorf(0, "a Dockerfile may have %d MiB", maxHandWritten>>20)
	}
	if lines := bytes.TrimSpace(f.text); bytes.ContainsRune(lines, '\r') && !bytes.ContainsRune(lines, '\n') {
		return f.errorf(0, "its lines end in CR alone, which Docker reads as one line; save it with LF or CRLF")
	}
	parsed, err := parser.Parse(bytes.NewReader(f.text))
	if err != nil {
		line := 0
		if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
			line = located.Locations[0][0].Start.Line
		}
		return f.errorf(line, "%v", err)
	}
	d := dockerfile{File: f, starts: []int{0}, stages: map[string]int{}, escape: parsed.EscapeToken, args: newBuildArgs(), taken: map[int]bool{}}
	d.stagePrefixes = map[string]bool{}
	for line := range bytes.Lines(f.text) {
		d.starts = append(d.starts, d.starts[len(d.starts)-1]+len(line))
	}
	for _, n := range slices.Backward(parsed.AST.Children) {
		if words := wordsOf(n); strings.EqualFold(n.Value, "FROM") && len(words) >= 3 && strings.EqualFold(words[len(words)-2], "AS") {
			d.addStage(strings.ToLower(words[len(words)-1]), n.StartLine)
		}
	}
	d.addFrontend()
	for _, n := range parsed.AST.Children {
		if err := d.read(n); err != nil {
			return err
		}
	}
	d.protectSharedArgs()
	f.Units = append(f.Units, d.unit)
	return nil
}

type dockerfile struct {
	*File
	unit   Unit
	escape rune
	starts []int
	// stages have the line at which each name is first given.
	stages  map[string]int
	inStage bool
	args    buildArgs
	// stagePrefixes have each stage's name up to each of its separators.
	stagePrefixes map[string]bool
	// taken has the offsets at which the words that were found end.
	taken map[int]bool
}

func (d *dockerfile) addStage(name string, line int) {
	d.stages[name] = line
	for i, r := range name[:min(len(name), maxValueLength)] {
		if strings.ContainsRune("-_.", r) {
			d.stagePrefixes[name[:i+1]] = true
		}
	}
}

// addFrontend adds the image of the syntax directive, which BuildKit runs.
func (d *dockerfile) addFrontend() {
	written, _, where, ok := parser.DetectSyntax(d.text)
	if !ok {
		return
	}
	img := Image{Place: "syntax", Written: written, Line: max(where[0].Start.Line, 1)}
	from := d.starts[img.Line-1]
	from += bytes.IndexAny(d.text[from:], "=:") + 1
	if found := bytes.Index(d.text[from:], []byte(written)); found >= 0 {
		img.slot = suffixSlot(written, from+found+len(written))
	}
	if d.keep(img) {
		d.unit.Images = append(d.unit.Images, img)
	}
}

func wordsOf(n *parser.Node) []string {
	var words []string
	for n = n.Next; n != nil; n = n.Next {
		words = append(words, n.Value)
	}
	return words
}

func (d *dockerfile) read(n *parser.Node) error {
	d.args.noteUses(n)
	instruction := strings.ToUpper(n.Value)
	switch instruction {
	case "ARG":
		d.declare(n)
	case "FROM":
		d.inStage = true
		words := wordsOf(n)
		all := strings.Join(words, " ")
		switch {
		case len(words) == 1, len(words) == 3 && strings.EqualFold(words[1], "AS"):
			d.add(n, instruction, `\s`, words[0])
		case dockerfilePlaceholder.MatchString(n.Original):
			d.skipVariable(n, all, d.args.global)
		default:
			return d.errorf(n.StartLine, "write FROM IMAGE or FROM IMAGE AS NAME")
		}
	case "COPY", "RUN":
		for _, from := range sourcesOf(n) {
			d.add(n, instruction, `(?i:from)=`, from)
		}
	case "ONBUILD":
		if n.Next == nil || len(n.Next.Children) == 0 {
			break
		}
		for _, from := range sourcesOf(n.Next.Children[0]) {
			if strings.ContainsAny(from, "/:") { // any other may be a stage of the build that runs it
				d.add(n, instruction, `(?i:from)=`, from)
			}
		}
	default:
		if fromInTemplate.MatchString(strings.TrimSpace(n.Original)) {
			d.skip(n.StartLine, "this FROM is part of a template")
		}
	}
	return nil
}

// sourcesOf lists the stages and images that an instruction's flags name.
func sourcesOf(n *parser.Node) []string {
	var sources []string
	for _, flag := range n.Flags {
		if from, ok := strings.CutPrefix(flag, "--from="); ok {
			sources = append(sources, from)
		} else if mount := mountSource.FindStringSubmatch(flag); mount != nil {
			sources = append(sources, mount[1])
		}
	}
	return sources
}

// add takes a word that follows the expression before, unless it names a stage.
func (d *dockerfile) add(n *parser.Node, instruction, before, word string) {
	word = strings.Trim(word, `"'`)
	values := d.args.local
	if instruction == "FROM" {
		values = d.args.global
	}
	endOf := d.locate(n, before, word)
	e := expand(word, endOf, values)
	img := Image{Place: instruction, Written: e.String(), Line: n.StartLine, slot: suffixSlot(word, endOf(len(word)))}
	hasVariable := strings.Contains(word, "$")
	switch {
	case variable.MatchString(img.Written), dockerfilePlaceholder.MatchString(img.Written),
		hasVariable && (img.Written == "" || instruction == "ONBUILD"):
		d.skipVariable(n, word, values)
		return
	case img.Written == "scratch", d.isStage(n, instruction, img.Written):
		d.args.use(e, "")
		return
	case hasVariable:
		d.args.use(e, img.Written)
		img = e.image(instruction, n.StartLine)
	case img.slot.end > 0:
		img.Line, _ = slices.BinarySearch(d.starts, img.slot.end)
	}
	d.unit.Images = append(d.unit.Images, img)
}

func (d *dockerfile) skipVariable(n *parser.Node, written string, values map[string]expansion) {
	d.args.useMentioned(written, values)
	if !d.picksStage(written) {
		d.skip(n.StartLine, "the image "+image.Quote(written)+" has a variable")
	}
}

// picksStage is for a word like build-$TARGETOS, in a file with a stage like build-linux.
func (d *dockerfile) picksStage(written string) bool {
	prefix, _, _ := strings.Cut(strings.ToLower(written), "$")
	return d.stagePrefixes[prefix] && !strings.ContainsAny(braced.ReplaceAllString(written, ""), ":/@")
}

// isStage lets a FROM name only an earlier stage, and any other instruction also a later one or a number.
func (d *dockerfile) isStage(n *parser.Node, instruction, name string) bool {
	line, isStage := d.stages[strings.ToLower(name)]
	if instruction == "FROM" {
		return isStage && line < n.StartLine
	}
	return isStage || strings.Trim(name, "0123456789") == ""
}

// locate returns a function that gives the offset at which word[:i] ends, or 0 if the word is not found.
func (d *dockerfile) locate(n *parser.Node, before, word string) func(i int) int {
	text, offsets := d.joined(n)
	pattern, err := regexp.Compile(before + `["']?(` + regexp.QuoteMeta(word) + `)(?:[\s,"']|$)`)
	if err == nil && word != "" {
		for _, found := range pattern.FindAllSubmatchIndex(text, -1) {
			if end := offsets[found[3]-1]; !d.taken[end] {
				d.taken[end] = true
				return func(i int) int { return offsets[found[2]+i-1] + 1 }
			}
		}
	}
	return func(int) int { return 0 }
}

// joined is an instruction without its comments and line continuations, with the
// offset of each byte in the file.
func (d *dockerfile) joined(n *parser.Node) (text []byte, offsets []int) {
	for i := n.StartLine - 1; i < min(n.EndLine, len(d.starts)-1); i++ {
		line := bytes.TrimRight(d.text[d.starts[i]:d.starts[i+1]], " \t\r\n")
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			continue
		}
		for j, b := range bytes.TrimSuffix(line, []byte(string(d.escape))) {
			text, offsets = append(text, b), append(offsets, d.starts[i]+j)
		}
	}
	return text, offsets
}
