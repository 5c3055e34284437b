package formats

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// dockerScheme marks an action that is an image.
const dockerScheme = "docker://"

var githubExpression = regexp.MustCompile(`\$\{\{.*?\}\}`)

// claimGitHub is for GitHub's workflows and actions.
func claimGitHub(f *File) claim {
	if ciClaim(f, "jobs", "runs") == notMine {
		return notMine
	}
	return ciClaim(f, "runs-on", "uses", "using", "on")
}

func (t *tree) readGitHub(n *yaml.Node) bool {
	jobs := t.members(t.first(n, "jobs"), 0)
	hasRunner := slices.ContainsFunc(jobs, func(job member) bool { return t.first(job.value, "runs-on") != nil })
	isWorkflow := hasRunner || jobs != nil && t.first(n, "on") != nil
	if !isWorkflow && t.first(t.first(n, "runs"), "using") == nil {
		return false
	}
	u := Unit{Line: n.Line}
	for _, job := range t.members(t.get(n, "jobs"), 0) {
		t.addGitHubJob(&u, "job "+image.Quote(job.key), job.value)
	}
	t.addDockerAction(&u, "action", t.get(n, "runs", "image"))
	t.addGitHubSteps(&u, "action", t.get(n, "runs"))
	t.addCIUnit(u)
	return true
}

// first is get for telling formats apart: it finds no mistake in a repeated key.
func (t *tree) first(n *yaml.Node, key string) *yaml.Node {
	for _, m := range t.members(n, 0) {
		if strings.EqualFold(strings.TrimSpace(m.key), key) {
			return t.resolve(m.value)
		}
	}
	return nil
}

func (t *tree) addGitHubJob(u *Unit, place string, job *yaml.Node) {
	t.addCIImage(u, place, t.get(job, "container"), "image")
	services := t.get(job, "services")
	if variable.MatchString(t.text(services)) {
		t.file.skip(services.Line, "the services of "+place+" come from a variable")
	}
	for _, service := range t.members(services, 0) {
		t.addCIImage(u, place+", service "+image.Quote(service.key), service.value, "image")
	}
	t.addGitHubSteps(u, place, job)
	t.listInputs(job)
}

func (t *tree) addGitHubSteps(u *Unit, place string, n *yaml.Node) {
	for _, step := range t.items(n, "steps") {
		t.addDockerAction(u, place+", a step", t.get(step, "uses"))
		t.listInputs(step)
	}
}

// listInputs lists the tags that are given to an action or a workflow. Only that knows
// whether it runs the image or builds it, and whether it takes a digest.
func (t *tree) listInputs(n *yaml.Node) {
	for _, input := range t.members(t.first(n, "with"), 0) {
		written := t.text(input.value)
		plain := githubExpression.ReplaceAllString(written, "x")
		if namesImage.MatchString(input.key) && hasTag(plain) && !strings.Contains(plain, "@") && looksLikeImage(input.key, plain) {
			t.file.skip(input.value.Line, "the image "+image.Quote(written)+" is an input of an action; if that runs it, add the digest that pinner resolve prints")
		}
	}
}

// addDockerAction passes over an action that is a repository, a folder or a Dockerfile.
func (t *tree) addDockerAction(u *Unit, place string, n *yaml.Node) {
	if strings.HasPrefix(t.text(n), dockerScheme) {
		t.addCIImage(u, place, n, "")
	}
}
