package formats

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const envName = ".env"

// claimEnvFile is for .env, from which Compose takes its variables.
func claimEnvFile(f *File) claim {
	if f.name == envName && len(f.text) <= maxHandWritten {
		return wholeText
	}
	return notMine
}

func (t *tree) readEnvFile(_ *yaml.Node) bool {
	t.file.isLinked = true
	return true
}

// HoldsSecrets reports whether no line of the file may be shown but those that change.
func (f *File) HoldsSecrets() bool { return f.name == envName }

var assignment = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*(?:export[ \t]+)?(\w+)[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^\r\n]*?)(?:[ \t]+#.*)?[ \t]*\r?$)`)

// variables reads a .env file. A value that needs more than copying counts as unknown.
func (f *File) variables() map[string]expansion {
	values := map[string]expansion{}
	for _, at := range assignment.FindAllSubmatchIndex(f.text, -1) {
		name, start, end := string(f.text[at[2]:at[3]]), max(at[4], at[6], at[8]), max(at[5], at[7], at[9])
		if text := string(f.text[start:end]); strings.ContainsAny(text, "$\\\n") || len(text) > maxValueLength {
			values[name] = unknownValue(name)
		} else {
			values[name] = expansion{{text: text, end: end, file: f}}
		}
	}
	return values
}

// protectSharedVariables takes the slot from each image of a project whose digest would go
// in a variable of .env that has another use.
func protectSharedVariables(env *File, isEditable bool, project []*File) {
	texts := [][]byte{env.text}
	entries, _ := os.ReadDir(filepath.Dir(env.Path)) // it has just been read
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(env.Path), entry.Name()); isDataName(entry.Name()) {
			texts = append(texts, readSmall(path))
		}
	}
	all := bytes.Join(texts, []byte("\n"))
	uses := map[string]int{}
	for _, word := range variableName.FindAll(all, -1) {
		uses[string(word)]++
	}
	type use struct{ variable, written string }
	images := map[use]int{}
	var fromEnv []*Image
	for _, f := range project {
		for _, img := range f.Images() {
			if img.file == env {
				fromEnv = append(fromEnv, img)
				images[use{img.variable, img.Written}]++
			}
		}
	}
	for _, img := range fromEnv {
		switch {
		case !isEditable:
			img.CannotPin = "name its .env too"
		case uses[img.variable] > images[use{img.variable, img.Written}]+1, passesEnv.Match(all[len(env.text):]):
			img.CannotPin = "the variable " + img.variable + " has another use, which the digest would reach; give the image a variable of its own"
		}
	}
}

var (
	variableName = regexp.MustCompile(`\w+`)
	// passesEnv matches a service that gets all of .env, and a file that takes services from another.
	passesEnv = regexp.MustCompile(`(?m)(?:^|[\s"'\[,/])\.env(?:$|["'\]}\s,])|^\W*include["']?:|\bfile["']?:\s*\S+\.ya?ml`)
)
