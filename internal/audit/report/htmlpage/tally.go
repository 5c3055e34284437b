package htmlpage

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"pinner.dev/pinner/internal/audit"
)

// questions are the three that the page answers.
var questions = [...]struct {
	title, meaning string
	mark           func(*audit.AuditedImage) audit.Mark
}{
	{"Pinned", "The pod names its image by digest, so the bytes cannot change.", func(i *audit.AuditedImage) audit.Mark { return i.Pinned }},
	{"Signed", "The digest has the signatures and attestations that the policy asks for.", func(i *audit.AuditedImage) audit.Mark { return i.Signed }},
	{"Locked", "A lock of the namespace lists the digest, or did for this revision.", func(i *audit.AuditedImage) audit.Mark { return i.Locked }},
}

// states has the word and the style of each audit.State, in the order of a bar.
var states = [...]struct{ word, class string }{
	audit.Yes:         {"Yes", "yes"},
	audit.No:          {"No", "no"},
	audit.Excepted:    {"Excepted", "excepted"},
	audit.Unknown:     {"Not checked", "unknown"},
	audit.NotRequired: {"Not required", "optional"},
}

// tally counts containers by their audit.State.
type tally [len(states)]int

func (t tally) total() int {
	sum := 0
	for _, n := range t {
		sum += n
	}
	return sum
}

// required leaves out the containers that no rule covers.
func (t tally) required() int { return t.total() - t[audit.NotRequired] }

// share is the percentage of Yes among the required. It is rounded down, so that 100% means all.
func (t tally) share() string {
	if t.required() == 0 {
		return "–"
	}
	percent := 100 * t[audit.Yes] / t.required()
	if percent == 0 && t[audit.Yes] > 0 {
		return "<1%"
	}
	return strconv.Itoa(percent) + "%"
}

// group is the images of a namespace, of a registry, or of the whole scan.
type group struct {
	name   string
	images []*audit.AuditedImage
	// containers counts each container once in each pod.
	containers int
	// failing counts the containers with a No.
	failing int
	answers [len(questions)]tally
}

func (g *group) add(img *audit.AuditedImage) {
	g.images = append(g.images, img)
	g.containers += img.Pods
	fails := false
	for i, q := range questions {
		state := q.mark(img).State
		g.answers[i][state] += img.Pods
		fails = fails || state == audit.No
	}
	if fails {
		g.failing += img.Pods
	}
}

// groupBy returns the groups in the order of their names.
func groupBy(images []audit.AuditedImage, nameOf func(*audit.AuditedImage) string) []*group {
	groups := map[string]*group{}
	for i := range images {
		name := nameOf(&images[i])
		if groups[name] == nil {
			groups[name] = &group{name: name}
		}
		groups[name].add(&images[i])
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *group) int { return cmp.Compare(a.name, b.name) })
}

// worstFirst leaves out the groups that have no pod.
func worstFirst(groups []*group) []*group {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.containers == 0 })
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.failing, a.failing), cmp.Compare(b.containers, a.containers))
	})
	return groups
}
