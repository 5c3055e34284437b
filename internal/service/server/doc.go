// Package server is pinner's HTTP edge: each route decodes, makes one call, and
// encodes. It is the only package that knows Gin.
package server
