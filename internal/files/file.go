package files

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
	"pinner.dev/pinner/internal/image"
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
	// isLinked keeps a file with no images, for a linker.
	isLinked bool
	// compose is set for a Compose file.
	compose *composeFile
	// kustomization is nil for any other file.
	kustomization *kustomization
	// values is set for a file of Helm values.
	values values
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

	// file has Line. It is nil unless a linker has moved the unit.
	file *File
}

// Image is one use of an image. The aliases of an anchor share its text.
type Image struct {
	// Place is for messages, as in: Deployment "shop", container "web".
	Place string
	// Written is the whole reference, also if the file has it in parts.
	Written string
	Line    int

	// file has Line and slot. It is nil for the unit's own file.
	file *File
	slot slot
	// foreignDigest, if set, says that the digest in Written is another image's. Check lists it, and pin replaces it.
	foreignDigest string
	// cannotPin, if set, says why the image has no slot. It is judged, and pin lists it as skipped.
	cannotPin string
	// extra is empty for an image that is always judged.
	extra Extra
	// route is nil unless kustomize builds the image.
	route *route
}

// home is the file in which one of f's images is written.
func (f *File) home(img Image) *File { return cmp.Or(img.file, f) }

func (f *File) position(img Image) Position { return Position{f.home(img).Path, img.Line} }

func (f *File) skipOf(img Image, why string) Skip {
	return Skip{f.position(img), "the image " + image.Quote(img.Written) + " " + why}
}

// Position is a place in a file. Line is 0 for the file as a whole.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line,omitzero"`
}

// Where is file:line.
func (p Position) Where() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Skip is something that may hold an image, and was left alone.
type Skip struct {
	Position
	Why string `json:"why"`
}

// Error is a mistake in a file.
type Error struct {
	Position
	Cause string
}

func (e *Error) Error() string { return e.Where() + ": " + e.Cause }

func (f *File) errorf(line int, format string, args ...any) *Error {
	return &Error{Position{f.Path, line}, fmt.Sprintf(format, args...)}
}

// skip lists something as left alone. Skips drops what is listed twice.
func (f *File) skip(line int, why string) {
	if len(f.Skipped) < MaxImages {
		f.Skipped = append(f.Skipped, Skip{Position{f.Path, line}, why})
	}
}

func newFile(path string, data []byte, named bool) (*File, error) {
	f := &File{Path: path, name: strings.ToLower(filepath.Base(path)), isNamed: named, text: data, encoding: encodingOf(data)}
	if f.encoding == encoding.Nop {
		return f, nil
	}
	var err error
	if f.text, err = f.encoding.NewDecoder().Bytes(data); err != nil {
		return nil, f.errorf(0, "%v", err)
	}
	return f, nil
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
