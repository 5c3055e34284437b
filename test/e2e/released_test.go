//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// masks hide what may differ between the two builds.
var masks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`), "TIME"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UID"},
	{regexp.MustCompile(`"name": "pinner",\s*"version": "[^"]*"`), `"name": "pinner"`},
	// SARIF describes one more rule.
	{regexp.MustCompile(`\{\s*"id": "StaleDigest",[^}]*\}\s*\},\s*`), ""},
	// The findings themselves are compared.
	{regexp.MustCompile(`(checked \d+ images?): [1-9]\d* findings?`), "$1: some findings"},
}

// refusalReason is that of a whole record. The release may take it from a finding that is only warned of.
var refusalReason = regexp.MustCompile(`"reason":"\w+",("action":"Deny","allowed":false)`)

func masked(text string) string {
	for _, mask := range masks {
		text = mask.pattern.ReplaceAllString(text, mask.with)
	}
	return text
}

// comparison gives the same input to the released build and to the present one.
type comparison struct {
	*corpus
	binaries [2]string
	// outputs are all that the released build has said.
	outputs                    strings.Builder
	requests, releasedRequests int
}

func newComparison(t *testing.T, seed uint64) *comparison {
	t.Helper()
	return &comparison{
		corpus:   newCorpus(seed, registrytest.New(t), registrytest.New(t)),
		binaries: [2]string{rig.ReleasedBinary(t), rig.Binary()},
	}
}

// same checks that both builds give the same texts, but for additions, and that the present one adds no registry request.
func (c *comparison) same(t *testing.T, input string, run func(build int) []string) {
	t.Helper()
	var outputs [2][]string
	var counts [2][2]registrytest.Counts
	for build := range outputs {
		for _, text := range run(build) {
			outputs[build] = append(outputs[build], masked(text))
		}
		counts[build] = [2]registrytest.Counts{c.main.Counts(), c.other.Counts()}
	}
	for i, released := range outputs[0] {
		if diff := diffBeyondAdditions(released, outputs[1][i]); diff != "" {
			t.Fatalf("%s\n(-released +present)\n%s", input, diff)
		}
		c.outputs.WriteString(released)
	}
	for registry, released := range counts[0] {
		present := counts[1][registry]
		if present.Pings > released.Pings || present.Tokens > released.Tokens || present.Heads > released.Heads || present.Gets > released.Gets {
			t.Fatalf("%s\nthe released build asked %+v, and the present one %+v", input, released, present)
		}
		c.releasedRequests += released.Total()
		c.requests += present.Total()
	}
}

// reached checks that the corpus has led to each of the given answers.
func (c *comparison) reached(t *testing.T, answers ...string) {
	t.Helper()
	for _, answer := range answers {
		if !strings.Contains(c.outputs.String(), answer) {
			t.Errorf("no case gave %s", answer)
		}
	}
	if c.requests == 0 {
		t.Error("no case asked a registry")
	}
	t.Logf("%d bytes of output were equal, for %d registry requests where the released build made %d", c.outputs.Len(), c.requests, c.releasedRequests)
}

func send(t *testing.T, client *http.Client, p *rig.Pinner, c call) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), c.method, p.URL()+c.path, bytes.NewReader(c.body))
	rig.Must(t, err)
	resp, err := client.Do(req)
	rig.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	rig.Must(t, err)
	sorted := jsontext.Value(body) // the keys of a map come in any order
	rig.Must(t, sorted.Canonicalize())
	return fmt.Sprintf("%s %s\n%s", resp.Status, resp.Header.Get("Content-Type"), sorted)
}

func TestTheServerAnswersAsReleased(t *testing.T) {
	t.Parallel()
	c := newComparison(t, 1)
	certs := rig.NewCerts(t)
	client := certs.Client(t)
	for range 24 {
		policy := c.policy()
		var servers [2]*rig.Pinner
		for build, binary := range c.binaries {
			servers[build] = rig.StartBinary(t, binary, certs, policy)
		}
		calls := []call{{http.MethodGet, "/v1/policy", nil}}
		for range 100 {
			calls = append(calls, c.calls()...)
		}
		for _, call := range calls {
			input := fmt.Sprintf("%s%s %s", policy, call.path, call.body)
			c.same(t, input, func(build int) []string { return strings.SplitN(send(t, client, servers[build], call), "\n", 2) })
		}
		var records [2][]string
		for build, server := range servers {
			// The policy has a record, and asking for it has none.
			rig.Eventually(t, func() error {
				if records[build] = slices.Collect(strings.Lines(rig.ReadFile(t, server.Decisions))); len(records[build]) != len(calls) {
					return fmt.Errorf("%d requests left %d records", len(calls), len(records[build]))
				}
				return nil
			})
			server.Kill()
		}
		for line := range records[0] {
			c.same(t, policy, func(build int) []string {
				if strings.Contains(records[1][line], `"action":"Warn"`) {
					return []string{refusalReason.ReplaceAllString(records[build][line], "$1")}
				}
				return []string{records[build][line]}
			})
		}
	}
	c.reached(t, "InvalidReference", "RegistryNotAllowed", "ForbiddenTag", "NotFound", "Unauthorized", "NotPinned", "MissingLabel",
		`"patch"`, `"warnings"`, `"findings"`, `"rewritten"`, `"restored"`, `"unchanged"`, `"exception":"operator"`, `"exception":"node"`,
		`"mirror-pod"`, `"owned-template"`, `"break-glass"`, `"source":"cache"`, `"source":"given"`, `"image-1"`, "422 Unprocessable")
}

// files are a manifest, a Compose file and a Dockerfile, with an image a line.
func (c *corpus) files(t *testing.T) map[string]string {
	t.Helper()
	pod := c.pod()
	pod.TypeMeta = metav1.TypeMeta{APIVersion: corev1.SchemeGroupVersion.String(), Kind: "Pod"}
	podText, err := yaml.Marshal(pod)
	rig.Must(t, err)
	deploymentText, err := yaml.Marshal(c.deployment())
	rig.Must(t, err)
	return map[string]string{
		"pod.yaml":        string(podText),
		"deployment.yaml": string(deploymentText),
		"compose.yaml":    fmt.Sprintf("services:\n  web:\n    image: %q\n  job:\n    image: ${IMAGE}\n", c.image(0)),
		"Dockerfile":      fmt.Sprintf("FROM %s AS build\nFROM scratch\nCOPY --from=build / /\n", c.image(0)),
	}
}

func TestTheCommandsAnswerAsReleased(t *testing.T) {
	t.Parallel()
	c := newComparison(t, 2)
	dir := t.TempDir()
	for range 24 {
		policy := c.policy()
		config := rig.WriteFile(t, t.TempDir(), "policy.yaml", policy)
		run := func(build int, args ...string) []string {
			cmd := rig.Command(t.Context(), t, c.binaries[build], append(args, "--config", config)...)
			cmd.Dir = dir
			out := rig.Run(t, cmd)
			return []string{fmt.Sprint("exit ", out.Code), out.Stdout, out.Stderr}
		}
		resolve := append([]string{"resolve", c.pick("--any-tag", "--any-tag=false", "-ojson")}, c.images()...)
		c.same(t, fmt.Sprint(policy, resolve), func(build int) []string { return run(build, resolve...) })

		files := c.files(t)
		for _, name := range []string{"pod.yaml", "deployment.yaml", "compose.yaml", "Dockerfile"} {
			namespace := "--namespace=" + c.namespace()
			for _, args := range [][]string{
				{"check", name, namespace, c.pick("--offline", "--offline=false", "-ojson", "-osarif")},
				{"pin", name, namespace, c.pick("--update", "--diff", "--any-tag", "--exit-code", "-ojson")},
			} {
				c.same(t, fmt.Sprint(policy, files[name], args), func(build int) []string {
					path := rig.WriteFile(t, dir, name, files[name])
					return append(run(build, args...), rig.ReadFile(t, path))
				})
			}
		}
	}
	c.reached(t, "exit 0", "exit 1", "InvalidReference", "RegistryNotAllowed", "ForbiddenTag", "NotFound", "NotPinned", "ruleId", "+++ ", "skipped")
}
