// Package textfile reads the small files that people edit by hand.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is above what a ConfigMap or a Secret can hold.
const MaxSize = 2 << 20

// Read returns a file as UTF-8, without a byte-order mark.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(AsUTF8(f), MaxSize+1))
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, MaxSize>>20)
	}
	return text, err
}

// ReadRegular returns a file's bytes. It opens no pipe or device, which could keep it waiting.
func ReadRegular(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is no regular file, or is larger than %d KiB", path, limit>>10)
	}
	return os.ReadFile(path)
}

// AsUTF8 drops a byte-order mark, and decodes UTF-16 if that has named it.
func AsUTF8(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// OnlyDocument returns a text's one YAML document, or nil if all are empty. what names the text in an error, as in "a policy".
func OnlyDocument(text []byte, what string) (*yaml.Node, error) {
	var only *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		err := decoder.Decode(document)
		switch {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case only != nil:
			return nil, fmt.Errorf("line %d: a second document begins; %s is one document", document.Content[0].Line, what)
		default:
			only = document
		}
	}
}
