package textfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/policy/textfile"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := textfile.Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	largest := strings.Repeat("a", textfile.MaxSize)
	for _, c := range []struct{ name, content, want, err string }{
		{name: "empty"},
		{name: "shorter than a mark", content: "a", want: "a"},
		{name: "UTF-8", content: "é\r\n", want: "é\r\n"},
		{name: "UTF-8 with a mark", content: "\ufeffé", want: "é"},
		{name: "UTF-16LE", content: "\xff\xfea\x00\xe9\x00", want: "aé"},
		{name: "UTF-16BE", content: "\xfe\xff\x00a\x00\xe9", want: "aé"},
		{name: "largest", content: largest, want: largest},
		{name: "too large", content: largest + "a", err: path + " is larger than 2 MiB"},
	} {
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := textfile.Read(path)
		if string(got) != c.want || (err != nil || c.err != "") && fmt.Sprint(err) != c.err {
			t.Errorf("%s: got %.20q, %v; want %.20q, %s", c.name, got, err, c.want, c.err)
		}
	}
}
