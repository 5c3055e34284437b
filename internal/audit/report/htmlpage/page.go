package htmlpage

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the style sheet
	"encoding/base64"
	"io"
	"time"

	"golang.org/x/net/html"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/verdict"
)

//go:embed style.css
var styleSheet string

// Origin says where a page comes from.
type Origin struct {
	// Cluster is the cluster's name in the kubeconfig, or else its host.
	Cluster string
	// Version is pinner's.
	Version string
}

// page is an audit, and the sums that several sections show.
type page struct {
	*audit.Audit
	Origin
	total                  group
	namespaces, registries []*group
}

// Write writes the whole page.
func Write(w io.Writer, result *audit.Audit, origin Origin) error {
	p := &page{Audit: result, Origin: origin}
	for i := range result.Images {
		p.total.add(&result.Images[i])
	}
	p.namespaces = groupBy(result.Images, func(img *audit.AuditedImage) string { return img.Namespace })
	p.registries = groupBy(result.Images, func(img *audit.AuditedImage) string { return cmp.Or(img.Registry, "(malformed)") })

	body := el("body", p.header(), el("main", p.summary(), p.findings(), p.exceptions(), p.inventory(), p.unchecked(), p.policy()))
	return render(w, "Image audit of "+p.Cluster+", "+p.Time.UTC().Format(time.DateOnly), body)
}

func render(w io.Writer, title string, body *node) error {
	document := &node{Type: html.DocumentNode}
	document.add(&node{Type: html.DoctypeNode, Data: "html"}, el("html", head(title), body).set("lang", "en"))
	return html.Render(w, (*html.Node)(document))
}

// head tells the browser to load and run nothing but this one style sheet.
func head(title string) *node {
	hash := sha256.Sum256([]byte(styleSheet))
	allowed := "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	return el("head",
		el("meta").set("charset", "utf-8"),
		el("meta").set("http-equiv", "Content-Security-Policy").set("content", allowed),
		el("meta").set("name", "viewport").set("content", "width=device-width, initial-scale=1"),
		say("title", title),
		el("style", &node{Type: html.TextNode, Data: styleSheet}),
	)
}

func (p *page) header() *node {
	return el("header",
		say("p.kicker", "Container image audit"),
		say("h1", p.Cluster),
		el("dl.facts",
			fact("Scanned", text(p.Time.UTC().Format("2 January 2006, 15:04 UTC"))),
			fact("Scope", text(report.Place(p.Scope))),
			fact("Policy", link("policy", p.revision())),
			fact("Made by", text("pinner "+p.Version)),
		),
		el("nav",
			link("summary", text("Summary")), link("findings", text("Findings")), link("exceptions", text("Exceptions")),
			link("inventory", text("Inventory")), link("unchecked", text("Not checked")), link("policy", text("Policy")),
		),
	)
}

func fact(name string, value ...*node) *node { return el("div", say("dt", name), el("dd", value...)) }

func workloadCell(id verdict.Workload) *node {
	return el("td", say("b", id.Name), say("small", id.Kind+" in "+id.Namespace))
}
