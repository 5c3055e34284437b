package workload

import (
	"strconv"
	"strings"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Field is a list in a pod spec whose items hold images.
type Field string

// The fields.
const (
	InitContainers      Field = "initContainers"
	Containers          Field = "containers"
	EphemeralContainers Field = "ephemeralContainers"
	Volumes             Field = "volumes"
)

// Fields lists every Field.
func Fields() []Field { return []Field{InitContainers, Containers, EphemeralContainers, Volumes} }

// ImagePath is the keys that lead from an item of f to its image.
func (f Field) ImagePath() []string {
	if f == Volumes {
		return []string{"image", "reference"}
	}
	return []string{"image"}
}

// Image is one place where a pod spec names an image.
type Image struct {
	Field      Field
	Index      int
	Name       string // of the container or volume; an ImageReview has none
	Written    string
	NeverPulls NeverPulls
	// Stored is what this place held before an update, or empty.
	Stored string
	// StoredNote is what PinnedImagesAnnotation said of this place before an update.
	StoredNote string
}

// Pointer is the JSON pointer to the image within a Pod.
func (i Image) Pointer() string {
	return "/spec/" + string(i.Field) + "/" + strconv.Itoa(i.Index) + "/" + strings.Join(i.Field.ImagePath(), "/")
}

// Key names the place uniquely within a pod. Containers of all sorts share one
// set of names; volumes have their own.
func (i Image) Key() string {
	if i.Field == Volumes {
		return "volume/" + i.Name
	}
	return i.Name
}

// String names the place and the image for a message.
func (i Image) String() string { return i.Place() + ", image " + image.Quote(i.Written) }

// Place names the container or volume for a message.
func (i Image) Place() string {
	noun := "container"
	switch i.Field {
	case InitContainers:
		noun = "init container"
	case EphemeralContainers:
		noun = "ephemeral container"
	case Volumes:
		noun = "volume"
	case Containers:
	}
	name := "#" + strconv.Itoa(i.Index+1)
	if i.Name != "" {
		name = image.Quote(i.Name)
	}
	return noun + " " + name
}

// Locate gives a finding about the image its place. Both webhooks use it, so that the API
// server shows a warning that both give only once.
func (i Image) Locate(f verdict.Finding) verdict.Finding {
	f.Container, f.Image, f.Message = i.Key(), i.Written, i.String()+": "+f.Message
	return f
}

// Images lists every image of the spec, in the order of Fields.
func (s *PodSpec) Images() []Image {
	images := make([]Image, 0, len(s.InitContainers)+len(s.Containers)+len(s.EphemeralContainers))
	add := func(field Field, containers []Container) {
		for i, c := range containers {
			images = append(images, Image{Field: field, Index: i, Name: c.Name, Written: c.Image, NeverPulls: c.NeverPulls})
		}
	}
	add(InitContainers, s.InitContainers)
	add(Containers, s.Containers)
	add(EphemeralContainers, s.EphemeralContainers)
	for i, v := range s.Volumes {
		if v.Image != nil {
			images = append(images, Image{Field: Volumes, Index: i, Name: v.Name, Written: v.Image.Reference, NeverPulls: v.Image.NeverPulls})
		}
	}
	return images
}

// IsAdoptable reports whether this is a container of the pod's template that names a tag alone.
func (i Image) IsAdoptable() bool {
	return (i.Field == Containers || i.Field == InitContainers) && !strings.Contains(i.Written, "@")
}

// Spellings is nil unless an image writes a host in a way of its own.
func Spellings(images []Image) image.Spellings {
	var spellings image.Spellings
	for _, i := range images {
		spellings.Note(i.Written)
	}
	return spellings
}

// compare splits the images into those that differ from old's, and the rest. Places
// match by name, because the API server does not keep the order of ephemeral containers.
func (s *PodSpec) compare(old *PodSpec) (changed, kept []Image) {
	type place struct {
		field Field
		name  string
	}
	stored := map[place]string{}
	for _, i := range old.Images() {
		stored[place{i.Field, i.Name}] = i.Written
	}
	for _, i := range s.Images() {
		if before, existed := stored[place{i.Field, i.Name}]; !existed || before != i.Written {
			i.Stored = before
			changed = append(changed, i)
		} else {
			kept = append(kept, i)
		}
	}
	return changed, kept
}
