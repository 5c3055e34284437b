package formats

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
)

var (
	otherName = regexp.MustCompile(`\.(?:tf|tfvars|tofu|hcl|nomad|earth)$|^earthfile$|^\.?devcontainer\.json$|^docker-bake\b.*\.json$|^cloudbuild\b.*\.(?:ya?ml|json)$|\.cloudbuild\.ya?ml$`)
	// imageScheme matches a reference that says what it is.
	imageScheme = regexp.MustCompile(`^(?:docker|docker-image|oci)://`)
	// beforeImage matches the end of a text after which an image follows.
	beforeImage = regexp.MustCompile(`(?i)(?:image(?:[_-]?(?:name|uri|url|ref))?["']?\s*[:= ]\s*["']?|^\s*FROM\s+(?:--\S+\s+)*)$`)
	beforeStep  = regexp.MustCompile(`\bname["']?:\s*["']?$`)
	// notPulled matches a comment, and a line that names what is built.
	notPulled = regexp.MustCompile(`(?i)^\s*(?:#|//|SAVE\s|"?(?:tags|description)"?\s*[:=])`)
	likelyTag = regexp.MustCompile(`\d|^(?:latest|stable|main|master|edge|alpine)$`)
)

// claimOther is for the files that have no reader of their own. Their images are only listed.
func claimOther(f *File) claim {
	if otherName.MatchString(f.name) && len(f.text) <= maxHandWritten && !f.hasKey("apiversion") {
		return wholeText
	}
	return notMine
}

func (t *tree) readOther(_ *yaml.Node) bool {
	t.listMentions(string(t.file.text), 1, "is in a file that pinner does not change")
	return true
}

// listMentions lists the images with no digest in a text that starts at a line. It takes a word
// for one if it has a registry and a tag, or if what stands before it says so.
func (t *tree) listMentions(text string, line int, where string) {
	const context = 40
	for rest := range strings.Lines(text) {
		if line++; !strings.ContainsAny(rest, ":/") || notPulled.MatchString(rest) {
			continue
		}
		for _, at := range render.Word.FindAllStringIndex(rest, -1) {
			word, before := rest[at[0]:at[1]], rest[max(0, at[0]-context):at[0]]
			written := imageScheme.ReplaceAllString(word, "")
			if strings.Contains(word, "@") || strings.HasSuffix(before, "/") || !looksLikeImage("", written) {
				continue
			}
			name, tag, _ := splitReference(written)
			isAnnounced := beforeImage.MatchString(before) || strings.Contains(t.file.name, "cloudbuild") && beforeStep.MatchString(before)
			if hasTag := likelyTag.MatchString(tag); word != written || hasHost(name) && hasTag || isAnnounced && (hasTag || hasHost(name)) {
				t.count(line - 1)
				t.file.skip(line-1, "the image "+image.Quote(written)+" "+where+"; add the digest that pinner resolve prints")
			}
		}
	}
}

// listMentionsIn searches a container's arguments and its environment, where operators get the images that they run.
func (t *tree) listMentionsIn(container *yaml.Node) {
	for _, m := range t.members(container, 0) {
		if m.key != "args" && m.key != "command" && m.key != "env" {
			continue
		}
		previous := ""
		for _, item := range cmp.Or(t.resolve(m.value), &yaml.Node{}).Content {
			if m.key == "env" {
				previous, item = t.text(item, "name"), t.first(item, "value")
			}
			if item = t.resolve(item); item == nil {
				continue
			}
			if !strings.HasSuffix(strings.ToLower(previous), "image") {
				previous = ""
			}
			if !strings.Contains(item.Value, "\n") { // a script's words are anybody's guess
				t.listMentions(previous+" "+item.Value, item.Line, "is in a container's "+m.key)
			}
			previous = item.Value
		}
	}
}
