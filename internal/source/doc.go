// Package source gets the digests of one request's images.
//
// A Subject says who is asking, and holds an ordered list of sources: the
// reference itself, the revision's pin, the namespace's locks, then the cache or the
// registry. Each source either answers or passes the question down the list. A source can also use the
// answer from below, which is how a revision's first pod makes its pin.
//
// Every image is first tried from memory. The rest are asked in parallel, each
// distinct image once.
package source
