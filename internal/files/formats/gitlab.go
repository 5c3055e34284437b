package formats

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

const gitlabReference = "!reference"

var (
	gitlabPath = regexp.MustCompile(`gitlab-ci[^/]*$|(?:^|/)\.gitlab(?:/ci|-ci)/`)
	// gitlabGlobals are the keys at the top level that are no jobs. The key default reads like one.
	gitlabGlobals = []string{"image", "services", "stages", "variables", "include", "workflow", "cache", "before_script", "after_script", "spec"}
	gitlabJobKeys = []string{"script", "before_script", "after_script", "extends", "trigger", "stage"}
)

// claimGitLab is for GitLab CI, and the files that it includes.
func claimGitLab(f *File) claim {
	if f.pathMatches(gitlabPath) {
		return ciClaim(f, "image", "services", "script", "include")
	}
	if strings.Contains(f.name, "values") || ciClaim(f, "image", "services") == notMine || f.hasKey("apiversion") && !f.hasKey("script") {
		return notMine
	}
	if ciClaim(f, "stages", "default") == perhaps || hiddenJob.Match(f.text) {
		return perhaps
	}
	return ciClaim(f, gitlabJobKeys...)
}

var hiddenJob = regexp.MustCompile(`(?m)^\x{feff}?["']?\.\w.*:`)

func (t *tree) readGitLab(n *yaml.Node) bool {
	services := t.first(n, "services")
	isCompose := services != nil && services.Kind == yaml.MappingNode
	if isCompose || !t.file.pathMatches(gitlabPath) && !t.looksLikeGitLab(n) {
		return false
	}
	u := Unit{Line: n.Line}
	t.addGitLabJob(&u, "pipeline", n)
	for _, job := range t.members(n, 0) {
		if !slices.Contains(gitlabGlobals, strings.ToLower(job.key)) {
			t.addGitLabJob(&u, "job "+image.Quote(job.key), job.value)
		}
	}
	t.addCIUnit(u)
	return true
}

// looksLikeGitLab wants one plain sign of GitLab, and nothing that GitLab would refuse.
func (t *tree) looksLikeGitLab(n *yaml.Node) bool {
	hasSign := false
	for _, m := range t.members(n, 0) {
		has := func(key string) bool { return t.first(m.value, key) != nil }
		isTemplate := strings.HasPrefix(m.key, ".") || m.key == "default"
		switch {
		case slices.Contains(gitlabGlobals, strings.ToLower(m.key)):
			hasSign = hasSign || m.key == "stages" || m.key == "before_script"
		case !isTemplate && t.members(m.value, 0) == nil:
			return false
		case slices.ContainsFunc(gitlabJobKeys, has), isTemplate && (has("image") || has("services")):
			hasSign = true
		}
	}
	return hasSign
}

func (t *tree) addGitLabJob(u *Unit, place string, job *yaml.Node) {
	t.addGitLabImages(u, place, t.get(job, "image"), 0)
	t.addGitLabImages(u, place+", a service", t.get(job, "services"), 0)
}

// addGitLabImages takes an image or a list of them, which may nest.
func (t *tree) addGitLabImages(u *Unit, place string, n *yaml.Node, depth int) {
	n = t.resolve(n)
	switch {
	case n == nil:
	case depth > maxDepth:
		t.fail(n, "its lists nest too deeply")
	case n.Tag == gitlabReference:
		// Another job's image or services are judged where they are written.
		if len(n.Content) < 2 || !slices.Contains([]string{"image", "services"}, n.Content[1].Value) {
			t.file.skip(n.Line, "the image of "+place+" is a !reference to a key other than image or services")
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			t.addGitLabImages(u, place, item, depth+1)
		}
	case n.Kind == yaml.MappingNode:
		t.addGitLabImages(u, place, t.get(n, "name"), depth+1)
	default:
		t.addCIImage(u, place, n, "")
	}
}
