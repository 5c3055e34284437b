package simulated

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

type page struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []metav1.Object `json:"items"`
}

// selects honours the namespace and the label selector, but no field selector.
func selects(u *url.URL) func(key string, object metav1.Object) bool {
	selector, _ := labels.Parse(u.Query().Get("labelSelector"))
	return func(key string, object metav1.Object) bool {
		collection := path.Dir(key)
		everywhere := strings.Replace(collection, "/namespaces/"+object.GetNamespace()+"/", "/", 1)
		return (u.Path == collection || u.Path == everywhere) && selector.Matches(labels.Set(object.GetLabels()))
	}
}

func (s *Server) list(u *url.URL) page {
	limit, _ := strconv.Atoi(u.Query().Get("limit"))
	from, isSelected := u.Query().Get("continue"), selects(u)
	p := page{Metadata: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.changes))}}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if key < from || !isSelected(key, s.objects[key]) {
			continue
		}
		if len(p.Items) == limit {
			p.Metadata.Continue = key
			break
		}
		p.Items = append(p.Items, s.objects[key])
	}
	return p
}

// change is an event of a watch. Its version is its place in Server.changes, counted from 1.
type change struct {
	Type   watch.EventType `json:"type"`
	Object json.RawMessage `json:"object"`
	key    string
	object metav1.Object
}

// change needs s.mu.
func (s *Server) change(event watch.EventType, key string, object metav1.Object) {
	object.SetResourceVersion(strconv.Itoa(len(s.changes) + 1))
	if s.objects[key] = object; event == watch.Deleted {
		delete(s.objects, key)
	}
	text, _ := json.Marshal(object)
	s.changes = append(s.changes, change{event, text, key, object})
	s.news.Broadcast()
}

// Lag holds back the events of all watches until the result is called.
func (s *Server) Lag() (catchUp func()) {
	s.edit(func() { s.isLagging = true })
	return func() { s.edit(func() { s.isLagging = false }) }
}

// watch needs s.mu. It ends when the server would refuse the request.
func (s *Server) watch(w http.ResponseWriter, req *http.Request) {
	defer context.AfterFunc(req.Context(), func() { s.edit(func() {}) })()
	sent, _ := strconv.Atoi(req.URL.Query().Get("resourceVersion"))
	for isSelected := selects(req.URL); req.Context().Err() == nil && s.refusal(req) == 0; s.news.Wait() {
		for ; sent < len(s.changes) && !s.isLagging; sent++ {
			if c := s.changes[sent]; isSelected(c.key, c.object) {
				_ = json.NewEncoder(w).Encode(c)
			}
		}
		_ = http.NewResponseController(w).Flush()
	}
}
