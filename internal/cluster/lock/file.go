package lock

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy/textfile"
)

// File is a lock as people keep it. Its name, labels, annotations and comments survive a change of its entries.
type File struct {
	Entries Entries

	document *yaml.Node
	list     *yaml.Node
	items    map[image.Ref]*yaml.Node
	isCRLF   bool
}

const emptyFile = `apiVersion: pinner.dev/v1alpha1
kind: ImageLock
metadata:
  name: images
spec:
  images: []
`

var commentLine = regexp.MustCompile(`(?m)^ *#.*`)

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|={7}|>{7}|\|{7})(\s|$)`)

func errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

// ParseFile reads UTF-8 YAML or JSON. A text with no document is a lock with no entries.
func ParseFile(text []byte) (*File, error) {
	if at := conflictMarker.FindIndex(text); at != nil {
		return nil, fmt.Errorf("line %d: a merge conflict is not resolved; keep one side's entries", bytes.Count(text[:at[0]], []byte("\n"))+1)
	}
	f := &File{Entries: Entries{}, items: map[image.Ref]*yaml.Node{}, isCRLF: bytes.Contains(text, []byte("\r\n"))}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	var err error
	if f.document, err = textfile.OnlyDocument(text, "a lock file"); f.document == nil && err == nil {
		comments := bytes.Join(commentLine.FindAll(text, -1), []byte("\n"))
		f.document, err = textfile.OnlyDocument(append(comments, "\n"+emptyFile...), "a lock file")
	}
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	top, err := fields(f.document.Content[0], "apiVersion", "kind", "metadata", "spec", "status") // kubectl get prints a status
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(textOf(top["kind"]), Kind) || !strings.EqualFold(textOf(top["apiVersion"]), Resource.APIVersion) || top["spec"] == nil {
		return nil, errorAt(f.document.Content[0], "a lock has apiVersion: %s, kind: %s and a spec", Resource.APIVersion, Kind)
	}
	spec, err := fields(top["spec"], "images")
	if err != nil {
		return nil, err
	}
	if f.list = spec["images"]; f.list == nil || f.list.Kind != yaml.SequenceNode && f.list.ShortTag() != "!!null" {
		return nil, errorAt(top["spec"], "spec.images must be a list")
	}
	f.document.Content[0].Style, top["spec"].Style = 0, 0 // so that JSON too is written with an entry to a line
	if len(f.list.Content) > MaxEntries {
		return nil, errorAt(f.list, "a lock may have %d entries; split it", MaxEntries)
	}
	for _, item := range f.list.Content {
		if err := f.readEntry(item); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// fields returns the values of a mapping that may have only the given keys. It corrects their letter case.
func fields(n *yaml.Node, keys ...string) (map[string]*yaml.Node, error) {
	if n.Kind != yaml.MappingNode {
		return nil, errorAt(n, "expected a mapping with the keys %s", strings.Join(keys, ", "))
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, textOf(pair[0])) })
		switch {
		case i < 0:
			return nil, errorAt(pair[0], "unknown key %s; the keys here are %s", image.Quote(pair[0].Value), strings.Join(keys, ", "))
		case values[keys[i]] != nil:
			return nil, errorAt(pair[0], "the key %s is given twice", keys[i])
		}
		pair[0].Value, values[keys[i]] = keys[i], pair[1]
	}
	return values, nil
}

func textOf(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	return strings.TrimSpace(cmp.Or(n.Alias, n).Value)
}

func (f *File) readEntry(item *yaml.Node) error {
	values, err := fields(item, "image", "digest")
	if err != nil {
		return err
	}
	if values["image"] == nil || values["digest"] == nil {
		return errorAt(item, "an entry has an image and a digest")
	}
	tag, err := parseTag(textOf(values["image"]))
	if err != nil {
		return errorAt(values["image"], "%v", err)
	}
	if first := f.items[tag]; first != nil {
		return errorAt(item, "%s is listed at line %d too; keep one", tag, first.Line)
	}
	if f.Entries[tag], err = image.ParseDigest(textOf(values["digest"])); err != nil {
		return errorAt(values["digest"], "%v", err)
	}
	f.items[tag] = item
	return nil
}

// Sorted returns the tags in the order in which a file has them.
func (e Entries) Sorted() []image.Ref {
	return slices.SortedFunc(maps.Keys(e), func(a, b image.Ref) int { return strings.Compare(a.String(), b.String()) })
}

// Text is the file with its present Entries, sorted, and one to a line, so that changes merge.
func (f *File) Text() ([]byte, error) {
	if len(f.Entries) > MaxEntries {
		return nil, fmt.Errorf("a lock may have %d entries, and this one would have %d; make several", MaxEntries, len(f.Entries))
	}
	f.list.Kind, f.list.Tag, f.list.Style, f.list.Value, f.list.Content = yaml.SequenceNode, "", 0, "", nil
	for _, tag := range f.Entries.Sorted() {
		item := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{
			{Kind: yaml.ScalarNode, Value: "image"}, {Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: tag.String()},
			{Kind: yaml.ScalarNode, Value: "digest"}, {Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: f.Entries[tag].String()},
		}}
		if old := f.items[tag]; old != nil {
			keepComments(item, old)
		}
		f.list.Content = append(f.list.Content, item)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(f.document), encoder.Close()); err != nil {
		return nil, err
	}
	if f.isCRLF {
		return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte("\r\n")), nil
	}
	return out.Bytes(), nil
}

// keepComments moves those from anywhere in an old entry above and behind its new line.
func keepComments(item, old *yaml.Node) {
	for _, n := range append([]*yaml.Node{old}, old.Content...) {
		item.HeadComment = strings.TrimSpace(item.HeadComment + "\n" + n.HeadComment + "\n" + n.FootComment)
		item.LineComment = strings.TrimSpace(item.LineComment + " " + n.LineComment)
	}
}
