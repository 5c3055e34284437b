package fair

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
)

const whole = 32

func newRoom() *Room[string] {
	return New[string](func(_, total int64) bool { return total <= whole })
}

func TestAFreedSlotGoesToTheTenantWithTheFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := newRoom()
		for i := range whole {
			slots.Take(t.Context(), fmt.Sprint(i), 1)
		}
		ctx, cancel := context.WithCancel(t.Context())
		served := make(chan string, 3)
		for _, tenant := range []string{"0", "early", "late"} {
			go func() {
				if slots.Take(ctx, tenant, 1) {
					served <- tenant
				}
			}()
			synctest.Wait()
		}
		for i, want := range []string{"early", "late"} {
			slots.Release(fmt.Sprint(i+1), 1)
			if got := <-served; got != want {
				t.Errorf("%s was served, want %s", got, want)
			}
		}
		cancel()
		synctest.Wait()
		if len(served) > 0 || slots.used != whole || len(slots.tenants) != whole {
			t.Errorf("after giving up: %d served, %d slots used by %d tenants", len(served), slots.used, len(slots.tenants))
		}
	})
}

func TestWhatFitsPassesWhatDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newRoom()
		room.Take(t.Context(), "a", whole-2)
		go room.Take(t.Context(), "b", 3)
		synctest.Wait()
		room.Take(t.Context(), "b", 2)
		if room.used != whole {
			t.Errorf("%d are used before the release", room.used)
		}
		room.Release("a", whole-2)
		if room.used != 3+2 {
			t.Errorf("%d are used after the release", room.used)
		}
	})
}

func TestALineIsBoundedAndIdleTenantsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newRoom()
		room.Take(t.Context(), "a", whole)
		ctx, cancel := context.WithCancel(t.Context())
		for range maxWaiting {
			go room.Take(ctx, "b", 1)
		}
		synctest.Wait()
		if room.Take(ctx, "b", 1) {
			t.Error("a full line took one more")
		}
		cancel()
		synctest.Wait()
		room.Release("a", whole)
		if room.used != 0 || len(room.tenants) != 0 {
			t.Errorf("%d are used by %d tenants", room.used, len(room.tenants))
		}
	})
}
