package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// ErrNoHelm says what to install.
var ErrNoHelm = errors.New("Helm is not on PATH; install Helm 3 or 4") //nolint:staticcheck // Helm is a name

// helmTimeout bounds one run of Helm, as a template can loop for ever.
const helmTimeout = 2 * time.Minute

// slots lets one Helm run on each core.
var slots = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))

// Release is a chart with what helm template is given.
type Release struct {
	Chart           *Chart
	Name, Namespace string
	// Values has the text of each file, the last of which wins.
	Values [][]byte
	Flags  []Flag
}

// Flag is an argument for helm template.
type Flag string

// Set takes an item such as image.tag=2.
func Set(item string) Flag { return Flag("--set=" + item) }

// SetString is Set for a value that must stay a string.
func SetString(item string) Flag { return Flag("--set-string=" + item) }

// Template runs helm template on a copy of the chart.
func (r Release) Template(ctx context.Context, edits Edits) ([]byte, error) {
	var output []byte
	err := inScratch(ctx, func(dir string) (err error) {
		args := []string{"template", "--namespace=" + cmp.Or(r.Namespace, "default")}
		for i, text := range r.Values {
			name := fmt.Sprintf("values%d.yaml", i)
			args, err = append(args, "--values="+name), cmp.Or(err, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		}
		for _, flag := range r.Flags {
			args = append(args, string(flag))
		}
		if err = cmp.Or(err, r.Chart.writeTo(filepath.Join(dir, "chart"), edits)); err == nil {
			output, err = runHelm(ctx, dir, append(args, "--", cmp.Or(r.Name, "release-name"), "./chart")...)
		}
		return err
	})
	return output, r.Chart.refusalIn(err)
}

// Pull downloads a chart from a Helm repository.
func Pull(ctx context.Context, d Dependency) (*Chart, error) {
	var chart *Chart
	err := inScratch(ctx, func(dir string) error {
		if _, err := runHelm(ctx, dir, "pull", "--repo="+d.Repository, "--version="+d.Version, "--", d.Name); err != nil {
			return err
		}
		archives, err := filepath.Glob(filepath.Join(dir, "*.tgz"))
		if err != nil || len(archives) != 1 {
			return cmp.Or(err, errors.New("helm pull has left no archive"))
		}
		chart, err = Open(archives[0])
		return err
	})
	return chart, err
}

func inScratch(ctx context.Context, do func(dir string) error) error {
	if _, err := exec.LookPath("helm"); err != nil {
		return ErrNoHelm
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	dir, err := os.MkdirTemp("", "pinner-helm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return do(dir)
}

// runHelm hides the user's cluster, plugins and repositories from Helm.
func runHelm(ctx context.Context, dir string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, helmTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "helm", args...) //nolint:gosec // each of the user's texts follows an = or the --
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HELM_") })
	for _, name := range []string{"KUBECONFIG", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		cmd.Env = append(cmd.Env, name+"="+filepath.Join(dir, name))
	}
	var stdout, stderr boundedBuffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, message, ok := strings.Cut("\n"+string(stderr), "\nError: "); ok {
			message, _, _ = strings.Cut(message, "Use --debug")
			if strings.Contains(message, "specifications of the schema") { // it quotes the values, which may be passwords
				message = quotedValue.ReplaceAllString(message, "$1 it has the wrong form")
			}
			return nil, errors.New(strings.Join(strings.Fields(message), " "))
		}
		return nil, fmt.Errorf("helm: %w", cmp.Or(ctx.Err(), err))
	}
	return stdout, nil
}

var quotedValue = regexp.MustCompile(`(?m)(^\s*- at '[^']*':) '.*'(?: does not match.*| is not valid.*)`)

type boundedBuffer []byte

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if len(*b)+len(more) > maxSize {
		return 0, errTooLarge
	}
	*b = append(*b, more...)
	return len(more), nil
}

var (
	templateMistake = regexp.MustCompile(`^parse error at \((.+?):(\d+)\): (.*)`)
	metadataMistake = regexp.MustCompile(`^(?:validation: |cannot load Chart\.yaml)`)
	requiredValue   = regexp.MustCompile(`required\s+(?:"(?:[^"\\]|\\.)*"|\S+)\s+\(?\$?\.Values\.([\w.]+)|\.Values\.([\w.]+)\s*\|\s*required\b`)
)

// refusalIn turns an error that no values would mend into a Refusal.
func (c *Chart) refusalIn(err error) error {
	if err == nil || c.Dir == "" {
		return err
	}
	if found := templateMistake.FindStringSubmatch(err.Error()); found != nil {
		line, _ := strconv.Atoi(found[2])
		if path, _ := c.Source(found[1]); path != "" {
			return &Refusal{path, line, "Helm refuses this template: " + found[3]}
		}
	}
	if metadataMistake.MatchString(err.Error()) {
		return &Refusal{Path: filepath.Join(c.Dir, "Chart.yaml"), Cause: "Helm refuses this chart: " + err.Error()}
	}
	return err
}

// Source finds a template by the name that Helm prints. The path is empty for one in a packed chart.
func (c *Chart) Source(name string) (path string, text []byte) {
	_, name, _ = strings.Cut(name, "/")
	if below, ok := strings.CutPrefix(name, "charts/"); ok {
		key, _, _ := strings.Cut(below, "/")
		if sub := c.ByKey()[key]; sub != nil {
			return sub.Source(below)
		}
	}
	if c.Dir == "" || c.files[name] == nil {
		return "", nil
	}
	return filepath.Join(c.Dir, name), c.files[name]
}

// Required lists the paths of the values that the chart's own templates pass to required.
func (c *Chart) Required() []string {
	var paths []string
	for name, text := range c.files {
		if strings.HasPrefix(name, "templates/") && bytes.Contains(text, []byte("required")) {
			for _, found := range requiredValue.FindAllSubmatch(text, -1) {
				paths = append(paths, string(found[1])+string(found[2]))
			}
		}
	}
	return paths
}

var (
	firstCondition = regexp.MustCompile(`\{\{-?\s*if [^}]*`)
	switchUse      = regexp.MustCompile(`\.Values((?:\.\w+)*\.(?:enabled?|create|install|deploy))\b`)
	neededAPI      = regexp.MustCompile(`APIVersions\.Has "([\w./-]+)"`)
)

// Conditions finds what keeps the chart's own templates from rendering, where they may use a tag:
// the paths of values, and the other switches.
func (c *Chart) Conditions() (paths []string, switches []Flag) {
	for name, text := range c.files {
		switch {
		case !strings.HasPrefix(name, "templates/"), !strings.HasSuffix(name, "ml"):
			continue
		case bytes.Contains(text, []byte(".tag")):
		case bytes.Contains(text, []byte("image:")):
			text = firstCondition.Find(text)
		default:
			continue
		}
		for _, found := range switchUse.FindAllSubmatch(text, -1) {
			paths = append(paths, string(found[1]))
		}
		for _, found := range neededAPI.FindAllSubmatch(text, -1) {
			switches = append(switches, Flag("--api-versions="+string(found[1])))
		}
		if bytes.Contains(text, []byte(".Release.Is")) {
			switches = append(switches, "--is-upgrade")
		}
	}
	slices.Sort(switches)
	return paths, slices.Compact(switches)
}

// TestValues are the files with which the chart's authors have chart-testing install it.
func (c *Chart) TestValues() [][]byte {
	var texts [][]byte
	for _, name := range c.Names() {
		if strings.HasPrefix(name, "ci/") && strings.HasSuffix(name, ".yaml") {
			texts = append(texts, c.files[name])
		}
	}
	return texts
}
