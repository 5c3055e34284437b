package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/policy/textfile"
)

// MaxFileSize is what a ConfigMap can hold.
const MaxFileSize = 1 << 20

// ErrEmpty is returned, with the defaults, for a file that holds no document.
// That is a valid policy to start with, but as a change it is far more likely a
// file caught while it is being written.
var ErrEmpty = errors.New("the file is empty")

// Load reads and merges policy files, and the folders that hold some.
func Load(paths ...string) (File, error) {
	documents, err := Read(paths)
	if err != nil {
		return File{}, fmt.Errorf("policy: %w", err)
	}
	file, err := Merge(documents...)
	if err != nil {
		return file, fmt.Errorf("policy %s: %w", strings.Join(paths, ", "), err)
	}
	return file, nil
}

// Read returns the files that List names.
func Read(paths []string) ([]Document, error) {
	files, err := List(paths)
	documents := make([]Document, len(files))
	for i := 0; i < len(files) && err == nil; i++ {
		documents[i], err = read(files[i])
	}
	return documents, err
}

func read(path string) (Document, error) {
	f, err := os.Open(path)
	if err != nil {
		return Document{}, err
	}
	defer f.Close()
	return ReadDocument(path, f)
}

// ReadDocument decodes the text as the service does, so that MaxFileSize is a limit on its UTF-8.
func ReadDocument(path string, r io.Reader) (Document, error) {
	data, err := io.ReadAll(io.LimitReader(textfile.AsUTF8(r), MaxFileSize+1))
	return Document{path, data}, err
}

// parsePart reads one file with the keys and the root that it names. Relative paths start at its folder.
func parsePart(d Document) (File, map[string]bool, error) {
	root, err := parseDocument(d.Data)
	if err != nil || root == nil {
		return File{}, nil, cmp.Or(err, ErrEmpty)
	}
	file, keys, err := decodePart(root, "")
	if err != nil {
		return File{}, nil, err
	}
	for i, h := range file.Registries.Hosts {
		if h.CAFile != "" && !IsInlineCA(h.CAFile) && !filepath.IsAbs(h.CAFile) {
			file.Registries.Hosts[i].CAFile = filepath.Join(filepath.Dir(d.Path), h.CAFile)
		}
	}
	for _, named := range file.trustFiles() {
		err = cmp.Or(err, named.load(filepath.Dir(d.Path)))
	}
	return file, keys, err
}

// Parse reads YAML or JSON over the defaults, and refuses unknown keys.
func Parse(data []byte) (File, error) {
	root, err := parseDocument(data)
	switch {
	case err != nil:
		return File{}, err
	case root == nil:
		return Defaults(), ErrEmpty
	}
	return decodeFile(root, "")
}

// parseDocument returns nil for a file that holds no document.
func parseDocument(data []byte) (*yaml.Node, error) {
	if len(data) > MaxFileSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	document, err := textfile.OnlyDocument(asYAML(data), "a policy")
	switch {
	case err != nil && aliasError.MatchString(err.Error()):
		return nil, fmt.Errorf(`%w (a value that starts with * needs quotes: "*")`, err)
	case document == nil:
		return nil, err
	}
	return document.Content[0], nil
}

// decodeFile reads the policy that stands at key.
func decodeFile(node *yaml.Node, key string) (File, error) {
	file, _, err := decodePart(node, key)
	if err != nil {
		return File{}, err
	}
	return file, file.checkWhole()
}

func decodePart(node *yaml.Node, key string) (File, map[string]bool, error) {
	file, d := Defaults(), decoder{keys: map[string]bool{}}
	err := d.decode(node, reflect.ValueOf(&file).Elem(), key)
	return file, d.keys, err
}

// checkWhole has the checks that span keys, and so perhaps files.
func (f *File) checkWhole() error {
	return cmp.Or(f.checkNames(), f.checkSigners(), f.checkRewrittenImages())
}

var (
	jsonString = regexp.MustCompile(`"([^"\\]|\\.)*"`)
	// aliasError matches what the YAML library says of an unquoted leading "*".
	aliasError = regexp.MustCompile(`unknown anchor|expected alphabetic or numeric character`)
)

// asYAML respells the JSON that the YAML library refuses or misreads, such as
// "\/", surrogate pairs and a leading tab. Lines keep their numbers.
func asYAML(data []byte) []byte {
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	if !jsontext.Value(text).IsValid() {
		return data
	}
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(quoted []byte) []byte {
		value, _ := jsontext.AppendUnquote(nil, quoted) // the text is valid
		return strconv.AppendQuoteToASCII(nil, string(value))
	})
}
