// Package files finds, pins and checks the images in files.
//
// Each sort of file is a format, in a file of its own, listed in format.go. A format
// turns a file into Units, whose Images the judge rules on. A library does the parsing.
//
// Each Image has a slot: the place in a file's text where its digest goes. Pinning fills
// the slots, so no other byte can change, and then reads all files again, to see that
// every image has its own digest and nothing else has moved.
//
// What looks like an image and is not judged becomes a Skip.
package files
