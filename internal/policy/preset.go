package policy

import (
	"maps"
	"slices"

	"pinner.dev/pinner/internal/image"
)

// Preset names a ready exception for an operator that compares its pods' image
// strings with the ones that it asked for, and so fights a pinned pod.
type Preset string

// presets has only operators whose source shows the comparison: in the order below,
// allContainersAreOnDesiredImages, checkPodImageIsOutdated and checkPodSpecIsOutdated,
// the workload updater's isOutdated, isOldManagerPod, and syncStatefulSet.
var presets = map[Preset]struct{ images, why string }{
	"aerospike": {
		"docker.io/aerospike/aerospike-server-*",
		"Aerospike's operator deletes a pod whose image is not the one that it asked for",
	},
	"cloudnative-pg": {
		"ghcr.io/cloudnative-pg",
		"CloudNativePG rolls out an instance again if its image, or its init container's, differs",
	},
	"kubevirt": {
		"quay.io/kubevirt/virt-launcher",
		"KubeVirt counts a machine with another launcher image as outdated, and may migrate or evict it",
	},
	"longhorn": {
		"docker.io/longhornio/longhorn-manager, docker.io/longhornio/backing-image-manager",
		"Longhorn's manager takes its own pod for an old one, and waits for it to go",
	},
	"zalando-postgres": {
		"ghcr.io/zalando/spilo-*",
		"Zalando's operator replaces pods whose image differs from their StatefulSet's, at each resync",
	},
}

// Presets lists them all, by name.
func Presets() []Preset { return slices.Sorted(maps.Keys(presets)) }

// UnmarshalText accepts any letter case.
func (p *Preset) UnmarshalText(text []byte) error { return OneOf(p, text, Presets()...) }

// Why says what the operator does to a pinned pod.
func (p Preset) Why() string { return presets[p].why }

// Exception is what p expands to.
func (p Preset) Exception() Exception {
	images, _ := image.ParsePatterns(presets[p].images) // a test parses each
	return Exception{Name: "preset/" + string(p), Images: images, Effect: CheckOnly}
}
