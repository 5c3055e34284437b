package simulated

import (
	"encoding/json"
	"io"
	"net/http"
	"path"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"pinner.dev/pinner/internal/cluster/kube"
)

// Keep has the Server store what is written to a resource, and refuse a write over a
// version that has changed. A patch must be a merge patch.
func (s *Server) Keep(r kube.Resource) { s.edit(func() { s.kept[r.Plural] = true }) }

// Kept names the stored objects of a resource.
func (s *Server) Kept(r kube.Resource) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for key, object := range s.objects {
		if path.Base(path.Dir(key)) == r.Plural {
			names = append(names, object.GetName())
		}
	}
	return names
}

// Before has hook called ahead of each request, to make requests of its own in between
// another client's. If hook returns a status, that is the answer. nil ends it.
func (s *Server) Before(hook func(*http.Request) (status int32)) { s.before.Store(&hook) }

func (s *Server) callHook(req *http.Request) int32 {
	if hook := s.before.Load(); hook != nil && *hook != nil {
		return (*hook)(req)
	}
	return 0
}

func (s *Server) isKeptWrite(req *http.Request) bool {
	collection := req.URL.Path
	if req.Method != http.MethodPost {
		collection = path.Dir(collection)
	}
	return req.Method != http.MethodGet && s.kept[path.Base(collection)]
}

func (s *Server) write(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	var sent struct {
		Metadata      metav1.ObjectMeta
		Preconditions struct{ ResourceVersion string }
	}
	_ = json.Unmarshal(body, &sent)
	key := req.URL.Path
	if req.Method == http.MethodPost {
		key += "/" + sent.Metadata.Name
	}
	old, exists := s.objects[key]
	version := sent.Metadata.ResourceVersion + sent.Preconditions.ResourceVersion
	switch {
	case req.Method == http.MethodPost && exists:
		refuse(w, http.StatusConflict, metav1.StatusReasonAlreadyExists)
		return
	case req.Method != http.MethodPost && !exists:
		refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound)
		return
	case exists && version != "" && version != old.GetResourceVersion():
		refuse(w, http.StatusConflict, metav1.StatusReasonConflict)
		return
	case req.Method == http.MethodDelete:
		s.change(watch.Deleted, key, old)
		_ = json.NewEncoder(w).Encode(old)
		return
	case req.Method == http.MethodPatch:
		before, _ := json.Marshal(old)
		body, _ = jsonpatch.MergePatch(before, body)
	}
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(body) != nil {
		refuse(w, http.StatusBadRequest, metav1.StatusReasonBadRequest)
		return
	}
	object.SetNamespace(path.Base(path.Dir(path.Dir(key))))
	s.change(watch.Modified, key, object)
	_ = json.NewEncoder(w).Encode(object)
}

func refuse(w http.ResponseWriter, status int32, reason metav1.StatusReason) {
	w.WriteHeader(int(status))
	_ = json.NewEncoder(w).Encode(metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: status, Reason: reason})
}
