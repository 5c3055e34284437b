package server_test

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/service/api"
)

func batchOf(n int) string {
	return `{"images":["REG/app:1"` + strings.Repeat(`,"REG/app:1"`, n-1) + `]}`
}

func TestBatch(t *testing.T) {
	f := start(t, "")
	const pinned = "registry REG/app:1@DIGEST"
	for _, c := range []struct {
		name, query, body string
		status, lookups   int
		results           []string // the source and the reference, or the message
	}{
		{"empty", "", `{"images":[]}`, 200, 0, nil},
		{"full", "", batchOf(api.MaxBatch), 200, 1, slices.Repeat([]string{pinned}, api.MaxBatch)},
		{"maxAge", "", `{"images":["REG/app:1"],"maxAge":"1m"}`, 200, 0, []string{"cache REG/app:1@DIGEST"}},
		{"the query wins", "?maxAge=0s", `{"images":["REG/app:1"],"maxAge":"1m"}`, 200, 1, []string{pinned}},
		{"anyTag", "", `{"images":["REG/app"],"anyTag":true}`, 200, 1, []string{"registry REG/app:latest@DIGEST"}},
		{"anyTag in the query", "?anyTag=true", `{"images":["REG/app"]}`, 200, 1, []string{"registry REG/app:latest@DIGEST"}},
		{"failures in place", "", `{"images":["REG/app:2","REG/app","REG/app:1","foreign.example/app:1","REG/app@` + given + `"]}`, 422, 2, []string{
			`image "REG/app:2": ` + missing, `image "REG/app": ` + latest, pinned, `image "foreign.example/app:1": ` + foreign, "given REG/app@" + given,
		}},
	} {
		reply := f.call(t, http.MethodPost, "/v1/resolve"+c.query, c.body)
		var got []string
		for _, r := range decode[api.Results](t, reply).Results {
			got = append(got, cmp.Or(r.Message, string(r.Source)+" "+r.Pinned))
		}
		equal(t, c.name+": results", strings.Join(got, "\n"), f.expand(strings.Join(c.results, "\n")))
		equal(t, c.name+": status", reply.Status, c.status)
		equal(t, c.name+": lookups", f.registry.Counts().Heads, c.lookups)
	}
}

func TestMalformedBatchNamesTheCause(t *testing.T) {
	f := start(t, "")
	const undecodable = `the body is not {"images": [...]}: ...`
	for _, c := range []struct{ query, body, detail string }{
		{"", ``, "the body is empty"},
		{"", `{}`, "images is missing"},
		{"", `["REG/app:1"]`, undecodable},
		{"", `{"images":"REG/app:1"}`, undecodable},
		{"", `{"images":[],"arch":"arm64"}`, undecodable},
		{"", `{"images":[],"maxAge":60}`, undecodable},
		{"", `{"images":[],"platform":"arm64"}`, `platform "arm64" is not os/architecture[/variant], such as linux/arm64`},
		{"", batchOf(api.MaxBatch + 1), "a batch holds at most 1000 images, not 1001"},
		{"?image=REG/app:1", `{"images":[]}`, `parameter "image": is unknown; the parameters are image (GET only), maxAge, platform, anyTag and namespace`},
	} {
		isProblem(t, f.call(t, http.MethodPost, "/v1/resolve"+c.query, c.body), http.StatusBadRequest, "BadRequest", c.detail)
	}
	equal(t, "requests", f.registry.Counts().Total(), 0)
}
