package formats

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
)

// claimFragment is for a part of a workload with no kind, as kubectl patch takes it.
// Nothing says which object or namespace it is for, so its images are only listed.
func claimFragment(f *File) claim {
	hasContainers := f.hasKey("containers") || f.hasKey("initcontainers") || f.hasKey("ephemeralcontainers")
	if f.mayBeData() && len(f.text) <= maxHandWritten && hasContainers && f.hasKey("spec") && f.hasKey("image") {
		return perhaps
	}
	return notMine
}

func (t *tree) readFragment(document *yaml.Node) bool {
	isFragment := false
	for _, kind := range []workload.Kind{workload.Pod, workload.Deployment, workload.CronJob} { // one of each depth
		spec := document
		for _, key := range kind.SpecPath() {
			spec = t.first(spec, key)
		}
		for _, field := range workload.Fields() {
			for _, item := range cmp.Or(t.first(spec, string(field)), &yaml.Node{}).Content {
				if n := t.get(item, field.ImagePath()...); n != nil && n.Value != "" {
					t.file.skip(n.Line, "the image "+image.Quote(n.Value)+" is in an object with no kind; give it apiVersion and kind")
					isFragment = true
				}
			}
		}
	}
	return isFragment
}
