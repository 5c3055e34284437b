package inventory

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pinner.dev/pinner/internal/cluster/workload"
)

func TestATableHoldsWhatAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got table[int]
	want := map[key][]int{}
	for step := range 20_000 {
		k, values := key(random.IntN(3000)), []int{step, -step}[:random.IntN(3)]
		if got.set(k, values...); !slices.Equal(slices.Collect(got.of(k)), values) {
			t.Fatalf("step %d: key %d does not have %v", step, k, values)
		}
		want[k] = values
	}
	for k, value := range got.all() {
		if !slices.Contains(want[k], value) {
			t.Fatalf("key %d has %d, want %v", k, value, want[k])
		}
	}
	for k, values := range want {
		before := got.len
		if got.set(k); before-got.len != len(values) {
			t.Fatalf("key %d had %d values, want %v", k, before-got.len, values)
		}
	}
	if got.len != 0 || len(got.buckets) < 2 {
		t.Errorf("%d rows are left in %d buckets", got.len, len(got.buckets))
	}
}

// fill gives every field a value that is not zero. It panics on one that is not exported, which packing would lose.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("cut in the middle of \xc3")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(7)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.ValueOf(workload.Notes{"a": "1", "b": "2", "c": "3"}))
	default:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1e9, 1)))
			return
		}
		for _, field := range v.Fields() {
			fill(field)
		}
	}
}

func mustSurvivePacking[T any](t *testing.T) {
	t.Helper()
	value := new(T)
	fill(reflect.ValueOf(value).Elem())
	if diff := cmp.Diff(value, pack(value).unpack()); diff != "" {
		t.Error(diff)
	}
	for first, tries := pack(value), 0; tries < 20; tries++ {
		if pack(value) != first {
			t.Fatalf("a %T packs in two ways", value)
		}
	}
}

func TestPackingLosesNoField(t *testing.T) {
	mustSurvivePacking[controller](t)
	mustSurvivePacking[podState](t)
}

func TestPodsThatGoLeaveNothingBehind(t *testing.T) {
	random, inv := rand.New(rand.NewPCG(3, 4)), New(Options{Now: time.Now})
	object := func(name int, image string) []byte {
		return fmt.Appendf(nil, `{"metadata": {"namespace": "team", "name": "%d", "ownerReferences": [{"kind": "Other", "name": "o", "uid": "o", "controller": true}]},
			"spec": {"nodeName": "node-%d", "containers": [{"name": "c", "image": %s}]}, "status": {"phase": %q}}`,
			name, random.IntN(5), image, []string{"Pending", "Running"}[random.IntN(2)])
	}
	images := map[int]string{}
	for range 3000 {
		name, image := random.IntN(100), []string{`"a:1"`, `"a:2"`, `["no text"]`, `""`}[random.IntN(4)]
		images[name] = image
		inv.apply(Pods, object(name, image), image != `""`)
	}
	got, want := map[string]int{}, map[string]int{}
	snapshot := inv.Snapshot("team")
	for _, g := range snapshot.Workloads[0].Pods {
		got[g.Images[0].Written] += g.Count
	}
	got["no text"] = len(snapshot.Unread)
	for name, image := range images {
		if image != `""` {
			want[strings.Trim(image, `"[]`)]++
		}
		inv.apply(Pods, object(name, image), false)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(inv.Names()) > 0 || inv.nodes.numbers.len > 0 {
		t.Errorf("the namespaces %v and %d nodes are still held", inv.Names(), inv.nodes.numbers.len)
	}
}
