//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/validate/backstop"
	"pinner.dev/pinner/test/rig"
)

// The manual states the figures that this test logs.
func TestTheBackstopsLimits(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	items := func(n int, format string) string {
		list := make([]string, n)
		for i := range list {
			list[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(list, ", ")
	}
	patterns := func(n int) string { return "registries: {allow: [" + items(n, "registry.example/team-%04d") + "]}\n" }
	exceptions := func(n int) string {
		return patterns(1) + "exceptions: [" + items(n, "{name: e%04[1]d, namespaces: [team-%04[1]d], images: [quay.io/team-%04[1]d], effect: Skip}") + "]"
	}
	build := func(text string) backstop.Backstop {
		file, err := policy.Parse([]byte(text))
		rig.Must(t, err)
		return backstop.New(policy.New(file), nil, time.Now())
	}
	for name, policyOf := range map[string]func(int) string{"patterns": patterns, "exceptions": exceptions} {
		most := sort.Search(4000, func(n int) bool { return build(policyOf(n+1)).Check() != nil })
		t.Logf("at most %d %s", most, name)
		c.Apply(rig.CLI(t, "backstop", "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", policyOf(most))).OK(t), "--dry-run=server").OK(t)

		out := rig.CLI(t, "backstop", "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", policyOf(most+1)))
		out.Refused(t, "the API server would refuse pinner-backstop")
		equal(t, "output", out.Stdout, "")
		var tooMany bytes.Buffer
		rig.Must(t, json.NewEncoder(&tooMany).Encode(build(policyOf(most + 1)).Pairs[0].Policy))
		c.Apply(tooMany.String(), "--dry-run=server").Refused(t, "exceeds limit")
	}

	pinned := "registry.example/team-0000/an-app-of-usual-length:1@" + digest.FromString("app").String()
	for n, atLeast := range map[int]int{50: 250, 500: 25} {
		applyBackstop(t, c, rig.WriteFile(t, t.TempDir(), "policy.yaml", patterns(n)))
		most := sort.Search(1000, func(containers int) bool {
			_, err := c.CreatePod(rig.Pod(slices.Repeat([]string{pinned}, containers+1)...))
			if err != nil {
				contains(t, err.Error(), "cost")
			}
			return err != nil
		})
		if t.Logf("under %d patterns, at most %d containers", n, most); most < atLeast {
			t.Errorf("the manual promises %d", atLeast)
		}
	}
}
