// Package kubetest is an API server for unit tests: it stores objects by path,
// counts its requests and fails on demand. The end-to-end tests use a real one.
package kubetest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"pinner.dev/pinner/internal/cluster/kube"
)

// Server answers GET for single objects and for lists, and accepts every POST. It
// stores writes only after Keep.
type Server struct {
	URL    string
	Client *kube.Client

	mu       sync.Mutex
	objects  map[string]metav1.Object
	requests []string
	failure  int32
	closed   map[string]int32
	created  map[string][]string
	kept     map[string]bool
	version  int
	before   atomic.Pointer[func(*http.Request) int32]
}

// New starts a Server with no objects.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{objects: map[string]metav1.Object{}, created: map[string][]string{}, kept: map[string]bool{}}
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)
	s.URL = server.URL
	var err error
	if s.Client, err = kube.New(&rest.Config{Host: server.URL}); err != nil {
		tb.Fatal(err)
	}
	return s
}

// Put stores an object.
func (s *Server) Put(r kube.Resource, object metav1.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	root := "/api/"
	if strings.Contains(r.APIVersion, "/") {
		root = "/apis/"
	}
	s.objects[root+r.APIVersion+"/namespaces/"+object.GetNamespace()+"/"+r.Plural+"/"+object.GetName()] = object
}

// PutNode stores a Linux node.
func (s *Server) PutNode(name, architecture string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects["/api/v1/nodes/"+name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: architecture}}}
}

// PutNamespace stores a namespace.
func (s *Server) PutNamespace(name string, labels map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects["/api/v1/namespaces/"+name] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

// Created returns the JSON of the objects of a resource that were sent to be created.
// They are not stored.
func (s *Server) Created(r kube.Resource) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.created[r.Plural])
}

// Fail answers every request with a status; 0 ends that.
func (s *Server) Fail(status int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = status
}

// Forbid refuses every request for a resource, named by its plural.
func (s *Server) Forbid(plural string) { s.Refuse(plural, http.StatusForbidden) }

// Refuse is Forbid with another status.
func (s *Server) Refuse(plural string, status int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed == nil {
		s.closed = map[string]int32{}
	}
	s.closed[plural] = status
}

// Requests returns the method and path of those since the last call.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	hooked := s.callHook(req)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req.Method+" "+req.URL.Path)
	w.Header().Set("Content-Type", "application/json")
	status := cmp.Or(hooked, s.failure)
	for plural, refusal := range s.closed {
		if strings.Contains(req.URL.Path+"/", "/"+plural+"/") {
			status = refusal
		}
	}
	if s.isKeptWrite(req) && status == 0 {
		s.write(w, req)
		return
	}
	if req.Method == http.MethodPost && status == 0 {
		body, _ := io.ReadAll(req.Body)
		plural := path.Base(req.URL.Path)
		s.created[plural] = append(s.created[plural], string(body))
		_, _ = w.Write(body)
		return
	}
	if req.URL.Query().Has("limit") && status == 0 {
		_ = json.NewEncoder(w).Encode(s.list(req.URL))
		return
	}
	if object, ok := s.objects[req.URL.Path]; ok && status == 0 {
		_ = json.NewEncoder(w).Encode(object)
		return
	} else if status == 0 {
		status = http.StatusNotFound
	}
	refuse(w, status, metav1.StatusReasonUnknown)
}
