// Package registry asks one registry for the digest of one manifest, or for the
// signatures and attestations that are attached to one. It verifies none of them.
//
// go-containerregistry parses challenges, exchanges tokens and reads manifests.
// Its Puller is not used: that falls back to plain HTTP unasked, sleeps through
// deadlines, hides Retry-After, and lends one caller's login to the next.
//
// Many tenants share one registry, and none may stop another. So a lookup passes,
// in order:
//
//   - holds: has the registry asked this login, or this repository, to wait?
//   - the host's probe: has pinner's own request for /v2/ failed?
//   - breakers: does this repository, or this tenant's login, keep failing?
//   - slots: the host's slots, shared fairly between tenants;
//   - a session, for the challenge and the token, and a route, which vets each hop.
//
// What a tenant can cause counts only against its own scope. It can make pinner
// probe the host, but only the probe's own failure cuts the host off.
package registry
