// Package api is the resolve API apart from its transport: the wire types, an
// implementation in this process, and a client for one in another.
package api
