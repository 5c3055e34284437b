package reload_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service/reload"
)

// watched is one file whose content is refused while refusal is set.
type watched struct {
	*testing.T
	files         *reload.Files
	path, inForce string
	refusal       error
}

func watchOld(t *testing.T) *watched {
	w := &watched{T: t, path: filepath.Join(t.TempDir(), "file")}
	w.write("old")
	w.open()
	return w
}

func (w *watched) open() {
	var err error
	if w.files, err = reload.Open(func(contents [][]byte) error {
		if w.refusal == nil {
			w.inForce = string(bytes.Join(contents, nil))
		}
		return w.refusal
	}, time.Second, w.path); err != nil {
		w.Fatal(err)
	}
}

func (w *watched) must(errs ...error) {
	w.Helper()
	if err := errors.Join(errs...); err != nil {
		w.Fatal(err)
	}
}

// write replaces the file.
func (w *watched) write(content string) {
	w.must(os.WriteFile(w.path+".new", []byte(content), 0o600), os.Rename(w.path+".new", w.path))
}

func (w *watched) writeInPlace(content string) {
	w.must(os.WriteFile(w.path, []byte(content), 0o600))
}

func (w *watched) keepsOld(polls int) {
	w.Helper()
	for range polls {
		w.poll(false, nil, "old")
	}
}

func (w *watched) poll(changed bool, err error, inForce string) {
	w.Helper()
	if gotChanged, gotErr := w.files.Poll(); gotChanged != changed || !errors.Is(gotErr, err) || w.inForce != inForce {
		w.Errorf("got %t, %v and %q; want %t, %v and %q", gotChanged, gotErr, w.inForce, changed, err, inForce)
	}
}

func TestReplacedContentMustHoldForTwoPolls(t *testing.T) {
	w := watchOld(t)
	w.poll(false, nil, "old")
	w.write("ne")
	w.poll(false, nil, "old")
	w.write("new")
	w.poll(false, nil, "old")
	w.poll(true, nil, "new")
	w.poll(false, nil, "new")
}

func TestRefusalIsReportedOnceAndTriedAgain(t *testing.T) {
	w := watchOld(t)
	w.refusal = errors.New("first")
	w.write("new")
	w.poll(false, nil, "old")
	w.poll(true, w.refusal, "old")
	w.poll(false, nil, "old")
	w.refusal = errors.New("second")
	w.poll(true, w.refusal, "old")
	w.refusal = nil
	w.poll(true, nil, "new")
	w.poll(false, nil, "new")
}

func TestDeletedFileComesBack(t *testing.T) {
	w := watchOld(t)
	if err := os.Remove(w.path); err != nil {
		t.Fatal(err)
	}
	w.poll(false, nil, "old")
	w.poll(true, fs.ErrNotExist, "old")
	w.poll(false, nil, "old")
	w.files.HideWriters()
	w.writeInPlace("ne") // a file that appears from nowhere may not be whole
	w.keepsOld(20)
	w.writeInPlace("old")
	w.keepsOld(20)
	w.poll(true, nil, "old")
}

func TestFileWrittenInPlaceMustBeStill(t *testing.T) {
	w := watchOld(t)
	w.files.HideWriters()
	for _, part := range []string{"", "ne", "new"} {
		w.writeInPlace(part)
		w.keepsOld(20)
	}
	w.poll(true, nil, "new")
}

func TestRenameEndsTheWait(t *testing.T) {
	w := watchOld(t)
	w.writeInPlace("ne")
	w.keepsOld(5)
	w.write("new")
	w.keepsOld(1)
	w.poll(true, nil, "new")
}

func TestPipeIsReadOnce(t *testing.T) {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	_, err = in.WriteString("piped")
	if err = cmp.Or(err, in.Close()); err != nil {
		t.Fatal(err)
	}
	w := &watched{T: t, path: fmt.Sprint("/dev/fd/", out.Fd())}
	w.open()
	w.poll(false, nil, "piped")
	w.poll(false, nil, "piped")
}
