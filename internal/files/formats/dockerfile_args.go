package formats

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

var (
	mention = regexp.MustCompile(`\$\{?(\w+)`)
	// builtInArgs have values that only the builder knows.
	builtInArgs = strings.Fields("BUILDPLATFORM BUILDOS BUILDARCH BUILDVARIANT TARGETPLATFORM TARGETOS TARGETARCH TARGETVARIANT TARGETSTAGE")
)

// buildArgs follows the defaults of a Dockerfile's ARGs to their uses.
type buildArgs struct {
	// global is for FROM. local is for the other instructions; it lasts beyond its stage, as stages inherit.
	global, local map[string]expansion
	// unseen are the local values that no RUN has had in its environment yet.
	unseen []expansion
	// endOf has, by a piece's offset, the image that it is the end of. That is empty if it has any other use.
	endOf map[int]string
}

func newBuildArgs() buildArgs {
	args := buildArgs{global: map[string]expansion{}, local: map[string]expansion{}, endOf: map[int]string{}}
	for _, name := range builtInArgs {
		args.global[name] = unknownValue(name)
	}
	return args
}

func unknownValue(name string) expansion { return expansion{{text: "${" + name + "}"}} }

// use notes that a value is used, as the image written or, if that is empty, as something else.
func (a *buildArgs) use(e expansion, written string) {
	for i, p := range e {
		if earlier, isUsed := a.endOf[p.end]; i < len(e)-1 || isUsed && earlier != written {
			a.endOf[p.end] = ""
		} else {
			a.endOf[p.end] = written
		}
	}
}

// useMentioned notes the variables in a text that is no image.
func (a *buildArgs) useMentioned(text string, values map[string]expansion) {
	for _, found := range mention.FindAllStringSubmatch(text, -1) {
		a.use(values[found[1]], "")
	}
}

// noteUses notes what an instruction does with ARGs, other than naming an image.
func (a *buildArgs) noteUses(n *parser.Node) {
	values := a.local
	texts := wordsOf(n)
	switch strings.ToUpper(n.Value) {
	case "ARG":
		return
	case "FROM":
		values, texts = a.global, nil
	case "ONBUILD":
		texts = []string{n.Original}
	case "RUN": // any program that it starts can read them
		for _, value := range a.unseen {
			a.use(value, "")
		}
		a.unseen = nil
	}
	for _, flag := range n.Flags {
		if !strings.HasPrefix(flag, "--from=") {
			texts = append(texts, flag)
		}
	}
	for _, heredoc := range n.Heredocs {
		texts = append(texts, heredoc.Content)
	}
	a.useMentioned(strings.Join(texts, " "), values)
}

// declare reads an ARG instruction.
func (d *dockerfile) declare(n *parser.Node) {
	values := d.args.global
	if d.inStage {
		values = d.args.local
	}
	text, offsets := d.joined(n)
	from := 0
	for _, word := range wordsOf(n) {
		name, written, hasDefault := strings.Cut(word, "=")
		found := bytes.Index(text[from:], []byte(word))
		if found >= 0 {
			from += found + len(word)
		}
		inherited, isGlobal := d.args.global[name]
		switch {
		case hasDefault && found >= 0:
			values[name] = d.defaultOf(name, written, offsets[from-len(written)-1:], values)
		case hasDefault:
			values[name] = unknownValue(name)
		case isGlobal:
			values[name] = inherited
		}
		if d.inStage {
			d.args.unseen = append(d.args.unseen, values[name])
		}
	}
}

// defaultOf reads what follows NAME=. The offsets begin with that of the equals sign.
func (d *dockerfile) defaultOf(name, written string, offsets []int, values map[string]expansion) expansion {
	for _, quote := range []string{`"`, `'`} {
		isLiteral := quote == `'` && strings.Contains(written, "$")
		if len(written) >= 2 && strings.HasPrefix(written, quote) && strings.HasSuffix(written, quote) && !isLiteral {
			written, offsets = written[1:len(written)-1], offsets[1:]
		}
	}
	if written == "" {
		return expansion{{end: offsets[0] + 1}}
	}
	value := expand(written, func(i int) int { return offsets[i] + 1 }, values)
	isDeep := slices.ContainsFunc(value, func(p piece) bool { return len(p.variables) > maxDepth })
	if isDeep || len(value) > maxPieces || len(value.String()) > maxValueLength || strings.ContainsAny(written, `"'`+string(d.escape)) {
		d.args.useMentioned(written, values)
		return unknownValue(name)
	}
	d.args.useMentioned(value.String(), values) // as in ${NAME%:*}
	return value
}

// protectSharedArgs takes the slot from each image whose digest would reach another use of an ARG.
func (d *dockerfile) protectSharedArgs() {
	for i, img := range d.unit.Images {
		if img.extra == Defaults && img.slot.end > 0 && d.args.endOf[img.slot.end] != img.Written {
			d.unit.Images[i].slot = slot{}
			d.unit.Images[i].CannotPin = "its ARG has another use, which the digest would reach; give the image an ARG of its own"
		}
	}
}
