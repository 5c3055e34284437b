//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// onTerminal runs pinner with a pseudo-terminal as its standard error.
func onTerminal(t *testing.T, args ...string) rig.Output {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)
	defer screen.Close()
	rig.Must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	rig.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)

	var stdout strings.Builder
	cmd := rig.Command(t.Context(), t, rig.Binary(), args...)
	cmd.Stdout, cmd.Stderr = &stdout, terminal
	rig.Must(t, cmd.Start())
	rig.Must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // ends with EIO, once pinner has gone
	_ = cmd.Wait()                 // the exit code is returned
	return rig.Output{Stdout: stdout.String(), Stderr: string(shown), Code: cmd.ProcessState.ExitCode()}
}

// leftOnLine is what a terminal shows after some text with carriage returns.
func leftOnLine(written string) string {
	var line string
	for part := range strings.SplitSeq(written, "\r") {
		line = part + line[min(len(part), len(line)):]
	}
	return strings.TrimSpace(line)
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	cluster, registry := kubetest.New(t), registrytest.New(t)
	image := registry.Pinned("app:1")
	for i := range 120 {
		pod := rig.Pod(image)
		pod.Name, pod.Status.ContainerStatuses = fmt.Sprint("web-", i), []corev1.ContainerStatus{{Name: "c0", ImageID: image}}
		cluster.Put(kube.Pods, pod)
	}
	flags := []string{"--server", cluster.URL, "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(registry.Host, registry.CAFile))}
	for command, lastStep := range map[string]string{
		"scan":           "120 of 120 workloads checked",
		"images":         "100 pods listed",
		"images -o lock": "120 of 120 workloads checked",
		"images --digest " + registry.Push("other:1").String(): "1 of 1",
	} {
		args := append(strings.Fields(command), flags...)
		out := onTerminal(t, args...)
		contains(t, out.Stderr, "100 pods listed", lastStep)
		equal(t, command+": left on the terminal", leftOnLine(out.Stderr), "")
		equal(t, command+": into a pipe", rig.CLI(t, args...), rig.Output{Stdout: out.Stdout, Code: out.Code})
	}
}
