//go:build unix

package atomicfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"pinner.dev/pinner/internal/files/atomicfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnEditAfterStagingIsNotLost(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	staged, err := atomicfile.Stage(path, []byte("old"), []byte("pinned"))
	must(t, err)
	must(t, os.WriteFile(path, []byte("edited"), 0o600))
	err = staged.Commit()
	staged.Discard()
	content, _ := os.ReadFile(path)
	left, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, atomicfile.ErrChanged) || string(content) != "edited" || len(left) != 1 {
		t.Errorf("got %v, the content %q, and %d files", err, content, len(left))
	}
}

func TestTheOwnerAndTheGroupStay(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte("old"), 0o640))
	must(t, os.Chown(path, 1234, 5678))
	staged, err := atomicfile.Stage(path, []byte("old"), []byte("pinned"))
	must(t, err)
	must(t, staged.Commit())
	var stat syscall.Stat_t
	must(t, syscall.Stat(path, &stat))
	if stat.Uid != 1234 || stat.Gid != 5678 || stat.Mode&0o777 != 0o640 || stat.Size != int64(len("pinned")) {
		t.Errorf("got %+v", stat)
	}
}
