// Package source says where a digest comes from.
//
// A Subject says who is asking, and holds an ordered list of sources: the reference itself, the
// revision's pin or what its pods run, the namespace's locks, the refresh that made the revision, the
// cooldown, then the cache or the registry. Each source answers, or passes the question down the list.
//
// Choose asks them, and writes only the cooldown's first sights. Every image is first tried from memory, and the rest are
// asked in parallel. Once the judge has ruled, Commit stores the choices of a revision's first pod as
// ImagePins. A pin's name follows from the revision's UID and the image, and CREATE is atomic. So the
// first writer wins and every other replica takes its digest, with no leader and no state but etcd.
package source
