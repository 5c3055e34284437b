package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// scratch holds the binary, and is the home of every tool.
var scratch string

// Main builds pinner, runs the tests, and returns the exit code.
func Main(m *testing.M) int {
	var err error
	if scratch, err = os.MkdirTemp("", "pinner-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	if err := build(Path("."), Binary(), "cmd/pinner/release.pgo"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// build compiles the pinner of a source tree with a release's flags, and so shares the
// compiled libraries with the tests of a release.
func build(source, binary, profile string) error {
	cmd := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-tags", "nomsgpack,grpcnotrace", "-pgo", profile, "-o", binary, "./cmd/pinner")
	cmd.Dir = source
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building pinner in %s: %w\n%s", source, err, out)
	}
	return nil
}

// Binary is the path of the pinner that Main has built.
func Binary() string { return filepath.Join(scratch, "pinner") }

// Path locates a file of the repository.
func Path(name string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", name)
}

// CLI runs the built pinner.
func CLI(tb testing.TB, args ...string) Output {
	tb.Helper()
	return Run(tb, Command(tb.Context(), tb, Binary(), args...))
}
