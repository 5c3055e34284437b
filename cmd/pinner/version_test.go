package main

import (
	"fmt"
	"runtime"
	"testing"

	"pinner.dev/pinner/internal/record/version"
)

func TestVersion(t *testing.T) {
	v := version.Get()
	equal(t, "text", execute(t, "version"), outcome{Stdout: fmt.Sprintf("pinner %s (commit %s, %s)\n", v.Version, v.Commit, runtime.Version())})
	equal(t, "json", execute(t, "version", "-o", "json"), outcome{
		Stdout: fmt.Sprintf("{\n  \"version\": %q,\n  \"commit\": %q,\n  \"go\": %q\n}\n", v.Version, v.Commit, runtime.Version()),
	})
}
