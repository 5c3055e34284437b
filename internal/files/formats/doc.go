// Package formats finds the images in files, and puts digests into their text.
//
// Each sort of file is a format, in a file of its own, listed in format.go. A format turns a
// file into Units of Images. What looks like an image and is left out becomes a Skip.
//
// Each Image has a slot: the place in a file's text where its digest goes. An Editor fills
// the slots, so no other byte can change, and then reads all files again, to see that
// every image has its own digest and nothing else has moved.
//
// What Helm or kustomize renders is for them to say. A chart's images are those in Helm's
// output, and an edit to values or to a kustomization is kept only if the output then differs
// in nothing but those images' digests.
package formats
