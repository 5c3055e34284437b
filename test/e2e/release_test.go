//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"crypto/x509"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pinner.dev/pinner/test/rig"
)

func TestReleaseImage(t *testing.T) {
	t.Parallel()
	b := newBuildah(t)
	b.run(append(b.localBuilder("localhost/builder"), "--build-arg", "VERSION=v1.2.3", "--build-arg", "COMMIT=c0ffee",
		"--tag", "localhost/pinner", rig.Path("."))...)

	var image struct {
		OCIv1 struct {
			Config struct {
				User            string
				Entrypoint, Cmd []string
			}
		}
	}
	rig.Must(t, json.Unmarshal([]byte(b.run("inspect", "--type", "image", "localhost/pinner")), &image))
	config := image.OCIv1.Config
	equal(t, "user", config.User, "65532:65532")
	equal(t, "command", strings.Join(slices.Concat(config.Entrypoint, config.Cmd), " "), "/pinner")

	container := b.run("from", "--pull=never", "localhost/pinner")
	root := b.run("mount", container)
	builtForRelease(t, filepath.Join(root, "pinner"))
	roots := rig.ReadFile(t, filepath.Join(root, systemRoots))
	equal(t, "has CA roots", x509.NewCertPool().AppendCertsFromPEM([]byte(roots)), true)

	pinner := []string{"run", container, "--", "/pinner"}
	contains(t, b.run(append(pinner, "version")...), "pinner v1.2.3 (commit c0ffee,")
	showsTheDemo(t, b.run(append(pinner, "demo")...))

	// The image has no id command; the owner of a file that the demo writes shows its uid.
	demo := b.command(append(pinner, "demo", "--keep")...)
	stderr, err := demo.StderrPipe()
	rig.Must(t, err)
	rig.Must(t, demo.Start())
	defer func() {
		_ = demo.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = demo.Wait()                          // the run above checks the exit code
	}()
	var said string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said += lines.Text() + "\n" {
		if policy := regexp.MustCompile(`The policy is (/tmp/\S+);`).FindStringSubmatch(lines.Text()); policy != nil {
			owner := b.onFiles("stat", "--format=%u:%g", filepath.Join(root, policy[1]))
			t.Log("the demo runs as", owner)
			equal(t, "owner of the demo's policy", owner, "65532:65532")
			return
		}
	}
	t.Fatal("the demo named no policy: ", said)
}

func TestReleaseArchive(t *testing.T) {
	t.Parallel()
	origin, commit := publishCheckout(t)
	platform := runtime.GOOS + "/" + runtime.GOARCH
	name := "pinner_v1.2.3_" + strings.ReplaceAll(platform, "/", "_")
	const sums = "pinner_v1.2.3_checksums.txt"

	first := cloneOf(t, origin)
	offline(t, first, "make", "dist", "PLATFORMS="+platform).OK(t)
	equal(t, "changes to the checkout", offline(t, first, "git", "status", "--porcelain").OK(t), "")
	dist := filepath.Join(first, "dist")
	equal(t, "checksums", offline(t, dist, "sha256sum", "--check", "--strict", sums).OK(t), name+".tar.gz: OK\n")

	second, again := cloneOf(t, origin), t.TempDir()
	rig.WriteFile(t, second, "deploy/untracked.yaml", "password: hunter2")
	offline(t, second, "sh", "-c", `chmod -R go= . && umask 077 && TZ=JST-9 make dist "$@"`, "sh", "PLATFORMS="+platform, "DIST="+again).OK(t)
	equal(t, "checksums from another clone", rig.ReadFile(t, filepath.Join(again, sums)), rig.ReadFile(t, filepath.Join(dist, sums)))

	offline(t, second, "make", "dist", "PLATFORMS=linux").Refused(t, "'linux' is not a platform")
	offline(t, second, "make", "dist", "PLATFORMS=").Refused(t, "PLATFORMS is empty")
	offline(t, second, "make", "dist", "VERSION=release/1").Refused(t, "cannot be part of a file name")

	unpacked := t.TempDir()
	offline(t, unpacked, "tar", "-xzf", filepath.Join(dist, name+".tar.gz")).OK(t)
	for _, file := range []string{"README.md", "CHANGELOG.md", "docs/building.md", "deploy/policy.schema.json"} {
		equal(t, file, rig.ReadFile(t, filepath.Join(unpacked, name, file)), rig.ReadFile(t, filepath.Join(first, file)))
	}
	rig.Must(t, os.RemoveAll(first))
	binary := filepath.Join(unpacked, name, "pinner")
	builtForRelease(t, binary)
	contains(t, offline(t, t.TempDir(), binary, "version").OK(t), "pinner v1.2.3 (commit "+commit+",")
	showsTheDemo(t, offline(t, t.TempDir(), binary, "demo").OK(t))
}

func TestReleaseGoInstall(t *testing.T) {
	t.Parallel()
	origin, commit := publishCheckout(t)
	clone, bin := cloneOf(t, origin), t.TempDir()
	offline(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/pinner").OK(t)
	rig.Must(t, os.RemoveAll(clone))
	binary := filepath.Join(bin, "pinner")
	contains(t, offline(t, t.TempDir(), binary, "version").OK(t), "pinner v1.2.3 (commit "+commit+",")
	showsTheDemo(t, offline(t, t.TempDir(), binary, "demo").OK(t))
}

func showsTheDemo(t *testing.T, output string) {
	t.Helper()
	contains(t, output, "shop:1.4.2@sha256:", "ForbiddenTag", "the rule wait holds", "DeniedDigest", "DigestGone")
}

// builtForRelease holds the Dockerfile and the Makefile to the same flags.
func builtForRelease(t *testing.T, binary string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	rig.Must(t, err)
	contains(t, info.String(), "\tCGO_ENABLED=0\n", "\t-trimpath=true\n", "\t-tags=nomsgpack,grpcnotrace\n", "\t-pgo=release.pgo\n")
	file, err := elf.Open(binary)
	rig.Must(t, err)
	defer func() { rig.Must(t, file.Close()) }()
	equal(t, "needs a dynamic loader", file.Section(".interp") != nil, false)
	equal(t, "has symbols", file.Section(".symtab") != nil, false)
}

// localGo returns a setting of the toolchain that runs the tests.
func localGo(t *testing.T, name string) string {
	t.Helper()
	return strings.TrimSpace(rig.Run(t, exec.CommandContext(t.Context(), "go", "env", name)).OK(t))
}

// offline runs a tool in dir, with the local Go toolchain and its caches, and no module proxy.
func offline(t *testing.T, dir, tool string, args ...string) rig.Output {
	t.Helper()
	cmd := rig.Command(t.Context(), t, tool, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "PATH="+filepath.Join(localGo(t, "GOROOT"), "bin")+":"+os.Getenv("PATH"),
		"GOCACHE="+localGo(t, "GOCACHE"), "GOMODCACHE="+localGo(t, "GOMODCACHE"), "GOPROXY=off", "GOTOOLCHAIN=local")
	return rig.Run(t, cmd)
}

// publishCheckout commits the working tree to a new repository as v1.2.3, so
// that its clones have the changes that are not committed yet.
func publishCheckout(t *testing.T) (url, commit string) {
	t.Helper()
	origin := t.TempDir()
	offline(t, origin, "git", "init", "--bare").OK(t)
	git := func(args ...string) string {
		t.Helper()
		options := []string{"--git-dir", origin, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
		return strings.TrimSpace(offline(t, rig.Path("."), "git", append(options, args...)...).OK(t))
	}
	git("add", "--all")
	git("commit", "--message", "Release")
	git("tag", "v1.2.3")
	return "file://" + origin, git("rev-parse", "HEAD")
}

func cloneOf(t *testing.T, url string) string {
	t.Helper()
	dir := t.TempDir()
	offline(t, dir, "git", "clone", url, ".").OK(t)
	return dir
}

const systemRoots = "/etc/ssl/certs/ca-certificates.crt"

// buildah keeps its images, containers and caches in a folder of the test's.
type buildah struct {
	t   *testing.T
	dir string
}

func newBuildah(t *testing.T) buildah {
	t.Helper()
	// Not t.TempDir: buildah limits the length of --runroot.
	dir, err := os.MkdirTemp("", "buildah")
	rig.Must(t, err)
	b := buildah{t, dir}
	t.Cleanup(func() { b.onFiles("rm", "-rf", dir) })
	return b
}

func (b buildah) flags(args ...string) []string {
	return append([]string{"--storage-driver", "vfs", "--root", b.dir + "/root", "--runroot", b.dir + "/run"}, args...)
}

func (b buildah) command(args ...string) *exec.Cmd {
	b.t.Helper()
	cmd := rig.Command(b.t.Context(), b.t, "buildah", b.flags(args...)...)
	cmd.Env = append(cmd.Env, "BUILDAH_ISOLATION=chroot", "TMPDIR="+b.dir)
	return cmd
}

func (b buildah) run(args ...string) string {
	b.t.Helper()
	return strings.TrimSpace(rig.Run(b.t, b.command(args...)).OK(b.t))
}

// onFiles runs a tool with the containers' view of who owns a file: without
// root, that takes buildah's user namespace. It also works during cleanup.
func (b buildah) onFiles(tool string, args ...string) string {
	b.t.Helper()
	if os.Geteuid() != 0 {
		tool, args = "buildah", append(b.flags("unshare", tool), args...)
	}
	return strings.TrimSpace(rig.Run(b.t, rig.Command(context.WithoutCancel(b.t.Context()), b.t, tool, args...)).OK(b.t))
}

// localBuilder makes a stand-in for the golang image from this machine's files,
// and returns the start of a build command that uses it. The toolchain and its
// caches are mounted, since vfs would copy them for every layer.
func (b buildah) localBuilder(name string) []string {
	t := b.t
	t.Helper()
	files := []string{systemRoots, "/bin/sh", "/bin/mkdir"}
	libraries := offline(t, "/", "ldd", files[1:]...).OK(t)
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(libraries, -1) {
		files = append(files, match[1])
	}
	base := t.TempDir()
	offline(t, "/", "cp", slices.Concat([]string{"--dereference", "--parents"}, slices.Compact(slices.Sorted(slices.Values(files))), []string{base})...).OK(t)
	rig.Must(t, os.Mkdir(filepath.Join(base, "tmp"), 0o755))
	recipe := rig.WriteFile(t, t.TempDir(), "Dockerfile", `FROM scratch
COPY . /
ENV PATH=/host/GOROOT/bin:/bin GOCACHE=/host/GOCACHE GOMODCACHE=/host/GOMODCACHE GOPROXY=off GOTOOLCHAIN=local
`)
	build := []string{"build", "--pull=never"}
	b.run(append(build, "--file", recipe, "--tag", name, base)...)
	for setting, mode := range map[string]string{"GOROOT": "ro", "GOMODCACHE": "ro", "GOCACHE": "rw"} {
		build = append(build, "--volume", fmt.Sprintf("%s:/host/%s:%s", localGo(t, setting), setting, mode))
	}
	return append(build, "--build-arg", "BUILDER_IMAGE="+name)
}
