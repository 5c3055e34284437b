package sighting_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/kubetest"
)

func sightOf(tag, build string) sighting.Sight {
	ref, _ := image.Parse("registry.example/app:" + tag)
	return sighting.Sight{Tag: ref, Digest: digest.FromString(build), Namespace: "team", LongestAge: 100 * time.Hour}
}

func TestReplicasAgreeOnAFirstSight(t *testing.T) {
	cluster := kubetest.New(t)
	cluster.Keep(sighting.Resource)
	times := make([]time.Time, 4)
	var replicas sync.WaitGroup
	for i := range times {
		replicas.Go(func() {
			store := sighting.New(cluster.Client, "own", func() time.Time { return time.Unix(int64(1e9+i), 0) })
			if seen, err := store.Note(t.Context(), sightOf("1", "a")); err == nil && len(seen.Digests) == 1 {
				times[i] = seen.Digests[0].FirstSeen
			}
		})
	}
	if replicas.Wait(); times[0].IsZero() || len(slices.CompactFunc(times, time.Time.Equal)) != 1 {
		t.Errorf("the replicas have %v", times)
	}
}

func TestNoNumberOfPushesCrowdsOutWhatIsOldEnough(t *testing.T) {
	var tag *sighting.Tag
	for hour := range 1000 {
		now := time.Unix(0, 0).Add(time.Duration(hour) * time.Hour)
		sight := sightOf("1", fmt.Sprint(hour))
		tag = tag.With(sight, now)
		newest := tag.Digests[0].FirstSeen
		for _, one := range tag.Digests {
			if now.Sub(one.FirstSeen) >= sight.LongestAge {
				newest = one.FirstSeen
			}
		}
		isStandingIn := tag.Digests[0].IsFirst || now.Sub(newest) >= sight.LongestAge
		if len(tag.Digests) > sighting.MaxDigests || tag.Find(sight.Digest) < 0 || !isStandingIn || now.Sub(newest) > 2*sight.LongestAge {
			t.Fatalf("at hour %d the tag has %+v", hour, tag.Digests)
		}
	}
}

func TestAnOldAnswerDoesNotMoveTheTagBack(t *testing.T) {
	now := time.Now()
	old := sightOf("1", "a")
	tag := (*sighting.Tag)(nil).With(old, now).With(sightOf("1", "b"), now.Add(time.Minute))
	if old.AskedAt = now; !tag.Knows(old) {
		t.Error("a cached answer counts as a move")
	}
	if old.AskedAt = now.Add(time.Hour); tag.Knows(old) || tag.With(old, old.AskedAt).Digests[1] != tag.Digests[0] {
		t.Error("a move back is lost, or has restarted the clock")
	}
}

func TestTheStoreIsBoundedAndCollected(t *testing.T) {
	cluster, now := kubetest.New(t), time.Now()
	cluster.Keep(sighting.Resource)
	open := func() *sighting.Store {
		store := sighting.New(cluster.Client, "own", func() time.Time { return now })
		store.Load(t.Context())
		return store
	}
	note := func(store *sighting.Store, sight sighting.Sight) {
		t.Helper()
		if _, err := store.Note(t.Context(), sight); err != nil {
			t.Fatal(err)
		}
	}
	store := open()
	for i := range sighting.MaxTagsOfNamespace {
		note(store, sightOf(fmt.Sprint(i), "a"))
	}
	store, more := open(), sightOf("more", "a")
	if _, err := store.Note(t.Context(), more); err == nil || !strings.Contains(err.Error(), "this namespace has added") {
		t.Errorf("one tag too many gave %v", err)
	}
	note(store, sightOf("0", "b"))
	more.Namespace = "other"
	note(store, more)

	now = now.Add(sighting.Grace)
	note(store, sightOf("1", "a"))
	now = now.Add(time.Hour)
	if err := open().Collect(t.Context(), 2*time.Hour); err != nil || open().Len() != sighting.MaxTagsOfNamespace+1 {
		t.Errorf("within the age: %v, and %d are left", err, open().Len())
	}
	if err := open().Collect(t.Context(), time.Hour); err != nil || open().Len() != 1 {
		t.Errorf("after it: %v, and %d are left", err, open().Len())
	}
}
