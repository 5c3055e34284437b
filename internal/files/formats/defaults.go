package formats

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// A variable whose value is beyond these limits counts as unknown, as values can double at each step.
const (
	maxPieces      = 64
	maxValueLength = 1024
)

// variableUse matches $NAME, ${NAME}, ${NAME-default} and ${NAME:-default}.
var variableUse = regexp.MustCompile(`\$(\w+)|\$\{(\w+)(?:(:?-)([^${}]*))?\}`)

// piece is a part of a value that is written in one place.
type piece struct {
	text string
	// end is its offset in the file, or 0 if that is not known.
	end int
	// file has the text. It is nil for the file that uses the value.
	file *File
	// variables are those that, when set, replace it. The innermost comes first.
	variables []string
}

// expansion is a text with defaults in place of its variables. A variable with no default stays as it is.
type expansion []piece

func (e expansion) String() string {
	var text strings.Builder
	for _, p := range e {
		text.WriteString(p.text)
	}
	return text.String()
}

// expand fills in a text's variables. endOf gives the offset in the file at which text[:i] ends.
func expand(text string, endOf func(i int) int, values map[string]expansion) expansion {
	var e expansion
	from := 0
	addUpTo := func(to int) {
		if to > from {
			e = append(e, piece{text: text[from:to], end: endOf(to)})
		}
	}
	for _, at := range variableUse.FindAllStringSubmatchIndex(text, maxPieces) {
		group := func(i int) string { return text[max(at[2*i], 0):max(at[2*i+1], 0)] }
		name, operator := group(1)+group(2), group(3)
		value, isSet := values[name]
		switch {
		case operator == "-" && !isSet, operator == ":-" && value.String() == "":
			value = expansion{{text: group(4), end: endOf(at[9])}}
		case !isSet:
			continue
		}
		addUpTo(at[0])
		from = at[1]
		for _, p := range value {
			e = append(e, piece{p.text, p.end, p.file, append(slices.Clip(p.variables), name)})
		}
	}
	addUpTo(len(text))
	return e
}

// image gives the reference a slot at the end of its last piece, unless a digest there would
// stay while a variable changes the name or the tag. Another registry can well have the same digest.
func (e expansion) image(place string, line int) Image {
	img := Image{Place: place, Written: e.String(), Line: line, extra: Defaults}
	last := e[len(e)-1]
	if strings.Contains(img.Written, "@") {
		if !strings.Contains(last.text, "@") {
			img.CannotPin = "its digest is a variable of its own; change it there"
		}
	} else if name := e.overruled(); name != "" {
		img.CannotPin = "a digest would overrule the variable " + name + "; put the whole image in one variable"
	}
	if img.CannotPin == "" {
		img.slot = suffixSlot(last.text, last.end)
	}
	if last.file != nil {
		img.file, img.variable, img.Line = last.file, last.variables[0], bytes.Count(last.file.text[:last.end], []byte("\n"))+1
	}
	return img
}

// overruled names a variable that would change what follows the last slash, and leave the last piece in place.
func (e expansion) overruled() string {
	last, nameStart := e[len(e)-1], strings.LastIndex(e.String(), "/")+1
	end := 0
	for _, p := range e {
		if end += len(p.text); end <= nameStart {
			continue
		}
		for _, name := range p.variables {
			if !slices.Contains(last.variables, name) {
				return name
			}
		}
	}
	if last.text == "" && last.variables != nil {
		return last.variables[0]
	}
	return ""
}
