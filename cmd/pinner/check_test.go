package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

func TestEveryEntryPointGivesTheSameReason(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:1")
	r.Push("app:latest")
	r.Private("private", "user", "password")
	r.Intercept(registrytest.OnManifests(func(w http.ResponseWriter, req *http.Request) bool {
		status, fails := map[string]int{"/v2/busy/manifests/1": 429, "/v2/down/manifests/1": 503}[req.URL.Path]
		return fails && registrytest.Status(status, "Retry-After", "0")(w, req)
	}))
	given := "@" + digest.FromString("given").String()
	for _, requireDigest := range []bool{false, true} {
		p := servicetest.Start(t, servicetest.Allow(r)+fmt.Sprint("requireDigest: ", requireDigest))
		for written, want := range map[string]image.Reason{
			r.Image("app:1"):              "",
			r.Image("app:latest") + given: "",
			r.Image("App:1"):              image.InvalidReference,
			given[1:]:                     image.InvalidReference,
			"nginx:1":                     image.RegistryNotAllowed,
			"nginx" + given:               image.RegistryNotAllowed,
			r.Image("app"):                image.ForbiddenTag,
			r.Image("app:latest"):         image.ForbiddenTag,
			r.Image("app:2"):              image.NotFound,
			r.Image("private:1"):          image.Unauthorized,
			r.Image("busy:1"):             image.RateLimited,
			r.Image("down:1"):             image.Unavailable,
		} {
			equal(t, written+" at the resolve API", reasonIn(string(p.Do(http.MethodGet, "/v1/resolve?image="+url.QueryEscape(written), nil).Body)), want)
			if requireDigest && written == r.Image("app:1") { // a rule for pods alone
				want = image.NotPinned
			}
			equal(t, written+" at /validate", reasonIn(string(p.Do(http.MethodPost, "/validate", servicetest.Encode(servicetest.Create(servicetest.Pod(written)))).Body)), want)
			review := p.Do(http.MethodPost, "/image_policy", fmt.Appendf(nil, `{"apiVersion":"imagepolicy.k8s.io/v1alpha1","kind":"ImageReview","spec":{"containers":[{"image":%q}]}}`, written))
			checked, code := withInput(t, podManifest(written), "check", "--config", p.PolicyFile, "-"), min(len(want), 1)
			if want.IsLookupFailure() { // this route must send a bare 503
				equal(t, written+" at /image_policy", review.Status, http.StatusServiceUnavailable)
				code = 2
			} else {
				equal(t, written+" at /image_policy", reasonIn(string(review.Body)), want)
			}
			equal(t, written+" in check", fmt.Sprint(reasonIn(checked.Stdout), checked.Code), fmt.Sprint(want, code))
		}
	}
}

func TestCheckJudgesEachKindAsTheWebhookDoes(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:1")
	template := func(metadata, image string) string {
		return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: shop%s}\nspec: {template: {spec: {containers: [{name: web, image: %q}]}}}\n---\n", metadata, image)
	}
	config := project(t, r, map[string]string{
		"my pod.yaml": podManifest(r.Image("app:1")),
		"Dockerfile":  "FROM " + r.Image("app:1") + "\nFROM nginx",
		"shop.yaml": template("", "nginx") + template("", "auto") + template("", r.Image("app:2")) + template(", namespace: dev", "redis:7") +
			template(", ownerReferences: [{controller: true}]", "redis:7"),
	})
	servicetest.WriteFile(t, config, contentOf(t, config)+fmt.Sprintf(
		"requireDigest: true\nrequiredLabels: [team]\nrewrites: [{from: 'nginx:latest', to: %q}]\nnamespaces: [{match: [dev], actions: [Warn]}]", r.Image("app:1")))
	summary := func(flags ...string) []string {
		got := execute(t, append([]string{"check", "--config", config, "-o", "json", "."}, flags...)...)
		var report files.Report
		if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil || got.Code != 1 {
			t.Fatal(got, err)
		}
		var lines []string
		for _, f := range report.Findings {
			lines = append(lines, fmt.Sprintln(f.Where(), f.Action, f.Reason))
		}
		return lines
	}
	want := []string{"Dockerfile:2 Deny RegistryNotAllowed\n", "Dockerfile:2 Deny ForbiddenTag\n", "my pod.yaml:1 Deny MissingLabel\n", "my pod.yaml:6 Deny NotPinned\n", "shop.yaml:14 Warn NotFound\n", "shop.yaml:19 Warn RegistryNotAllowed\n"}
	equal(t, "findings", summary(), want)
	equal(t, "lookups", r.Counts().Heads, 2)
	equal(t, "offline", summary("--offline"), append(want[:4:4], want[5]))
	r.Expect(t, registrytest.Counts{})

	sarif := strings.Join(strings.Fields(execute(t, "check", "--config", config, "-o", "sarif", "./my pod.yaml").Stdout), "")
	for _, part := range []string{`"version":"2.1.0"`, `"ruleId":"NotPinned","level":"error"`, `"uri":"my%20pod.yaml"},"region":{"startLine":6}`} {
		if !strings.Contains(sarif, part) {
			t.Errorf("%s is missing from %s", part, sarif)
		}
	}
	for _, reason := range image.Reasons() {
		equal(t, "a rule for "+string(reason), strings.Contains(sarif, `"id":"`+string(reason)), true)
	}
}

func TestCheckReportsTheOtherFilesBesideABrokenOne(t *testing.T) {
	r := registrytest.New(t)
	config := project(t, r, map[string]string{
		"pod.yaml":       podManifest(r.Image("app:latest")),
		"headless.yaml":  "kind: Pod\nspec: {containers: [{image: app}]}\n",
		"values.yaml":    "kind: Deployment\nimage: app\n",
		"Dockerfile.bak": "FROM app\n",
	})
	const broken = "headless.yaml:1: this Pod has no apiVersion"
	for format, parts := range map[string][]string{
		"text":  {"pod.yaml:6: Deny"},
		"json":  {`"reason": "ForbiddenTag"`, broken},
		"sarif": {`"ruleId": "ForbiddenTag"`, `"executionSuccessful": false`, broken},
	} {
		got := execute(t, "check", "--config", config, "-o", format, ".")
		for _, part := range parts {
			if got.Code != 2 || !strings.Contains(got.Stdout, part) || !strings.HasPrefix(got.Stderr, broken) {
				t.Errorf("%s: no %s in %+v", format, part, got)
			}
		}
		if format == "text" {
			const untagged = `values.yaml:2: skipped: the image "app" is judged only with --include helm`
			equal(t, "summary", got.Stderr, broken+"\n"+untagged+"\nchecked 1 image: 1 finding; 1 file could not be read\n")
		}
	}
}

func TestFindingsOnOneLineKeepTheOrderOfTheFile(t *testing.T) {
	var items, want []string
	for i := range 100 {
		items = append(items, fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","spec":{"containers":[{"image":"a.test/app%d"}]}}`, i))
		want = append(want, fmt.Sprint("a.test/app", i))
	}
	list := `{"apiVersion":"v1","kind":"List","items":[` + strings.Join(items, ",") + `]}`
	checked := decodeJSON[files.Report](t, withInput(t, list, "check", "--offline", "-o", "json", "-").Stdout)
	planned := decodeJSON[files.Plan](t, withInput(t, list, "pin", "--diff", "-o", "json", "-").Stdout)
	for command, findings := range map[string][]verdict.Finding{"check": checked.Findings, "pin": planned.Failures} {
		var got []string
		for _, f := range findings {
			got = append(got, f.Image)
		}
		equal(t, command, got, want)
	}
}
