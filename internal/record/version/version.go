// Package version says which build this is.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// Set with -ldflags -X where the build cannot see the repository.
var release, commit string

// Info identifies a build.
type Info struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Go      string `json:"go"`
}

// Get prefers what the linker was told to what the Go toolchain stamped.
func Get() Info {
	stamped := Info{Version: "devel", Commit: "unknown"}
	if build, ok := debug.ReadBuildInfo(); ok {
		if v := build.Main.Version; v != "" && v != "(devel)" {
			stamped.Version = v
		}
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				stamped.Commit = setting.Value
			}
		}
	}
	return Info{Version: cmp.Or(release, stamped.Version), Commit: cmp.Or(commit, stamped.Commit), Go: runtime.Version()}
}

// UserAgent names pinner to registries and API servers.
func UserAgent() string { return "pinner/" + Get().Version }
