// Package lock holds ImageLocks: lists of tags with their digests, which make one
// environment run what another has tested.
//
// One document is both a file in git and an object in a namespace. File reads and writes
// the former, and the inventory follows the latter. Both give Locks, which answer for their tags
// with no call to a registry, and say whether a digest agrees with them.
package lock
