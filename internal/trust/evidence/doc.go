// Package evidence keeps signed bytes in pinner's own namespace, so that an image
// can be verified again when its registry is down. It does not read them.
//
// Content is compressed and cut into parts, each an ImageEvidence. The first part,
// the head, is named after the image, and is usually the only one. It states the
// number of parts and a checksum of them all. The others have that checksum in their
// names and are written before the head. So writers need no lock, and a reader gets
// one writer's content whole, or none.
//
// The leader collects every hour, and any replica does so to make room. It changes or deletes only the version of an object that
// it has listed, so it undoes no other replica's write.
package evidence
