// Package revision gives every pod of one revision the same digest.
//
// The first pod resolves afresh and creates an ImagePin, whose name follows from
// the revision's UID and the image. CREATE is atomic, so the first writer wins
// and every other replica takes its digest: no leader, and no state but etcd.
// A revision that is older than pinner adopts the digest that its pods run.
// A watch keeps the pins in memory, so later pods cost no call at all.
package revision
