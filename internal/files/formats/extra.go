package formats

import (
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
)

// Extra is a sort of image that is judged only on request.
type Extra string

// The extras.
const (
	Helm     Extra = "helm"
	CI       Extra = "ci"
	Defaults Extra = "defaults"
)

// ParseExtras reads the words of --include.
func ParseExtras(words []string) ([]Extra, error) {
	all := []Extra{Helm, CI, Defaults}
	var extras []Extra
	for _, word := range words {
		extra := Extra(strings.ToLower(strings.TrimSpace(word)))
		switch {
		case extra == "all":
			extras = append(extras, all...)
		case slices.Contains(all, extra):
			extras = append(extras, extra)
		default:
			return nil, fmt.Errorf("%s is not one of %v, or all", image.Quote(word), all)
		}
	}
	return extras, nil
}

// includes reports whether a file's images of one sort are judged. To name a file is to ask
// for its format, but not for the defaults of its variables.
func (p Parser) includes(f *File, extra Extra) bool {
	return extra == "" || slices.Contains(p.Include, extra) || extra != Defaults && f.isNamed && f.Path != Stdin
}

// leaveOutExtras turns the images that were not asked for into skips.
func (p Parser) leaveOutExtras(f *File) {
	for i := range f.Units {
		f.Units[i].Images = slices.DeleteFunc(f.Units[i].Images, func(img Image) bool {
			if p.includes(f, img.extra) {
				return false
			}
			f.Skipped = append(f.Skipped, f.SkipOf(img, "is judged only with --include "+string(img.extra)))
			return true
		})
	}
}
