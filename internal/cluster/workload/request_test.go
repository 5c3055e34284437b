package workload_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

func TestEveryKindHasItsPodSpec(t *testing.T) {
	want := []workload.Image{
		{Field: workload.InitContainers, Name: "i", Written: "init:1"},
		{Field: workload.Containers, Name: "a", Written: "app:1"},
		{Field: workload.Containers, Index: 1, Name: "b"},
		{Field: workload.Volumes, Index: 1, Name: "a", Written: "data:1"},
	}
	for _, tc := range kinds {
		t.Run(tc.kind, func(t *testing.T) {
			request := mustDecode(t, review(tc.group, tc.kind, "CREATE", `"object":`+tc.object))
			kind, ok := request.Workload()
			if !ok || string(kind) != tc.kind {
				t.Fatalf("Workload = %s, %v", kind, ok)
			}
			if diff := cmp.Diff(want, request.Changed(kind)); diff != "" {
				t.Errorf("images (-want +got):\n%s", diff)
			}
			if got := kind.BreakGlass(request.Object); got != "why" {
				t.Errorf("BreakGlass = %q", got)
			}
			if empty := new(workload.Object); len(kind.PodSpec(empty).Images()) != 0 || kind.BreakGlass(empty) != "" {
				t.Error("an empty object has images or an annotation")
			}
			at := json.RawMessage(tc.object)
			for _, key := range kind.SpecPath() {
				var members map[string]json.RawMessage
				if err := json.Unmarshal(at, &members); err != nil {
					t.Fatal(err)
				}
				at = members[key]
			}
			if string(at) != podSpec {
				t.Errorf("SpecPath leads to %s", at)
			}
		})
	}
}

func TestUpdateChanges(t *testing.T) {
	const (
		a1, a2, b1 = `{"name":"a","image":"x:1"}`, `{"name":"a","image":"x:2"}`, `{"name":"b","image":"y:1"}`
		debug      = "ephemeralcontainers"
	)
	for name, tc := range map[string]struct{ subresource, before, after, want string }{
		"nothing":      {"", `"containers":[` + a1 + `]`, `"containers":[` + a1 + `]`, ""},
		"order":        {"", `"containers":[` + a1 + `,` + b1 + `]`, `"containers":[` + b1 + `,` + a1 + `]`, ""},
		"a removal":    {"", `"containers":[` + a1 + `,` + b1 + `]`, `"containers":[` + b1 + `]`, ""},
		"one image":    {"", `"containers":[` + a1 + `,` + b1 + `]`, `"containers":[` + b1 + `,` + a2 + `]`, "/spec/containers/1/image x:1>x:2;"},
		"the spelling": {"", `"containers":[` + a1 + `]`, `"containers":[{"name":"a","image":"library/x:1"}]`, "/spec/containers/0/image x:1>library/x:1;"},
		"a new name":   {"", `"containers":[` + a1 + `]`, `"containers":[{"name":"b","image":"x:1"}]`, "/spec/containers/0/image >x:1;"},
		"no image yet": {"", ``, `"initContainers":[{"name":"a"}]`, "/spec/initContainers/0/image >;"},
		"a volume named as a container": {"", `"containers":[` + a1 + `]`, `"volumes":[{"name":"a","image":{"reference":"x:1"}}]`,
			"/spec/volumes/0/image/reference >x:1;"},
		"a second debugger": {debug, `"ephemeralContainers":[` + a1 + `]`, `"ephemeralContainers":[` + b1 + `,` + a1 + `]`,
			"/spec/ephemeralContainers/0/image >y:1;"},
		"what debugging discards": {debug, `"containers":[` + a1 + `]`, `"containers":[` + a2 + `]`, ""},
	} {
		request := mustDecode(t, review("", "Pod", "UPDATE",
			fmt.Sprintf(`"subResource":%q,"oldObject":{"spec":{%s}},"object":{"spec":{%s}}`, tc.subresource, tc.before, tc.after)))
		kind, ok := request.Workload()
		var got string
		for _, i := range request.Changed(kind) {
			got += i.Pointer() + " " + i.Stored + ">" + i.Written + ";"
		}
		if !ok || got != tc.want {
			t.Errorf("%s: got %q (workload: %v), want %q", name, got, ok, tc.want)
		}
	}
}

func TestMirrorPodNeedsANode(t *testing.T) {
	const mirror = `"kubernetes.io/config.mirror":""`
	for _, tc := range []struct {
		annotation, user, group string
		want                    bool
	}{
		{mirror, "system:node:n1", "system:nodes", true},
		{"", "system:node:n1", "system:nodes", false},
		{mirror, "alice", "system:nodes", false},
		{mirror, "system:node:n1", "system:masters", false},
	} {
		request := mustDecode(t, review("", "Pod", "CREATE",
			fmt.Sprintf(`"userInfo":{"username":%q,"groups":[%q]},"object":{"metadata":{"annotations":{%s}}}`, tc.user, tc.group, tc.annotation)))
		if got := request.IsMirrorPod(); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestObjectName(t *testing.T) {
	for members, want := range map[string]string{
		`"name":"a","object":{"metadata":{"name":"b"}}`:          "a",
		`"object":{"metadata":{"name":"b","generateName":"c-"}}`: "b",
		`"object":{"metadata":{"generateName":"c-"}}`:            "c-",
		`"object":{}`:   "",
		`"object":null`: "",
	} {
		if got := mustDecode(t, review("", "ConfigMap", "CREATE", members)).ObjectName(); got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestController(t *testing.T) {
	const bystander = `{"apiVersion":"batch/v1","kind":"Job"}`
	for owners, want := range map[string]workload.Kind{
		bystander: "",
		bystander + `,{"apiVersion":"apps/v1","kind":"ReplicaSet","controller":true}`: workload.ReplicaSet,
		`{"apiVersion":"v1","kind":"ReplicationController","controller":true}`:        workload.ReplicationController,
		`{"apiVersion":"apps.kruise.io/v1","kind":"StatefulSet","controller":true}`:   "",
	} {
		owner, found := mustDecode(t, createPod(`{"metadata":{"ownerReferences":[`+owners+`]}}`)).Object.Meta().Controller()
		if kind, builtin := owner.BuiltinKind(); found != (owners != bystander) || builtin != (want != "") || builtin && kind != want {
			t.Errorf("%s: got %+v, %v, built in: %v", owners, owner, found, builtin)
		}
	}
}

func TestPullIdentity(t *testing.T) {
	for spec, want := range map[string][]string{
		`{}`: {"default"},
		`{"serviceAccountName":"ci","imagePullSecrets":[{"name":"a"},{},{"name":"b"}]}`: {"ci", "a", "b"},
	} {
		s := workload.Pod.PodSpec(mustDecode(t, createPod(`{"spec":`+spec+`}`)).Object)
		if got := append([]string{s.ServiceAccount()}, s.PullSecrets()...); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	for field, want := range map[workload.Field]struct{ noun, key string }{
		workload.InitContainers:      {"init container", "a"},
		workload.Containers:          {"container", "a"},
		workload.EphemeralContainers: {"ephemeral container", "a"},
		workload.Volumes:             {"volume", "volume/a"},
	} {
		i := workload.Image{Field: field, Name: "a", Written: "x\n"}
		if got := i.Locate(verdict.Found(image.Problemf(image.NotFound, "push it"))).Message; got != want.noun+` "a", image "x\n": NotFound: push it` || i.Key() != want.key {
			t.Errorf("%s: got %s with the key %s", field, got, i.Key())
		}
	}
}
