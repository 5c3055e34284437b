package htmlpage

import (
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"golang.org/x/net/html"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/policy"
)

func TestThePageShowsScopesAndWaivers(t *testing.T) {
	build := digest.FromString("build")
	file, err := policy.Parse([]byte(`
signers: {ci: {github: {repository: acme/app}}}
verify: [{name: signed, images: a.io, exclude: a.io/old, selector: {matchLabels: {tier: prod}}, actions: Warn, signedBy: ci}]
exceptions: [{name: ticket, digests: "` + build.String() + `", effect: Waive, waive: [signed, NotLocked]}]`))
	if err != nil {
		t.Fatal(err)
	}
	p := &page{Audit: &audit.Audit{Report: &audit.Report{}, Policy: policy.New(file)}}
	for i, d := range []digest.Digest{build, build, digest.FromString("other")} {
		img := audit.AuditedImage{Image: "a.io/app:1", Digest: d}
		img.Namespace, img.Name = "shop", strings.Repeat("a", 1+i/2)
		p.Images = append(p.Images, img)
	}
	var texts []string
	for n := range (*html.Node)(el("div", p.exceptions(), p.policy())).Descendants() {
		texts = append(texts, n.Data)
	}
	for _, want := range []string{
		"lifts only signed, NotLocked", "only " + build.String(), "1 workload",
		"signed: ", "except a.io/old", "where the namespace's labels fit tier=prod", "at most: Warn",
	} {
		if !slices.Contains(texts, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
