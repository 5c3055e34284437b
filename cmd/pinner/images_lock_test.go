package main

import (
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
)

func TestImagesPrintsALockWithNoNamespace(t *testing.T) {
	a, b := digest.FromString("a").String(), digest.FromString("b").String()
	scannedCluster(t, "staging/web=a.test/web:1@"+a, "staging/api=a.test/api:2@"+b, "staging/bare=a.test/bare@"+a, "prod/web=a.test/web:1@"+b)
	equal(t, "one namespace", execute(t, "images", "-n", "staging", "--offline", "-o", "lock"), outcome{
		Stdout: `apiVersion: pinner.dev/v1alpha1
kind: ImageLock
metadata:
  name: images
spec:
  images:
    - {image: "a.test/api:2", digest: "` + b + `"}
    - {image: "a.test/web:1", digest: "` + a + `"}
`,
		Stderr: "Left out:\n  staging/Pod/bare, app: a.test/bare@" + a + ": the image has no tag, and a lock lists tags\n",
	})

	both := execute(t, "images", "--offline", "-o", "lock")
	equal(t, "two digests", outcome{Code: both.Code, Stdout: both.Stdout}, outcome{Code: 2})
	for _, want := range []string{"staging/Pod/web", "is " + a + " here", "prod/Pod/web", "is " + b + " here"} {
		if !strings.Contains(both.Stderr, want) {
			t.Errorf("%q is not in:\n%s", want, both.Stderr)
		}
	}
	equal(t, "a mistyped namespace", execute(t, "images", "-n", "stagign", "-o", "lock"),
		outcome{Code: 2, Stderr: "Left out:\n  there is no namespace stagign\npinner: no lock was written, as there are no images to lock in namespace stagign\n"})
	equal(t, "with --digest", execute(t, "images", "--digest", a, "-o", "lock"), refusal("-o lock takes no --digest, --package or --vulnerability; select with -n and -l"))
}
