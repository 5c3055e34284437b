package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const (
	// releasedCommit is the release whose answers and speed later commits keep.
	releasedCommit = "32144a8aa211a2915bbc457458bae1cf60efb91f"
	// oldestCommit is the oldest release. A cluster may still hold its CRD, pins and chart values.
	oldestCommit = "e8d2c46468b3f60744f33696ad8df4d78c68350c"
)

var (
	buildReleased = sync.OnceValues(func() (string, error) { return buildCommit(releasedCommit) })
	buildOldest   = sync.OnceValues(func() (string, error) { return buildCommit(oldestCommit) })
)

// ReleasedBinary is the path of the released pinner, which is built from
// this repository's history on first use.
func ReleasedBinary(tb testing.TB) string {
	tb.Helper()
	binary, err := buildReleased()
	Must(tb, err)
	return binary
}

// OldestBinary is ReleasedBinary for the oldest release.
func OldestBinary(tb testing.TB) string {
	tb.Helper()
	binary, err := buildOldest()
	Must(tb, err)
	return binary
}

// ReleasedFile returns the text of one of the release's files.
func ReleasedFile(tb testing.TB, name string) string {
	tb.Helper()
	return Run(tb, exec.CommandContext(tb.Context(), "git", "-C", Path("."), "show", releasedCommit+":"+name)).OK(tb)
}

// ReleasedChart unpacks the released chart, and returns its folder.
func ReleasedChart(tb testing.TB) string {
	tb.Helper()
	return chartOf(tb, releasedCommit)
}

// OldestChart is ReleasedChart for the oldest release.
func OldestChart(tb testing.TB) string {
	tb.Helper()
	return chartOf(tb, oldestCommit)
}

func chartOf(tb testing.TB, commit string) string {
	tb.Helper()
	dir := tb.TempDir()
	archive := filepath.Join(dir, "chart.tar")
	Run(tb, exec.CommandContext(tb.Context(), "git", "-C", Path("."), "archive", "--output", archive, commit, "deploy/helm/pinner")).OK(tb)
	Run(tb, exec.CommandContext(tb.Context(), "tar", "-xf", archive, "-C", dir)).OK(tb)
	return filepath.Join(dir, "deploy/helm/pinner")
}

func buildCommit(commit string) (string, error) {
	source := filepath.Join(scratch, commit)
	archive := source + ".tar"
	export := exec.CommandContext(context.Background(), "git", "-C", Path("."), "archive", "--output", archive, commit)
	if out, err := export.CombinedOutput(); err != nil {
		return "", fmt.Errorf("this test needs the released commit %.7s; in a shallow clone, run git fetch --unshallow: %w\n%s", commit, err, out)
	}
	if err := os.Mkdir(source, 0o750); err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(context.Background(), "tar", "-xf", archive, "-C", source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpacking the released commit: %w\n%s", err, out)
	}
	binary := filepath.Join(source, "pinner")
	return binary, build(source, binary, "off")
}
