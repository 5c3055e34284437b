// Package simulated is an API server for the demo and the unit tests: it stores objects by path,
// counts its requests and fails on demand. The end-to-end tests use a real one.
package simulated

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"pinner.dev/pinner/internal/cluster/kube"
)

// Server answers GET for single objects, lists and watches, and accepts every POST. It
// stores writes only after Keep.
type Server struct {
	URL    string
	Client *kube.Client

	mu sync.Mutex
	// news wakes the watches.
	news      *sync.Cond
	objects   map[string]metav1.Object
	changes   []change
	isLagging bool
	requests  []string
	failure   int32
	closed    map[string]int32
	created   map[string][]string
	kept      map[string]bool
	before    atomic.Pointer[func(*http.Request) int32]
}

// Serve starts a server on loopback. httptest.NewServer would panic if it got no port.
func Serve(config *http.Server) (*httptest.Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &httptest.Server{Listener: listener, Config: config}
	server.Start()
	return server, nil
}

// Start runs a Server with no objects, on loopback. stop is never nil.
func Start() (s *Server, stop func(), err error) {
	s = &Server{objects: map[string]metav1.Object{}, closed: map[string]int32{}, created: map[string][]string{}, kept: map[string]bool{}}
	s.news = sync.NewCond(&s.mu)
	server, err := Serve(&http.Server{Handler: s, ReadHeaderTimeout: time.Minute})
	if err != nil {
		return nil, func() {}, err
	}
	s.URL = server.URL
	s.Client, err = kube.New(&rest.Config{Host: server.URL})
	return s, func() {
		s.Fail(http.StatusServiceUnavailable) // ends the watches
		server.Close()
	}, err
}

func (s *Server) edit(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	s.news.Broadcast()
}

func keyOf(r kube.Resource, namespace, name string) string {
	root := "/api"
	if strings.Contains(r.APIVersion, "/") {
		root = "/apis"
	}
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(root, r.APIVersion, namespace, r.Plural, name)
}

// Put stores an object, and gives it a new version.
func (s *Server) Put(r kube.Resource, object metav1.Object) {
	s.edit(func() { s.change(watch.Modified, keyOf(r, object.GetNamespace(), object.GetName()), object) })
}

// PutJSON is Put for an object's text.
func (s *Server) PutJSON(r kube.Resource, text []byte) error {
	object := new(unstructured.Unstructured)
	err := json.Unmarshal(text, &object.Object)
	if err == nil {
		s.Put(r, object)
	}
	return err
}

// Remove deletes an object that has been stored.
func (s *Server) Remove(r kube.Resource, namespace, name string) {
	key := keyOf(r, namespace, name)
	s.edit(func() { s.change(watch.Deleted, key, s.objects[key]) })
}

// PutNode stores a Linux node.
func (s *Server) PutNode(name, architecture string) {
	s.Put(kube.Resource{APIVersion: "v1", Plural: "nodes"},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: architecture}}})
}

// PutNamespace stores a namespace.
func (s *Server) PutNamespace(name string, labels map[string]string) {
	s.Put(kube.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
}

// Created returns the JSON of the objects of a resource that were sent to be created.
// They are not stored.
func (s *Server) Created(r kube.Resource) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.created[r.Plural])
}

// Fail answers every request with a status; 0 ends that.
func (s *Server) Fail(status int32) { s.edit(func() { s.failure = status }) }

// Forbid refuses every request for a resource, named by its plural.
func (s *Server) Forbid(plural string) { s.Refuse(plural, http.StatusForbidden) }

// Refuse is Forbid with another status; 0 ends that.
func (s *Server) Refuse(plural string, status int32) { s.edit(func() { s.closed[plural] = status }) }

// Requests returns the method and path of those since the last call.
func (s *Server) Requests() (requests []string) {
	s.edit(func() { requests, s.requests = s.requests, nil })
	return requests
}

func (s *Server) refusal(req *http.Request) int32 {
	for plural, status := range s.closed {
		if status != 0 && strings.Contains(req.URL.Path+"/", "/"+plural+"/") {
			return status
		}
	}
	return s.failure
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	hooked := s.callHook(req)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req.Method+" "+req.URL.Path)
	w.Header().Set("Content-Type", "application/json")
	switch status, query := cmp.Or(hooked, s.refusal(req)), req.URL.Query(); {
	case status != 0:
		refuse(w, status, metav1.StatusReasonUnknown)
	case s.isKeptWrite(req):
		s.write(w, req)
	case req.Method == http.MethodPost:
		body, _ := io.ReadAll(req.Body)
		plural := path.Base(req.URL.Path)
		s.created[plural] = append(s.created[plural], string(body))
		_, _ = w.Write(body)
	case query.Has("watch"):
		s.watch(w, req)
	case query.Has("limit"):
		_ = json.NewEncoder(w).Encode(s.list(req.URL))
	case req.URL.Path == "/apis/pinner.dev/v1alpha1":
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "imagepins"}, {Name: "imagelocks"}}})
	case s.objects[req.URL.Path] != nil:
		_ = json.NewEncoder(w).Encode(s.objects[req.URL.Path])
	default:
		refuse(w, http.StatusNotFound, metav1.StatusReasonUnknown)
	}
}
