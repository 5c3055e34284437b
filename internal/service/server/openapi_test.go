package server_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// description is closed to members that it does not list, so that a new field
// cannot go undocumented.
var description = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		return nil, err
	}
	for _, schema := range doc.Components.Schemas {
		if more := &schema.Value.AdditionalProperties; more.Has == nil {
			more.Has = new(false)
		}
	}
	return doc, nil
})

// call is Do for /v1, and checks the reply against the description.
func (f fixture) call(t *testing.T, method, target, body string, headers ...string) servicetest.Reply {
	t.Helper()
	reply := f.Do(method, f.expand(target), []byte(f.expand(body)), headers...)
	path, _, _ := strings.Cut(target, "?")
	conforms(t, method, path, reply)
	return reply
}

func conforms(t *testing.T, method, path string, reply servicetest.Reply) {
	t.Helper()
	doc, err := description()
	if err != nil {
		t.Fatal(err)
	}
	item := doc.Paths.Find(path)
	if err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: httptest.NewRequestWithContext(t.Context(), method, path, nil),
			Route:   &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		},
		Status: reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}); err != nil {
		t.Errorf("%s %s answered %d %s, against the description: %v", method, path, reply.Status, reply.Body, err)
	}
}

func TestServedDescriptionIsValid(t *testing.T) {
	reply := start(t, "").Do(http.MethodGet, "/openapi.json", nil)
	equal(t, "Content-Type", reply.Header.Get("Content-Type"), "application/json")
	equal(t, "the description that replies are checked against", string(reply.Body), string(api.OpenAPI))
	doc, err := openapi3.NewLoader().LoadFromData(reply.Body)
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Error(err)
	}
}
