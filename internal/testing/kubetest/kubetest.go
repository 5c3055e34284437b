// Package kubetest gives unit tests a simulated API server.
package kubetest

import (
	"cmp"
	"encoding/json"
	"testing"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/simulated"
)

// Server is one.
type Server = simulated.Server

// New starts a Server with no objects.
func New(tb testing.TB) *Server {
	tb.Helper()
	s, stop, err := simulated.Start()
	if tb.Cleanup(stop); err != nil {
		tb.Fatal(err)
	}
	return s
}

// PutValue stores a value of any type that has metadata, or a json.RawMessage.
func PutValue[T any](s *Server, r kube.Resource, value T) {
	text, err := json.Marshal(value)
	if err = cmp.Or(err, s.PutJSON(r, text)); err != nil {
		panic(err) // a mistake in the test
	}
}
