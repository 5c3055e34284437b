package publicroot_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/testing/tuftest"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/trust/publicroot"
)

type world struct {
	*testing.T
	tuf           *tuftest.Repository
	cluster       *kubetest.Server
	first, second []byte
	elapsed       atomic.Int64
	log           bytes.Buffer
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, cluster: kubetest.New(t), first: sigstoretest.New(t).TrustedRoot(), second: sigstoretest.New(t).TrustedRoot()}
	w.tuf = tuftest.New(t, w.first)
	w.cluster.Keep(evidence.Resource)
	return w
}

func (w *world) now() time.Time { return time.Unix(1_800_000_000, w.elapsed.Load()) }

func (w *world) options() publicroot.Options {
	log := slog.New(slog.NewTextHandler(&w.log, nil))
	return publicroot.Options{Mirror: w.tuf.URL, Root: w.tuf.Anchor, Store: evidence.New(w.cluster.Client, kubetest.Digests(w.cluster.Client), "own", log, w.now), Log: log, Now: w.now}
}

func (w *world) replica() *publicroot.Source { return publicroot.New(w.options()) }

func storeless(mirror string, anchor []byte) *publicroot.Source {
	return publicroot.New(publicroot.Options{Mirror: mirror, Root: anchor, Log: slog.New(slog.DiscardHandler), Now: time.Now})
}

// refreshed returns a new replica that has asked TUF once.
func (w *world) refreshed() *publicroot.Source {
	w.Helper()
	s := w.replica()
	w.refresh(s)
	return s
}

func (w *world) refresh(s *publicroot.Source) {
	w.Helper()
	if err := s.Refresh(w.Context()); err != nil {
		w.Fatal(err)
	}
}

func (w *world) gives(s *publicroot.Source, want []byte) {
	w.Helper()
	root, err := s.Await(w.Context())
	if err != nil || root.Digest != digest.FromBytes(want) || len(root.Material.FulcioCertificateAuthorities()) == 0 {
		w.Fatalf("got %v, %v", root, err)
	}
}

func (w *world) fails(err error, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			w.Errorf("%q is missing from: %v", part, err)
		}
	}
}

func TestManyCallersShareOneFetch(t *testing.T) {
	w := newWorld(t)
	s := storeless(w.tuf.URL+"/", w.tuf.Anchor)
	if s.Current() != nil || w.tuf.Requests() != 0 {
		t.Fatal("New has started something")
	}
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if _, err := s.Await(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	w.gives(s, w.first)
	if n := w.tuf.Requests(); n != 5 {
		t.Errorf("%d requests, not the next root, timestamp, snapshot, targets and the target", n)
	}
}

func TestARefreshFollowsNewRootsAndKeys(t *testing.T) {
	w := newWorld(t)
	s := w.refreshed()
	before := s.Current()
	w.elapsed.Add(int64(time.Hour))
	if s.Age() != time.Hour {
		t.Error("age", s.Age())
	}
	w.tuf.RotateKeys()
	w.refresh(s)
	if s.Current() != before || s.Age() != 0 {
		t.Error("the same content gave another Root, or kept its age")
	}
	w.tuf.RotateKeys()
	w.tuf.Publish(w.second)
	w.refresh(s)
	w.gives(s, w.second)
}

func TestARestartNeedsNoTUF(t *testing.T) {
	for name, outage := range map[string]func(*tuftest.Repository){
		"unreachable": (*tuftest.Repository).Close,
		"hanging":     func(r *tuftest.Repository) { r.Intercept(tuftest.Hang) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.refreshed()
			outage(w.tuf)
			w.elapsed.Add(int64(30 * 24 * time.Hour))
			s := w.replica()
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			running.Go(func() { s.Run(ctx) })
			w.gives(s, w.first)
			cancel()
			running.Wait()
			if s.Age() != 30*24*time.Hour {
				t.Error("age", s.Age())
			}
		})
	}
}

func TestTheCopyOfAnotherAnchorIsNotUsed(t *testing.T) {
	w := newWorld(t)
	w.refreshed()
	w.tuf = tuftest.New(t, w.second)
	w.tuf.Intercept(tuftest.Down)
	_, err := w.replica().Await(t.Context())
	w.fails(err, "503")
}

func TestFailuresAreRetriedAtABoundedRate(t *testing.T) {
	w := newWorld(t)
	w.tuf.Intercept(tuftest.Down)
	s := w.replica()
	for range 20 {
		_, err := s.Await(t.Context())
		w.fails(err, "503", w.tuf.URL, "give trustedRoot in the policy")
	}
	if n := w.tuf.Requests(); n != 1 {
		t.Errorf("%d requests", n)
	}

	arrived, release := make(chan struct{}), make(chan struct{})
	files := w.tuf.Files()
	hold := sync.OnceFunc(func() { close(arrived); <-release })
	w.tuf.Intercept(func(rw http.ResponseWriter, req *http.Request) { hold(); files.Serve(rw, req) })
	w.elapsed.Add(int64(time.Minute))
	_, err := s.Await(t.Context()) // starts a retry, and does not wait for it
	w.fails(err, "503")
	<-arrived
	close(release)
	w.refresh(s)
	w.gives(s, w.first)
	if n := strings.Count(w.log.String(), "level=WARN"); n != 1 {
		t.Errorf("%d warnings: %s", n, &w.log)
	}
}

func TestAHangingMirrorHoldsNoCaller(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	w.tuf.Intercept(func(rw http.ResponseWriter, req *http.Request) { cancel(); tuftest.Hang(rw, req) })
	s := w.replica()
	_, err := s.Await(ctx)
	w.fails(err, "still being fetched", "trustedRoot")
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	s.Run(ctx) // returns only when the fetch has stopped
}

func TestABadRepositoryGivesNoRootAndLosesNone(t *testing.T) {
	change := func(suffix, from, to string) func(*world) {
		return func(w *world) {
			files := w.tuf.Files()
			for name, data := range files {
				if strings.HasSuffix(name, suffix) {
					files[name] = bytes.Replace(data, []byte(from), []byte(to), 1)
				}
			}
			w.tuf.Intercept(files.Serve)
		}
	}
	for name, c := range map[string]struct {
		spoil func(*world)
		want  string
	}{
		"a changed target":  {change("trusted_root.json", "https", "httpz"), "hash"},
		"changed metadata":  {change("targets.json", `"expires":"2`, `"expires":"3`), "not enough signatures"},
		"another's keys":    {func(w *world) { w.tuf.Intercept(tuftest.New(w, w.second).ServeHTTP) }, "not enough signatures"},
		"expired":           {func(w *world) { w.tuf.Expire() }, "expired"},
		"no root in target": {func(w *world) { w.tuf.Publish([]byte("{}")) }, "trusted_root.json"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.refreshed()
			w.tuf.Publish(w.second)
			c.spoil(w)
			w.fails(s.Refresh(t.Context()), c.want)
			w.gives(s, w.first)
			_, err := storeless(w.tuf.URL, w.tuf.Anchor).Await(t.Context())
			w.fails(err, c.want)
		})
	}
}

func TestAnOlderRootNeverReplacesANewer(t *testing.T) {
	for want, rotates := range map[string]bool{"older root": false, "not enough signatures": true} {
		w := newWorld(t)
		old := w.tuf.Files()
		lagging := w.refreshed()
		if rotates {
			w.tuf.RotateKeys()
		}
		w.tuf.Publish(w.second)
		current := w.refreshed()
		w.tuf.Intercept(old.Serve)
		for _, s := range []*publicroot.Source{current, lagging, w.replica()} {
			w.fails(s.Refresh(t.Context()), want)
			w.gives(s, w.second)
		}
	}
}

func TestASlowReplicaKeepsNoOlderCopy(t *testing.T) {
	w := newWorld(t)
	old := w.tuf.Files()
	w.tuf.Publish(w.second)
	w.tuf.Intercept(func(rw http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.URL.Path, "/targets/") {
			w.tuf.Intercept(nil)
			_ = w.replica().Refresh(req.Context())
		}
		old.Serve(rw, req)
	})
	w.gives(w.refreshed(), w.first)
	w.tuf.Close()
	restarted := w.replica()
	w.fails(restarted.Refresh(t.Context()), "refused")
	w.gives(restarted, w.second)
}

func TestTheRootComesWithoutTheCRD(t *testing.T) {
	w := newWorld(t)
	w.cluster.Refuse(evidence.Resource.Plural, http.StatusNotFound)
	w.gives(w.refreshed(), w.first)
	w.fails(errors.New(w.log.String()), "CRD is not installed")
}

func TestBadSettingsAreNamed(t *testing.T) {
	w := newWorld(t)
	_, err := storeless(w.tuf.URL, w.first).Await(t.Context())
	w.fails(err, "not a TUF root.json")
	_, err = storeless(strings.TrimPrefix(w.tuf.URL, "http://"), w.tuf.Anchor).Await(t.Context())
	w.fails(err, "not an https or http URL")
}

func TestAMirrorsLoginIsSentAndNeverShown(t *testing.T) {
	w := newWorld(t)
	w.tuf.Intercept(func(rw http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password == "hunter2" {
			rw.WriteHeader(http.StatusTeapot)
		}
	})
	o := w.options()
	o.Mirror = strings.Replace(o.Mirror, "//", "//user:hunter2@", 1)
	_, err := publicroot.New(o).Await(t.Context())
	w.fails(err, "418")
	if said := err.Error() + w.log.String(); strings.Contains(said, "hunter2") {
		t.Error(said)
	}
}
