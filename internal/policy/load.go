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

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v3"
)

// MaxFileSize is what a ConfigMap can hold.
const MaxFileSize = 1 << 20

// ErrEmpty is returned, with the defaults, for a file that holds no document.
// That is a valid policy to start with, but as a change it is far more likely a
// file caught while it is being written.
var ErrEmpty = errors.New("the file is empty")

// Load reads a policy file; see Parse. Relative paths start at the file's folder.
func Load(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, fmt.Errorf("policy: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return File{}, fmt.Errorf("policy: %w", err)
	}
	file, err := ParseAt(path, data)
	if err != nil {
		return file, fmt.Errorf("policy %s: %w", path, err)
	}
	return file, nil
}

// ParseAt is Parse for the content of the file at path, from whose folder relative
// paths start. It reads the keys and the root that the policy names.
func ParseAt(path string, data []byte) (File, error) {
	file, err := Parse(data)
	for i, h := range file.Registries.Hosts {
		if h.CAFile != "" && !IsInlineCA(h.CAFile) && !filepath.IsAbs(h.CAFile) {
			file.Registries.Hosts[i].CAFile = filepath.Join(filepath.Dir(path), h.CAFile)
		}
	}
	if err != nil {
		return file, err
	}
	for _, named := range file.trustFiles() {
		if err := named.load(filepath.Dir(path)); err != nil {
			return file, err
		}
	}
	return file, nil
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
	return onlyDocument(asYAML(data))
}

// decodeFile reads the policy that stands at key.
func decodeFile(node *yaml.Node, key string) (File, error) {
	file := Defaults()
	if err := new(decoder).decode(node, reflect.ValueOf(&file).Elem(), key); err != nil {
		return File{}, err
	}
	return file, cmp.Or(file.checkNames(), file.checkSigners(), file.checkRewrittenImages())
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

func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && aliasError.MatchString(err.Error()):
			return nil, fmt.Errorf(`%w (a value that starts with * needs quotes: "*")`, err)
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; a policy is one document", document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}
