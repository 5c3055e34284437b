package main

import (
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
)

func TestScanCountsOffLockOnlyIfThereIsAnyOrItIsAskedFor(t *testing.T) {
	a, b := digest.FromString("a"), digest.FromString("b")
	cluster := scannedCluster(t, "prod/web=a.test/web:1@"+a.String(), "staging/web=a.test/web:1@"+a.String())
	var object lock.Object
	object.Namespace, object.Name = "prod", "images"
	object.Spec.Images = []lock.Entry{{Image: "a.test/web:1", Digest: b}}
	cluster.Put(lock.Resource, &object)
	for args, want := range map[string]outcome{
		"-n prod":                    {Code: 1, Stdout: "0 mixed, 1 off-lock, moved"},
		"-n prod -o json":            {Code: 1, Stdout: `"offLock": 1`},
		"-n staging":                 {Stdout: "0 mixed, moved"},
		"-n staging --only off-lock": {Stdout: "Workloads: 0 off-lock."},
	} {
		got := execute(t, strings.Fields("scan --offline "+args)...)
		if got.Code != want.Code || !strings.Contains(got.Stdout, want.Stdout) {
			t.Errorf("%s: want %+v in %+v", args, want, got)
		}
	}
}
