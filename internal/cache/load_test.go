package cache_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"pinner.dev/pinner/internal/cache"
)

type method func(context.Context, string, cache.Loader[string]) (cache.Entry[string], error)

func giving(value string) cache.Loader[string] {
	return func(context.Context) (string, time.Duration, error) { return value, time.Minute, nil }
}

// from waits for its value, and fails if its context has ended by then.
func from(values <-chan string) cache.Loader[string] {
	return func(ctx context.Context) (string, time.Duration, error) {
		value := <-values
		return value, time.Minute, ctx.Err()
	}
}

// call returns once the call for the key "k" has ended or is blocked. The channel
// gets its value or the text of its error.
func call(ctx context.Context, m method, load cache.Loader[string]) <-chan string {
	result := make(chan string, 1)
	go func() {
		entry, err := m(ctx, "k", load)
		if err != nil {
			entry.Value = err.Error()
		}
		result <- entry.Value
	}()
	synctest.Wait()
	return result
}

func expect(t *testing.T, result <-chan string, want string) {
	t.Helper()
	if got := <-result; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func withCache(t *testing.T, test func(*testing.T, stringCache)) {
	synctest.Test(t, func(t *testing.T) { test(t, cache.New[string, string](8, frozen)) })
}

func TestLoadKeepsAValueForItsLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := epoch
		c := cache.New[string, string](1, func() time.Time { return now })
		values := make(chan string)
		first := call(t.Context(), c.Load, from(values))
		now = epoch.Add(time.Second)
		values <- "first"
		expect(t, first, "first")
		want := cache.Entry[string]{Value: "first", At: epoch, Expires: now.Add(time.Minute)}
		if got, _ := c.Get("k"); got != want {
			t.Errorf("holds %v, want %v", got, want)
		}
		expect(t, call(t.Context(), c.Load, giving("second")), "first")
		now = want.Expires
		expect(t, call(t.Context(), c.Load, giving("second")), "second")
	})
}

func TestLoadsOfOneKeyCoalesce(t *testing.T) {
	withCache(t, func(t *testing.T, c stringCache) {
		values := make(chan string)
		first := call(t.Context(), c.Load, from(values))
		second := call(t.Context(), c.Load, giving("own"))
		if other, err := c.Load(t.Context(), "other", giving("own")); err != nil || other.Value != "own" {
			t.Errorf("another key got %v, %v", other, err)
		}
		values <- "shared"
		expect(t, first, "shared")
		expect(t, second, "shared")
	})
}

func TestCancellingOneCallerSparesTheOthers(t *testing.T) {
	withCache(t, func(t *testing.T, c stringCache) {
		ctx, cancel := context.WithCancel(t.Context())
		values := make(chan string)
		starter := call(ctx, c.Load, from(values))
		joiner := call(t.Context(), c.Load, giving("own"))
		cancel()
		expect(t, starter, "context canceled")
		values <- "shared"
		expect(t, joiner, "shared")
	})
}

func TestEndedContextStartsNothing(t *testing.T) {
	withCache(t, func(t *testing.T, c stringCache) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		expect(t, call(ctx, c.Load, giving("loaded")), "context canceled")
		if c.Len() != 0 {
			t.Error("a load ran")
		}
		c.Put("k", "held", time.Minute)
		expect(t, call(ctx, c.Reload, giving("loaded")), "context canceled")
		expect(t, call(ctx, c.Load, giving("loaded")), "held")
	})
}

func TestReloadNeverJoins(t *testing.T) {
	withCache(t, func(t *testing.T, c stringCache) {
		older, newer := make(chan string), make(chan string)
		first := call(t.Context(), c.Reload, from(older))
		second := call(t.Context(), c.Reload, from(newer))
		joiner := call(t.Context(), c.Load, giving("own"))
		older <- "older"
		expect(t, first, "older")
		newer <- "newer"
		expect(t, second, "newer")
		expect(t, joiner, "newer")
		expect(t, call(t.Context(), c.Load, giving("own")), "newer")
		expect(t, call(t.Context(), c.Reload, giving("own")), "own")
	})
}

func TestSlowLoadKeepsWhatIsNewer(t *testing.T) {
	for name, overtake := range map[string]func(*testing.T, stringCache){
		"Reload": func(t *testing.T, c stringCache) { expect(t, call(t.Context(), c.Reload, giving("newer")), "newer") },
		"Put":    func(_ *testing.T, c stringCache) { c.Put("k", "newer", time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			withCache(t, func(t *testing.T, c stringCache) {
				values := make(chan string)
				slow := call(t.Context(), c.Load, from(values))
				overtake(t, c)
				values <- "older"
				expect(t, slow, "older")
				expect(t, call(t.Context(), c.Load, giving("own")), "newer")
			})
		})
	}
}

func TestFailedLoadReachesEveryCallerAndIsNotKept(t *testing.T) {
	for want, fail := range map[string]func() error{
		"refused":                               func() error { return errors.New("refused") },
		"internal error: boom":                  func() error { panic("boom") },
		"internal error: a load did not return": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(want, func(t *testing.T) {
			withCache(t, func(t *testing.T, c stringCache) {
				c.Put("k", "stale", 0)
				release := make(chan struct{})
				starter := call(t.Context(), c.Load, func(context.Context) (string, time.Duration, error) {
					<-release
					return "partial", time.Minute, fail()
				})
				joiner := call(t.Context(), c.Load, giving("own"))
				close(release)
				expect(t, starter, want)
				expect(t, joiner, want)
				if held, _ := c.Stale("k"); held.Value != "stale" {
					t.Errorf("holds %q, want the stale value", held.Value)
				}
				expect(t, call(t.Context(), c.Load, giving("retried")), "retried")
			})
		})
	}
}
