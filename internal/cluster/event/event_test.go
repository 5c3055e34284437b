package event

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
)

// eventServer stores Events by name, and fails those of the namespace "failing".
type eventServer struct {
	*Sender

	mu sync.Mutex
	// failures is the number still to come. With losesReplies, each takes effect.
	failures     int
	losesReplies bool
	tries        int
	stored       []string
}

func startEvents(t *testing.T, s *eventServer) *eventServer {
	t.Helper()
	client, err := kube.New(&rest.Config{Host: "http://cluster.invalid", Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	s.Sender = NewSender(client, slog.New(slog.DiscardHandler), time.Now)
	go s.Run(t.Context())
	return s
}

func (s *eventServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var event corev1.Event
	if err := json.NewDecoder(req.Body).Decode(&event); err != nil {
		return nil, err
	}
	s.tries++
	status := http.StatusCreated
	if s.failures > 0 && event.Namespace == "failing" {
		s.failures--
		status = http.StatusServiceUnavailable
	}
	switch {
	case slices.Contains(s.stored, event.Name):
		status = http.StatusConflict // which client-go reads as AlreadyExists
	case status == http.StatusCreated || s.losesReplies:
		s.stored = append(s.stored, event.Name)
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

// warnAndExpect raises one warning, and checks the totals some time later.
func (s *eventServer) warnAndExpect(t *testing.T, namespace string, after time.Duration, tries, stored int) {
	t.Helper()
	s.Warn(workload.ReplicaSet.Named(namespace, "shop"), "1", PinSuspended, "text")
	time.Sleep(after)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tries != tries || len(s.stored) != stored {
		t.Errorf("%d tries stored %d Events, want %d and %d", s.tries, len(s.stored), tries, stored)
	}
}

func TestAFailedEventIsCreatedLaterAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startEvents(t, &eventServer{failures: 3})
		s.warnAndExpect(t, "failing", 0, 1, 0)
		s.warnAndExpect(t, "other", 0, 2, 1) // another tenant does not wait
		s.warnAndExpect(t, "failing", time.Minute, 5, 2)
		s.warnAndExpect(t, "failing", eventInterval, 5, 2)
		s.warnAndExpect(t, "failing", 0, 6, 3)
	})
}

func TestAnEventWhoseReplyIsLostHasNoTwin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startEvents(t, &eventServer{failures: 1, losesReplies: true}).warnAndExpect(t, "failing", time.Hour, 2, 1)
	})
}

func TestAnEventThatIsGivenUpDoesNotCountAsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startEvents(t, &eventServer{failures: maxEventTries})
		s.warnAndExpect(t, "failing", eventInterval-time.Second, maxEventTries, 0)
		s.warnAndExpect(t, "failing", 0, maxEventTries+1, 1)
	})
}
