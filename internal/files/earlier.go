package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
)

// Earlier is the images that had a digest in an earlier commit.
type Earlier struct {
	// tags has those that stood beside each name and digest.
	tags map[string][]string
	// inFile has each file's path with each of its images.
	inFile map[[2]string]bool
}

// ReadEarlier reads some paths as a commit of their Git repository has them.
func ReadEarlier(ctx context.Context, p formats.Parser, commit string, paths []string) (*Earlier, error) {
	scratch, err := os.MkdirTemp("", "pinner-since-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	near := paths[0]
	if info, err := os.Stat(near); err != nil || !info.IsDir() {
		near = filepath.Dir(near)
	}
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "git", args...) //nolint:gosec // the commit follows --end-of-options
		cmd.Dir, cmd.Env = near, append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"), "GIT_LFS_SKIP_SMUDGE=1")
		text, err := cmd.Output()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			err = errors.New("git: " + strings.TrimSpace(string(failed.Stderr)))
		}
		return strings.TrimSpace(string(text)), err
	}
	copied := filepath.Join(scratch, "files")
	if near, err = git("rev-parse", "--show-toplevel"); err != nil {
		return nil, err
	}
	if _, err = git("read-tree", "--no-sparse-checkout", "--end-of-options", commit); err != nil {
		return nil, fmt.Errorf("%w; in a shallow clone, fetch that commit first", err)
	}
	if _, err = git("checkout-index", "--all", "--prefix="+copied+string(filepath.Separator)); err != nil {
		return nil, err
	}
	var oldPaths []string
	for _, path := range paths {
		below, err := filepath.Rel(near, formats.RealPath(path))
		if err != nil || !filepath.IsLocal(below) {
			return nil, fmt.Errorf("%s is not in the repository %s", path, near)
		}
		oldPaths = append(oldPaths, filepath.Join(copied, below))
	}
	p.Exclude = nil                         // they could match the scratch folder
	old, _ := p.Collect(ctx, oldPaths, nil) // what was broken or absent then had no digest
	e := &Earlier{tags: map[string][]string{}, inFile: map[[2]string]bool{}}
	for _, f := range old {
		for _, img := range f.Images() {
			if ref, problem := image.Parse(img.Written); problem == nil && ref.IsPinned() {
				e.tags[byDigest(ref)] = append(e.tags[byDigest(ref)], ref.Tag())
				e.inFile[[2]string{near + strings.TrimPrefix(f.PositionOf(*img).File, copied), img.Written}] = true
			}
		}
	}
	return e, nil
}

func byDigest(ref image.Ref) string { return ref.Name() + "@" + ref.Digest().String() }

// hasNewTag reports whether an image's digest stood beside another tag, and not beside this one in this file.
func (e *Earlier) hasNewTag(path, written string) bool {
	ref, problem := image.Parse(written)
	if problem != nil || e.inFile[[2]string{formats.RealPath(path), written}] {
		return false
	}
	return slices.ContainsFunc(e.tags[byDigest(ref)], func(tag string) bool { return tag != ref.Tag() })
}
