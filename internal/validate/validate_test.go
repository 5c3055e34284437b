package validate_test

import (
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// Each image also meets the rows below its own, so the table shows precedence.
func TestVerdictTable(t *testing.T) {
	type request = func(*corev1.Pod) *admissionv1.AdmissionRequest
	annotated := func(key, value string) request {
		return func(pod *corev1.Pod) *admissionv1.AdmissionRequest {
			pod.Annotations = map[string]string{key: value}
			return servicetest.Create(pod)
		}
	}
	unchanged := func(pod *corev1.Pod) *admissionv1.AdmissionRequest { return servicetest.Update(pod, pod) }
	changed := func(pod *corev1.Pod) *admissionv1.AdmissionRequest {
		return servicetest.Update(servicetest.Pod("before:1"), pod)
	}
	mirror := annotated(corev1.MirrorPodAnnotationKey, "hash")
	fromNode := func(pod *corev1.Pod) *admissionv1.AdmissionRequest {
		req := mirror(pod)
		req.UserInfo.Username, req.UserInfo.Groups = "system:node:a", []string{"system:nodes"}
		return req
	}
	const (
		strict    = "requireDigest: true\n"
		glass     = strict + "breakGlass: {namespaces: [team]}"
		skip      = strict + "exceptions: [{name: e, namespaces: [team], effect: Skip}]"
		checkOnly = strict + "exceptions: [{name: e, namespaces: [team], effect: CheckOnly}]"
		lenient   = strict + "onLookupFailure: Allow"
	)
	for _, c := range []struct {
		name, policy, image string
		request             request
		denial, warning     string
		asks                bool
	}{
		{name: "1 unchanged", policy: strict, image: "foreign.example/App", request: unchanged},
		{name: "1 mirror pod", policy: strict, image: "foreign.example/App", request: fromNode},
		{name: "1 Skip", policy: skip, image: "foreign.example/App"},
		{
			name: "1 break-glass", policy: glass, image: "foreign.example/App", request: annotated(policy.BreakGlassAnnotation, "outage"),
			warning: "break-glass: the image policy was not applied, and this is on record",
		},
		{name: "2 changed", image: "foreign.example/app:1", request: changed, denial: foreign},
		{name: "2 mirror annotation alone", image: "foreign.example/app:1", request: mirror, denial: foreign},
		{name: "2 break-glass not permitted", image: "foreign.example/app:1", request: annotated(policy.BreakGlassAnnotation, "outage"), denial: foreign},
		{name: "2 break-glass with no reason", policy: glass, image: "foreign.example/app:1", request: annotated(policy.BreakGlassAnnotation, " "), denial: foreign},
		{name: "2 malformed", policy: checkOnly, image: "foreign.example/App" + given, denial: malformed},
		{name: "2 foreign", policy: checkOnly, image: "foreign.example/app:latest" + given, denial: foreign},
		{name: "2 not rewritten", policy: "rewrites: [{from: foreign.example, to: REG/}]", image: "foreign.example/app:1", denial: foreign},
		{name: "3 digest", policy: strict, image: "REG/broken:latest" + given},
		{name: "3 digest alone", policy: strict, image: "REG/private" + given},
		{name: "4 latest", policy: checkOnly, image: "REG/broken:latest", denial: latest},
		{name: "4 no tag", image: "REG/app", denial: latest},
		{name: "4 placeholder", policy: "placeholders: [REG/auto]", image: "REG/auto", denial: latest},
		{name: "4 glob", policy: "forbiddenTags: [dev-*]", image: "REG/app:dev-1", denial: `ForbiddenTag: the policy forbids the tag "dev-1"; use another tag or a digest`},
		{name: "5 missing", policy: lenient, image: "REG/app:2", denial: missing, asks: true},
		{name: "5 missing under CheckOnly", policy: checkOnly, image: "REG/app:2", denial: missing, asks: true},
		{name: "5 private", policy: lenient, image: "REG/private:1", denial: unauthorized, asks: true},
		{name: "6 Deny with no digest required", image: "REG/broken:1", denial: unavailable, asks: true},
		{name: "6 Deny under CheckOnly", policy: checkOnly, image: "REG/broken:1", denial: unavailable, asks: true},
		{name: "6 Allow with a digest required", policy: lenient, image: "REG/broken:1", warning: `container "c0", image "REG/broken:1": ` + unavailable, asks: true},
		{name: "7 CheckOnly", policy: checkOnly, image: "REG/app:1", asks: true},
		{name: "7 no digest required", image: "REG/app:1", asks: true},
		{name: "7 latest not forbidden", policy: "forbiddenTags: []", image: "REG/app", asks: true},
		{name: "8 not pinned", policy: lenient, image: "REG/app:1", denial: notPinned, asks: true},
		{
			name: "8 the note proves nothing", policy: strict, image: "REG/app:1", denial: notPinned, asks: true,
			request: annotated(workload.OriginalImagesAnnotation, `{"c0":"app:1"}`),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := start(t, c.policy)
			req := servicetest.Create(f.pod(c.image))
			if c.request != nil {
				req = c.request(f.pod(c.image))
			}
			equal(t, "answer", f.validate(t, req), answer{f.about(c.image, c.denial), f.expand(c.warning)})
			equal(t, "asked the registry", f.registry.Counts().Total() > 0, c.asks)
		})
	}
}

func TestEveryOffenderIsNamedAtOnce(t *testing.T) {
	f := start(t, "requiredLabels: [team]")
	pod := f.pod("REG/app:1", "REG/app:2")
	pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: f.expand("REG/app")}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "foreign.example/app:1"}}}}
	equal(t, "answer", f.validate(t, servicetest.Create(pod)), answer{Denial: f.expand(strings.Join([]string{
		`init container "setup", image "REG/app": ` + latest,
		`container "c1", image "REG/app:2": ` + missing,
		`volume "data", image "foreign.example/app:1": ` + foreign,
		`MissingLabel: the policy requires the label "team"; add it to the pod or its template`,
	}, ". "))})
}

func TestDebugJudgesOnlyTheNewContainer(t *testing.T) {
	f := start(t, "requiredLabels: [team]")
	debugger := func(name string) corev1.EphemeralContainer {
		return corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: name, Image: f.expand("REG/app")}}
	}
	stored, pod := f.pod("REG/app"), f.pod("REG/app")
	stored.Spec.EphemeralContainers = []corev1.EphemeralContainer{debugger("old")}
	pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{debugger("new"), debugger("old")}
	req := servicetest.Update(stored, pod)
	req.SubResource = "ephemeralcontainers"
	equal(t, "answer", f.validate(t, req), answer{Denial: f.expand(`ephemeral container "new", image "REG/app": ` + latest)})
}

func TestLabelsAreRequiredOnCreationOnly(t *testing.T) {
	f := start(t, "requiredLabels: [team, app.kubernetes.io/name]")
	bare, half, full := f.pod("REG/app:1"), f.pod("REG/app:1"), f.pod("REG/app:1")
	half.Labels, full.Labels = map[string]string{"team": "shop"}, map[string]string{"team": "", "app.kubernetes.io/name": "web"}
	equal(t, "one missing", f.validate(t, servicetest.Create(half)), answer{
		Denial: `MissingLabel: the policy requires the label "app.kubernetes.io/name"; add it to the pod or its template`,
	})
	equal(t, "all there", f.validate(t, servicetest.Create(full)), answer{})
	equal(t, "labels removed", f.validate(t, servicetest.Update(full, bare)), answer{})
	equal(t, "image changed", f.validate(t, servicetest.Update(f.pod("REG/app:0"), bare)), answer{})
}

func TestFirstMatchingNamespaceOverrides(t *testing.T) {
	f := start(t, `
namespaces:
  - {match: [dev-pinned], requireDigest: true}
  - {match: ["dev-*"], actions: [Warn], forbiddenTags: []}
  - {match: [vendor], allow: [foreign.example]}
  - {match: [edge], onLookupFailure: Allow}
`)
	for _, c := range []struct{ namespace, image, denial, warning string }{
		{"dev-pinned", "REG/app:1", notPinned, ""},
		{"dev-pinned", "REG/app", latest, ""},
		{"dev-a", "REG/app", "", ""},
		{"dev-a", "REG/app:2", "", missing},
		{"dev", "REG/app", latest, ""},
		{"vendor", "foreign.example/app" + given, "", ""},
		{"vendor", "REG/app:1", strings.NewReplacer("foreign.example", "REG", "registries.allow", "namespaces[2].allow (the entry that matches [vendor])").Replace(foreign), ""},
		{"edge", "REG/broken:1", "", unavailable},
		{"edge", "REG/app:2", missing, ""},
	} {
		req := servicetest.Create(f.pod(c.image))
		req.Namespace = c.namespace // the object's own may be absent, and does not count
		equal(t, c.image+" in "+c.namespace, f.validate(t, req), answer{f.about(c.image, c.denial), f.about(c.image, c.warning)})
	}
}

func TestExceptionNeedsNamespaceImageAndDate(t *testing.T) {
	tomorrow := time.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly)
	f := start(t, "exceptions: [{name: vendor, namespaces: [team], images: [foreign.example], effect: Skip, expires: "+tomorrow+"}]")
	const image = "foreign.example/app:1"
	elsewhere := f.pod(image)
	elsewhere.Namespace = "other"
	equal(t, "covered", f.validate(t, servicetest.Create(f.pod(image))), answer{})
	equal(t, "another namespace", f.validate(t, servicetest.Create(elsewhere)), answer{Denial: f.about(image, foreign)})
	equal(t, "another image", f.validate(t, servicetest.Create(f.pod("REG/app"))), answer{Denial: f.about("REG/app", latest)})
	f.Advance(48 * time.Hour)
	equal(t, "expired", f.validate(t, servicetest.Create(f.pod(image))), answer{Denial: f.about(image, foreign)})

	var used []string
	for _, r := range f.Records() {
		for _, entry := range r.Images {
			used = append(used, entry.Exception)
		}
	}
	equal(t, "exceptions on record", used, []string{"vendor", "", "", ""})
}
