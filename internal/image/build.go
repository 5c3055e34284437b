package image

import "time"

// Build is what an image's manifest and config say of one platform. Whoever pushes the image chooses all of it.
type Build struct {
	// Platform is os/arch. It is empty for an artifact that is no image.
	Platform string
	User     string
	Labels   map[string]string
	// Annotations are those of the index, and over them those of the manifest.
	Annotations map[string]string
	Created     time.Time
	// Size is that of its layers, as they are pulled.
	Size int64
	// Layers are the digests of its unpacked layers, the lowest first. A runtime checks them.
	Layers []string
}
