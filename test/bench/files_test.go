//go:build e2e && linux

package bench

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/test/rig"
)

// BenchmarkLargeFile checks a folder with one file just under the size limit, and fails above 500 MiB.
func BenchmarkLargeFile(b *testing.B) {
	const pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - image: a:1\n"
	for _, c := range []struct{ name, start, repeated, end string }{
		{"data.json", `{"services": [`, `{"a":1},`, `1]}`},
		{"list.json", `{"apiVersion": "v1", "kind": "List", "containers": [`, `"",`, `1]}`},
		{"numbers.yaml", pod + "x: [", "1,", "1]"},
		{"lines.yaml", pod, "\n", ""},
		{"text.yaml", pod + "x: |\n", "  " + strings.Repeat("word ", 20) + "\n", ""},
		{"dense.yaml", "", "---\n" + pod + "x: [" + strings.Repeat("a: b,", 290_000) + "]\n", ""},
		{"pods.yaml", "", "---\n" + pod + "    args: [" + strings.Repeat("argument,", 70) + "]\n", ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := b.TempDir()
			file, err := os.Create(filepath.Join(dir, c.name))
			rig.Must(b, err)
			out := bufio.NewWriter(file) // so that this process stays small
			_, _ = out.WriteString(c.start)
			for range (formats.MaxFileSize - 200) / len(c.repeated) {
				_, _ = out.WriteString(c.repeated)
			}
			_, _ = out.WriteString(c.end)
			rig.Must(b, errors.Join(out.Flush(), file.Close()))
			resetOwnPeak(b)
			check := rig.Command(b.Context(), b, rig.Binary(), "check", "--offline", dir)
			b.Logf("%.150s", rig.Run(b, check).Stderr)
			peak := float64(check.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
			if b.ReportMetric(peak, "peak-MiB"); peak > 500 {
				b.Errorf("the peak is %.0f MiB", peak)
			}
		})
	}
}

// resetOwnPeak undoes what earlier benchmarks have added to this process's peak of
// resident memory, because Linux starts a child's peak from its parent's.
func resetOwnPeak(b *testing.B) {
	b.Helper()
	debug.FreeOSMemory()
	rig.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0o600))
}
