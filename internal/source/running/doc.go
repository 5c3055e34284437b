// Package running works out which build an unpinned pod runs.
//
// A node's imageID is only a hint. It is the first digest that the node knows for
// the image's config, so it can name another repository, another index that shares
// this platform's manifest, or that manifest alone. An Inspector takes the digest
// from it, and believes only what the pod's own repository confirms. Adoption and
// pinner scan both use it.
package running
