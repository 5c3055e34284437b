package cache_test

import (
	"slices"
	"testing"
	"time"

	"pinner.dev/pinner/internal/cache"
)

type stringCache = cache.Cache[string, string]

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// frozen stands for a clock too coarse to tell two calls apart.
func frozen() time.Time { return epoch }

func TestExpiry(t *testing.T) {
	now := epoch
	c := cache.New[string, string](1, func() time.Time { return now })
	c.Put("k", "v", time.Minute)
	want := cache.Entry[string]{Value: "v", At: epoch, Expires: epoch.Add(time.Minute)}
	for age, fresh := range map[time.Duration]bool{0: true, time.Minute - 1: true, time.Minute: false, time.Hour: false} {
		now = epoch.Add(age)
		if got, ok := c.Get("k"); ok != fresh || ok && got != want {
			t.Errorf("Get after %v = %v, %v; want fresh = %v", age, got, ok, fresh)
		}
		if got, ok := c.Stale("k"); !ok || got != want {
			t.Errorf("Stale after %v = %v, %v; want %v", age, got, ok, want)
		}
	}
}

func TestEviction(t *testing.T) {
	isB := func(e cache.Entry[string]) bool { return e.Value == "b" }
	for name, tc := range map[string]struct {
		then func(stringCache)
		want []string
	}{
		"the oldest goes":      {func(c stringCache) { c.Put("c", "c", 0) }, []string{"b", "c"}},
		"reading is use":       {func(c stringCache) { c.Get("a"); c.Put("c", "c", 0) }, []string{"a", "c"}},
		"growing":              {func(c stringCache) { c.Resize(3); c.Put("c", "c", 0) }, []string{"a", "b", "c"}},
		"shrinking stops at 1": {func(c stringCache) { c.Resize(0) }, []string{"b"}},
		"Remove":               {func(c stringCache) { c.Remove("a"); c.Remove("c") }, []string{"b"}},
		"RemoveIf":             {func(c stringCache) { c.RemoveIf("a", isB); c.RemoveIf("b", isB) }, []string{"a"}},
	} {
		c := cache.New[string, string](2, frozen)
		c.Put("a", "a", time.Hour)
		c.Put("b", "b", time.Hour)
		tc.then(c)
		got := slices.DeleteFunc([]string{"a", "b", "c"}, func(key string) bool { _, ok := c.Stale(key); return !ok })
		if !slices.Equal(got, tc.want) || c.Len() != len(tc.want) {
			t.Errorf("%s: holds %v with Len %d, want %v", name, got, c.Len(), tc.want)
		}
	}
}

func TestSizeZeroHoldsOne(t *testing.T) {
	c := cache.New[string, string](0, frozen)
	c.Put("a", "a", time.Hour)
	c.Put("b", "b", time.Hour)
	if c.Len() != 1 {
		t.Errorf("Len = %d, want 1", c.Len())
	}
}
