package files_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

// randomManifest writes pods in mixed styles, and returns how many images they have.
func randomManifest(random *rand.Rand) (string, int) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	var text strings.Builder
	images := 0
	scalar := func() string {
		images++
		name := pick("a:1", "ghcr.io/acme/app:v1.2", "localhost:5000/b:2")
		return pick("", "", fmt.Sprintf("&x%d ", images), "!!str ") + fmt.Sprintf(pick("%s", `"%s"`, "'%s'"), name)
	}
	for range 1 + random.IntN(3) {
		text.WriteString(pick("---\n", "--- # é\n", "---\n---\n", "---\n\n# image: a:1\n") + pod)
		for range 1 + random.IntN(4) {
			name, comment := pick("web", "ü世😀", "'a:1'", `"image: a:1"`), pick("", "  ", " # a:1", "\t# 世")
			switch random.IntN(4) {
			case 0:
				fmt.Fprintf(&text, "  - {name: %s, image: %s%s}%s\n", name, scalar(), pick("", " ", ", x: y"), comment)
			case 1:
				fmt.Fprintf(&text, "  - name: %s\n    image:%s%s%s\n", name, pick(" ", "    ", "\n      "), scalar(), comment)
			case 2:
				fmt.Fprintf(&text, "  - \"image\": %s%s\n    args: [%s]\n", scalar(), comment, name)
			default:
				fmt.Fprintf(&text, "  - command: |\n      image: a:1\n    image: %s\n\n", scalar())
			}
		}
	}
	body := strings.TrimSuffix(text.String(), pick("", "\n"))
	return pick("", "\ufeff") + strings.ReplaceAll(body, "\n", pick("\n", "\r\n")), images
}

func TestRemovingTheDigestsGivesBackTheInput(t *testing.T) {
	random, p := rand.New(rand.NewPCG(7, 7)), newPinner(t, "")
	for range 1000 {
		input, images := randomManifest(random)
		output, _, err := pin(t.Context(), p, "x.yaml", input)
		if err != nil || anyDigest.ReplaceAllString(output, "") != input || len(anyDigest.FindAllString(output, -1)) != images {
			t.Fatalf("%q\nbecame %q, %v", input, output, err)
		}
	}
}

func TestPinningCustomResourcesOnlyAdds(t *testing.T) {
	random, p := rand.New(rand.NewPCG(9, 9)), newPinner(t, "")
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	resources := []string{
		resource("tekton.dev", "Task", "\n  steps:\n  - name: ü世 # a:1\n    image: §\n    script: |\n      image: a:1"),
		resource("argoproj.io", "Workflow", "{templates: [{name: é, container: {image: §}}]}"),
		resource("serving.knative.dev", "Service", "{template: {spec: {containers: [{'image': § }]}}}"),
		resource("postgresql.cnpg.io", "Cluster", "\n  imageName:\n    § # why"),
		resource("monitoring.coreos.com", "Prometheus", "\n  image: §"),
	}
	for range 300 {
		var documents []string
		for range 1 + random.IntN(4) {
			scalar := pick("", "&x ", "!!str ") + fmt.Sprintf(pick("%s", `"%s"`, "'%s'"), pick("a:1", "localhost:5000/b:2"))
			documents = append(documents, strings.Replace(pick(resources...), "§", scalar, 1))
		}
		body := strings.TrimSuffix(strings.Join(documents, "\n---\n"), pick("", "\n"))
		input := pick("", "\ufeff") + strings.ReplaceAll(body, "\n", pick("\n", "\r\n"))
		output, _, err := pin(t.Context(), p, "x.yaml", input)
		if err != nil || anyDigest.ReplaceAllString(output, "") != input || len(anyDigest.FindAllString(output, -1)) != len(documents) {
			t.Fatalf("%q\nbecame %q, %v", input, output, err)
		}
	}
}

func FuzzPin(f *testing.F) {
	for name, sample := range samples {
		f.Add(name, strings.ReplaceAll(sample, "§", ""))
	}
	f.Add("kustomization.yaml", "resources: [pod.yaml]\nimages:\n- {name: a, newTag: '1'}\n- name: b\n  newName: c")
	f.Add("Kustomization", `{"images": [], "patches": [{"path": "p.yaml", "target": {"name": "a.*"}}]}`)
	p := newPinner(f, "")
	f.Fuzz(func(t *testing.T, name, input string) {
		output, _, err := pin(t.Context(), p, name, input)
		if err != nil || !utf8.ValidString(input) {
			return
		}
		if anyDigest.ReplaceAllString(output, "") != anyDigest.ReplaceAllString(input, "") {
			t.Errorf("%q\nbecame %q", input, output)
		}
		if again, _, err := pin(t.Context(), p, name, output); again != output {
			t.Errorf("%q\nbecame %q, %v", output, again, err)
		}
	})
}
