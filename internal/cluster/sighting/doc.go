// Package sighting keeps when pinner first saw each digest under a tag. That is the clock of the cooldown.
//
// There is one ImageSighting for each tag, in pinner's own namespace. Its name follows from the tag, and
// every write names the version that it replaces, so all replicas agree on a first sight. Each replica
// follows them with a watch, and so a tag that has not moved costs no request.
package sighting
