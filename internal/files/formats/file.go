package formats

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// MaxFileSize is far above the largest charts' output.
	MaxFileSize = 64 << 20
	// MaxImages bounds the images and the pods in one file.
	MaxImages = 100_000
	// maxHandWritten is the size of a Compose file, a Dockerfile or the like. What is larger is data.
	maxHandWritten = 4 << 20
)

// File is a file and the images in it.
type File struct {
	Path    string
	Units   []Unit
	Skipped []Skip

	// name is the last part of Path, in lower case.
	name string
	// isNamed is set unless the file was met in a folder.
	isNamed bool
	// isLinked keeps a file with no images, for link.
	isLinked bool
	// compose is set for a Compose file.
	compose *composeFile
	// kustomization is nil for any other file.
	kustomization *kustomization
	// values is set for a file of Helm values.
	values *values
	// literals is set for a chart's template that spells out images.
	literals *values
	// isChart is set for a Chart.yaml.
	isChart bool
	// releases, chartSources and renames come from the objects of Argo CD and Flux.
	releases     []*release
	chartSources map[sourceName]render.Dependency
	renames      []rename
	// scenes are the charts that are rendered for this file.
	scenes []*scene
	// lowered is text in lower case, while formats look at it.
	lowered []byte
	// text is UTF-8, with the byte-order mark if there was one.
	text     []byte
	encoding encoding.Encoding
}

// Unit is what is judged as one: a Kubernetes object, or a file of another format.
type Unit struct {
	Line   int
	Images []Image
	// IsKubernetes is set if the images will pass through the webhooks.
	IsKubernetes bool
	// The rest is zero unless the unit is a pod or has a pod template.
	Kind       workload.Kind
	Title      string
	Namespace  string
	BreakGlass string
	Labels     map[string]bool
	IsOwned    bool

	// file has Line. It is nil unless link has moved the unit.
	file *File
	// isRendered is set if the unit comes from a chart.
	isRendered bool
}

// Image is one use of an image. The aliases of an anchor share its text.
type Image struct {
	// Place is for messages, as in: Deployment "shop", container "web".
	Place string
	// Written is the whole reference, also if the file has it in parts.
	Written string
	Line    int
	// ForeignDigest, if set, says that the digest in Written is another image's. Check lists it, and pin replaces it.
	ForeignDigest string
	// CannotPin, if set, says why the image has no slot. It is judged, and pin lists it as skipped.
	CannotPin string
	// IsIncidental is set for a chart's image that no values of the run name, or whose component they leave off.
	IsIncidental bool

	// file has Line and slot. It is nil for the unit's own file.
	file *File
	slot slot
	// extra is empty for an image that is always judged.
	extra Extra
	// route is nil unless kustomize builds the image.
	route *route
	// isRendered is set if the image comes from a chart. It then has no slot until one is proved.
	isRendered bool
	// advice is for a chart's image that stays unpinned.
	advice string
	// isInParts is set if the slot is in a value that is not the whole reference.
	isInParts bool
	// variable is the one whose value has the slot, if any.
	variable string
}

// TakesSuffix reports whether a digest goes at the end of the image's own text.
func (img Image) TakesSuffix() bool {
	return img.slot.before == "@" && img.slot.after == "" && !img.isInParts
}

// Images yields each image with its unit. Both may be changed in place.
func (f *File) Images() iter.Seq2[*Unit, *Image] {
	return func(yield func(*Unit, *Image) bool) {
		for i, u := range f.Units {
			for j := range u.Images {
				if !yield(&f.Units[i], &u.Images[j]) {
					return
				}
			}
		}
	}
}

// home is the file in which one of f's images is written.
func (f *File) home(img Image) *File { return cmp.Or(img.file, f) }

func (f *File) at(line int) verdict.Position { return verdict.Position{File: f.Path, Line: line} }

// PositionOf is where one of f's images is written.
func (f *File) PositionOf(img Image) verdict.Position { return f.home(img).at(img.Line) }

// StartOf is where one of f's units is written.
func (f *File) StartOf(u Unit) verdict.Position { return cmp.Or(u.file, f).at(u.Line) }

// SkipOf says why one of f's images is left alone.
func (f *File) SkipOf(img Image, why string) Skip {
	return Skip{f.PositionOf(img), "the image " + image.Quote(img.Written) + " " + why}
}

// Skip is something that may hold an image, and was left alone.
type Skip struct {
	verdict.Position
	Why string `json:"why"`
}

// Skips lists what was left alone in reading files, and then in judging them. It has each thing once.
func Skips(files []*File, more []Skip) []Skip {
	var skips []Skip
	for _, f := range files {
		skips = append(skips, f.Skipped...)
	}
	return distinct(append(skips, more...))
}

// distinct drops repeats, as of an anchor that is used twice, and keeps the order.
func distinct[T comparable](items []T) []T { return DistinctBy(items, func(item T) T { return item }) }

// DistinctBy keeps the first item with each key, in place.
func DistinctBy[T any, K comparable](items []T, keyOf func(T) K) []T {
	seen := make(map[K]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		key := keyOf(item)
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
	})
}

// ComparePositions orders by file, and then by line.
func ComparePositions(a, b verdict.Position) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
}

// Error is a mistake in a file.
type Error struct {
	verdict.Position
	Cause string
}

func (e *Error) Error() string { return e.Where() + ": " + e.Cause }

func (f *File) errorf(line int, format string, args ...any) *Error {
	return &Error{f.at(line), fmt.Sprintf(format, args...)}
}

// skip lists something as left alone. Skips drops what is listed twice.
func (f *File) skip(line int, why string) {
	if len(f.Skipped) < MaxImages {
		f.Skipped = append(f.Skipped, Skip{f.at(line), why})
	}
}

func newFile(path string, data []byte, named bool) *File {
	f := &File{Path: path, name: strings.ToLower(filepath.Base(path)), isNamed: named, text: data, encoding: encodingOf(data)}
	if f.encoding != encoding.Nop {
		f.text, _ = f.encoding.NewDecoder().Bytes(data) // it replaces what is malformed, and never fails
	}
	return f
}

func isDataName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name))
}

// mayBeData reports whether the file is worth looking at as YAML or JSON.
func (f *File) mayBeData() bool { return f.isNamed || isDataName(f.name) }

// hasKey reports whether the text has a key, given in lower case, at any depth. It is for claims.
func (f *File) hasKey(key string) bool {
	for range f.valuesOf(key) {
		return true
	}
	return false
}

// valuesOf yields the text that follows each "key:".
func (f *File) valuesOf(key string) iter.Seq[[]byte] {
	if f.lowered == nil { // bytes.ToLower could change the offsets
		f.lowered = bytes.Clone(f.text)
		for i, b := range f.lowered {
			if 'A' <= b && b <= 'Z' {
				f.lowered[i] = b - 'A' + 'a'
			}
		}
	}
	return func(yield func([]byte) bool) {
		for at := 0; ; {
			found := bytes.Index(f.lowered[at:], []byte(key))
			if found < 0 {
				return
			}
			start := at + found
			at = start + len(key)
			value, isKey := bytes.CutPrefix(bytes.TrimLeft(f.text[at:], "\"' \t\r\n"), []byte(":"))
			if isKey && (start == 0 || !isWordByte(f.lowered[start-1])) && !yield(value) {
				return
			}
		}
	}
}

func isWordByte(b byte) bool { return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' }

// unreadFile has no text, and only carries skips.
func unreadFile(path string) *File { return &File{Path: path, encoding: encoding.Nop} }

// encodingOf keeps what Windows PowerShell writes, so that it can be written back.
func encodingOf(data []byte) encoding.Encoding {
	order, isUTF16 := map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian}[string(data[:min(len(data), 2)])]
	if isUTF16 {
		return unicode.UTF16(order, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

var variable = regexp.MustCompile(`\$|\{\{|\{%`)

// keep reports whether an image is plain text, and lists one that is not.
func (f *File) keep(img Image) bool {
	if variable.MatchString(img.Written) {
		f.skip(img.Line, "the image "+image.Quote(img.Written)+" has a variable")
		return false
	}
	return true
}
