package formats

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/policy"
)

// format is one sort of file.
type format struct {
	// claim takes a cheap look at a file's name and text.
	claim func(f *File) claim
	// read adds the Units of one YAML or JSON document to t.file, and reports false if the
	// document is of another format. With a claim of wholeText, document is nil.
	read func(t *tree, document *yaml.Node) bool
}

// formats are tried in order, and the first that takes a document has it.
func formats() []format {
	return []format{
		{claimDockerfile, (*tree).readDockerfile},
		{claimChartFile, (*tree).readChartFile},
		{claimEnvFile, (*tree).readEnvFile},
		{claimOther, (*tree).readOther},
		{claimKustomization, (*tree).readKustomization},
		{claimArgoSource, (*tree).readArgoSource},
		{claimManifest, (*tree).readManifest},
		{claimGitHub, (*tree).readGitHub},
		{claimOtherCI, (*tree).readOtherCI},
		{claimGitLab, (*tree).readGitLab},
		{claimCompose, (*tree).readCompose},
		{claimHelmValues, (*tree).readHelmValues},
		{claimFragment, (*tree).readFragment},
	}
}

type claim int

const (
	notMine claim = iota
	// perhaps has the file parsed. If that fails, the file is listed as skipped.
	perhaps
	// documents has the file parsed. If that fails, the file is broken.
	documents
	// wholeText takes a file that is neither YAML nor JSON.
	wholeText
)

// Parser finds images.
type Parser struct {
	ImagePaths []policy.ImagePaths
	// Namespace is that of objects which name none.
	Namespace string
	Include   []Extra
	// Exclude has the patterns of paths that Collect passes over.
	Exclude Globs
	Charts  Charts
}

var templateStart = regexp.MustCompile(`\{\{|\{%`)

// Parse reads one file by itself. One that was met in a folder, not named, is passed
// over if it is of no known format.
func (p Parser) Parse(path string, data []byte, named bool) (*File, error) {
	f := newFile(path, data, named)
	if err := p.read(f); err != nil {
		return nil, err
	}
	return f, nil
}

func (p Parser) read(f *File) error {
	if len(bytes.Trim(f.text, byteOrderMark+" \t\r\n")) == 0 {
		return nil
	}
	candidates, strongest := f.candidates()
	t := p.newTree(f)
	isKnown := strongest == wholeText
	switch {
	case strongest == wholeText:
		candidates[0].read(t, nil)
	case candidates == nil && !f.isNamed:
		return nil
	default:
		isKnown = t.readDocuments(candidates)
	}
	if t.err != nil {
		return f.forgive(t.err, strongest)
	}
	if !isKnown && f.isNamed {
		f.skip(0, "it is of no format that pinner knows")
	}
	p.leaveOutExtras(f)
	return nil
}

// candidates returns the formats that may read the file, and the strongest of their claims.
func (f *File) candidates() ([]format, claim) {
	defer func() { f.lowered = nil }()
	var candidates []format
	strongest := notMine
	for _, one := range formats() {
		c := one.claim(f)
		if c == wholeText {
			return []format{one}, c
		}
		if c != notMine {
			candidates, strongest = append(candidates, one), max(strongest, c)
		}
	}
	return candidates, strongest
}

// forgive lists a file as skipped, if its mistake should not stop a folder.
func (f *File) forgive(err error, strongest claim) error {
	isTemplate := templateStart.Match(f.text)
	mistake, _ := errors.AsType[*Error](err)
	var why string
	switch {
	case f.isNamed && isTemplate && strongest != wholeText:
		return fmt.Errorf("%w (if it is a template, pipe the output of helm template to pinner)", err)
	case f.isNamed, mistake == nil:
		return err
	case isTemplate:
		why = "it is a template"
	case strongest == perhaps, mistake.Cause == tooManyValues && !bytes.Contains(f.text, []byte("containers")):
		why = "it cannot be read: " + mistake.Cause
	default:
		return err
	}
	f.Units, f.Skipped, f.values, f.releases = nil, nil, nil, nil
	f.skip(0, why)
	return nil
}

// link is for the formats whose files change what other files mean. It is called once, when
// all files have been read, and may change their Units.
func (p Parser) link(files []*File) []error {
	return append(p.linkKustomizations(files), p.linkCompose(files)...)
}
