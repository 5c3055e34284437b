package files_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/files/formats"
)

func TestWhatDeploysImagesIsPinnedOrListed(t *testing.T) {
	const argo, flux, sources = "argoproj.io", "kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"
	p := withoutHelm(t)
	p.Parser.Include = append(p.Parser.Include, formats.Defaults)
	for name, c := range map[string]buildCase{
		"an Application":    oneBuildFile("a.yaml", resource(argo, "Application", "{source: {path: x, kustomize: {images: ['a=r.io/b:1§', 'c:2§']}}}")),
		"an ApplicationSet": oneBuildFile("a.yaml", resource(argo, "ApplicationSet", "{template: {spec: {sources: [{kustomize: {images: ['a:1§', 'b:{{tag}}']}}]}}}"), hasVariable),
		"Flux's images":     oneBuildFile("a.yaml", resource(flux, "Kustomization", "{images: [{name: a, newName: r.io/b, newTag: '1§'}]}")),
		"a post-renderer":   oneBuildFile("a.yaml", resource("helm.toolkit.fluxcd.io", "HelmRelease", "{postRenderers: [{kustomize: {images: [{name: a, newTag: v1§}]}}]}"), "--chart"),
		"a patch":           oneBuildFile("a.yaml", resource(flux, "Kustomization", "{patches: [{patch: 'image: a'}, {patch: 'replicas: 1'}]}"), "may set an image"),
		"a source":          oneBuildFile(".argocd-source.yaml", "kustomize: {images: ['a:1§']}\n"),
		"a new name with a star": {
			files: map[string]string{"a.yaml": resource(argo, "Application", "{source: {kustomize: {images: ['a=b:*']}}}"), "pod.yaml": shopPod("a:1")},
			skips: []string{"gets its tag elsewhere", "would pass to the new name"},
		},
		".env and an include": {files: map[string]string{".env": "TAG=2\n", "compose.yaml": "include: [x/y.yaml]\nservices:\n  a: {image: 'a:$TAG'}\n"}, skips: []string{"has another use"}},
		"a new name alone": {
			files: map[string]string{"a.yaml": resource(flux, "Kustomization", "{images: [{name: a, newName: b}]}"), "pod.yaml": shopPod("a:1")},
			skips: []string{"gets its tag elsewhere", "would pass to the new name"},
		},
		"replacements after Flux's images": {
			files: map[string]string{"a.yaml": resource(flux, "Kustomization", "{path: ./x, images: [{name: a, newTag: v1}]}"), "x/kustomization.yaml": "namespace: a\nreplacements: []\n"},
			skips: []string{"may copy the image"},
		},
		"an artifact's range":  oneBuildFile("a.yaml", resource(sources, "OCIRepository", "{url: 'oci://r.io/a', ref: {semver: 1.x}}"), "follows a range"),
		"an artifact's marker": oneBuildFile("a.yaml", "apiVersion: "+sources+"/v1\nkind: OCIRepository\nspec:\n  url: oci://r.io/a\n  ref:\n    tag: v1 # {\"$imagepolicy\": \"a:b:tag\"}\n", "Flux moves its tag"),

		"contexts": oneBuildFile("compose.yaml", "services:\n  a: {build: {additional_contexts: {b: 'docker-image://b:1§', c: ../c}}}\n  d: {build: {additional_contexts: ['e=docker-image://e:${E:-1§}']}}\n"),
		"an inline Dockerfile": oneBuildFile("compose.yaml", `services:
  a:
    build:
      additional_contexts: {base: ../base}
      dockerfile_inline: |
        # why
        FROM a:1§ AS build

        RUN <<END
        FROM c:1
        END
        FROM base
        COPY --from=b:1§ /a /a
        FROM d:${D:-1}
  b: {build: {dockerfile_inline: "FROM e:1"}}
`, hasVariable, "as a block"),
		".env": {files: map[string]string{".env": "# why\nexport TAG = 2§ # why\nB=\"b:2§\"\n", "compose.yaml": "services:\n  a: {image: 'a:${TAG:-1}'}\n  b: {image: $B}\n"}},
		".env with other uses": {
			files: map[string]string{".env": "TAG=2\nB=2\n", "compose.yaml": "services:\n  a: {image: 'a:${TAG}'}\n  b: {image: 'b:${TAG}'}\n  c: {image: 'c:$B', labels: [v=$B]}\n"},
			skips: []string{"has another use", "has another use", "has another use"},
		},
		".env for a container": {files: map[string]string{".env": "TAG=2\n", "compose.yaml": "services:\n  a: {image: 'a:$TAG', env_file: [a.env, .env]}\n"}, skips: []string{"has another use"}},

		"Terraform":      oneBuildFile("main.tf", "image = \"nginx:1.27\"\n# image = \"a:1\"\nurl = \"https://r.io/a:1\"\nhost = \"db:5432\"\nimage = \"debian-cloud/debian-12\"\nx = \"r.io/a:latest\"\n", `"nginx:1.27"`, `"r.io/a:latest"`),
		"an Earthfile":   oneBuildFile("Earthfile", "VERSION 0.8\nFROM golang:1.26\nb:\n  FROM +a\n  SAVE IMAGE r.io/own:1\n", `"golang:1.26"`),
		"a bake file":    oneBuildFile("docker-bake.hcl", "contexts = { a = \"docker-image://alpine:3\" }\ntags = [\"r.io/own:1\"]\n", `"alpine:3"`),
		"Cloud Build":    oneBuildFile("cloudbuild.yaml", "steps:\n- name: r.io/builders/docker\n- name: golang:1.26\n", `"r.io/builders/docker"`, `"golang:1.26"`),
		"a devcontainer": oneBuildFile(".devcontainer/devcontainer.json", "{\n// why\n\"image\": \"node:22\",\n\"features\": {\"r.io/features/go:1\": {}},\n}", `"node:22"`, `"r.io/features/go:1"`),
		"arguments and variables": oneBuildFile("pod.yaml", shopPod("a:1§")+`    args: [--listen=0.0.0.0:80, "--taint=a.io/b:NoSchedule", --image, b:1, --other=r.io/c:1, "--to=http://a.io/b:1"]
    env: [{name: DB, value: "db:5432"}, {name: JOB_IMAGE, value: "d:1"}, {name: E, valueFrom: {}}]
`, `"b:1"`, `"r.io/c:1"`, `"d:1"`),
	} {
		t.Run(name, func(t *testing.T) { c.run(t, p) })
	}
}

func TestAnArtifactGetsADigestKey(t *testing.T) {
	const head = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nspec:\n  url: oci://r.io/a\n  ref:\n"
	got, _, err := pin(t.Context(), newPinner(t, ""), "a.yaml", head+"    tag: v1\n")
	if want := fmt.Sprintf("%s    digest: %q\n    tag: v1\n", head, digest.FromString("r.io/a:v1")); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestKustomizeFetchesNothing(t *testing.T) {
	var requests atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer web.Close()
	plugin := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: 'URL'}"
	for _, text := range []string{
		"resources: [URL]", "components: [URL]", "bases: [URL]", "patches: [{path: URL}]", "patchesStrategicMerge: [URL]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [b=URL]}]", "secretGenerator: [{name: a, envs: [URL]}]", "openapi: {path: URL}", "crds: [URL]", "configurations: [URL]",
		"transformers: [URL]", "transformers: [plugin.yaml]", `transformers: ["` + plugin + `"]`, "generators: [URL]", "helmCharts: [{name: a, repo: URL}]",
	} {
		dir := writeBuildFiles(t, eachBuildFile(map[string]string{"kustomization.yaml": text, "plugin.yaml": plugin}, func(s string) string { return strings.ReplaceAll(s, "URL", web.URL+"/a.yaml") }))
		if _, errs := newPinner(t, "").Parser.Collect(t.Context(), []string{dir}, nil); errs != nil || requests.Swap(0) > 0 {
			t.Errorf("%s: a request, or %v", text, errs)
		}
	}
}
