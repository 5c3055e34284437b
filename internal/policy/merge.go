package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-json/v2"
)

// Document is the content of one policy file.
type Document struct {
	Path string
	Data []byte
}

// IsEmpty reports whether the file holds no document.
func (d Document) IsEmpty() bool {
	root, err := parseDocument(d.Data)
	return root == nil && err == nil
}

// List replaces each folder with its YAML and JSON files, in the order of their names. It passes over hidden ones.
func List(paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		before := len(files)
		for _, entry := range entries {
			if name := entry.Name(); name[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
				files = append(files, filepath.Join(path, name))
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("the folder %s has no .yaml, .yml or .json file", path)
		}
	}
	return files, nil
}

// part is one file by itself, before the checks that may need another.
type part struct {
	File
	path string
	// keys are those that it gives a value.
	keys    map[string]bool
	err     error
	isFirst bool
}

// Merge is Parse for some files, whose relative paths start at their folders. Their lists add up, and any other value that two of them give must be the same.
// A file that another names, as its trustedRoot, is no policy. The error is ErrEmpty only if all are empty.
func Merge(documents ...Document) (File, error) {
	var parts []*part
	named := map[string]bool{}
	for i, d := range documents {
		p := &part{path: d.Path, isFirst: i == 0}
		p.File, p.keys, p.err = parsePart(d)
		parts = append(parts, p)
		for _, t := range p.trustFiles() {
			named[filepath.Clean(t.file)] = true
		}
	}
	whole, setBy, result := Defaults(), map[string]string{}, ErrEmpty
	for _, p := range parts {
		if errors.Is(p.err, ErrEmpty) || p.err != nil && named[filepath.Clean(p.path)] {
			continue
		}
		if p.err == nil {
			p.err = p.addTo(reflect.ValueOf(&whole).Elem(), reflect.ValueOf(&p.File).Elem(), "", setBy)
		}
		if result = nil; p.err != nil && len(parts) > 1 {
			return File{}, fmt.Errorf("%s: %w", p.path, p.err)
		} else if p.err != nil {
			return File{}, p.err
		}
	}
	return whole, cmp.Or(result, whole.checkWhole())
}

// addTo merges the value at one key. setBy names the first file that has given each key.
func (p *part) addTo(whole, own reflect.Value, key string, setBy map[string]string) error {
	switch {
	case key != "" && !p.keys[key]:
	case own.Kind() == reflect.Struct:
		for field, value := range own.Fields() {
			if err := p.addTo(whole.FieldByIndex(field.Index), value, key+"."+keyOf(field), setBy); err != nil {
				return err
			}
		}
	case own.Kind() == reflect.Map:
		if whole.IsNil() {
			whole.Set(reflect.MakeMap(own.Type()))
		}
		for name, value := range own.Seq2() {
			place := key + "." + name.String()
			if held := whole.MapIndex(name); held.IsValid() && canonical(held) != canonical(value) {
				return conflict(place, setBy)
			}
			whole.SetMapIndex(name, value)
			setBy[place] = cmp.Or(setBy[place], p.path)
		}
	// A later file adds to the default that the first has relied on, and lifts no ban on latest by the way.
	case setBy[key] == "" && (key != ".forbiddenTags" || p.isFirst || own.Len() == 0):
		whole.Set(own)
		setBy[key] = p.path
	case own.Kind() == reflect.Slice:
		setBy[key] = cmp.Or(setBy[key], p.path)
		if err := addItems(whole, own); err != nil {
			return fmt.Errorf("%s, together with that of %s: %w", key[1:], setBy[key], err)
		}
	case canonical(whole) != canonical(own):
		return conflict(key, setBy)
	}
	return nil
}

func conflict(key string, setBy map[string]string) error {
	return fmt.Errorf("%s has another value in %s; make them agree, or remove one", key[1:], setBy[key])
}

// addItems leaves out those that the list has already, and checks the sum as the decoder checks a list.
func addItems(list, more reflect.Value) (err error) {
	held := map[string]bool{}
	for _, item := range list.Seq2() {
		held[canonical(item)] = true
	}
	for _, item := range more.Seq2() {
		if !held[canonical(item)] {
			list.Set(reflect.Append(list, item))
		}
	}
	if c, ok := reflect.TypeAssert[listChecker](list); ok {
		_, err = c.checkItems()
	}
	if c, ok := reflect.TypeAssert[checker](list.Addr()); ok && err == nil {
		err = c.check()
	}
	return err
}

func canonical(value reflect.Value) string {
	text, _ := json.Marshal(value.Interface(), canonicalJSON) // every type in File marshals
	return string(text)
}
