package htmlpage

import (
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"pinner.dev/pinner/internal/record/output"
)

// longestText bounds one text, since an image's name can be as long as its pod.
const longestText = 2000

// node is an element or a text. A nil node is left out of its parent.
type node html.Node

// el makes an element from a selector such as "td" or "td.number.muted".
func el(selector string, children ...*node) *node {
	tag, classes, hasClasses := strings.Cut(selector, ".")
	n := &node{Type: html.ElementNode, Data: tag}
	if hasClasses {
		n.set("class", strings.ReplaceAll(classes, ".", " "))
	}
	return n.add(children...)
}

// say makes an element that holds only a text, or nil for an empty one.
func say(selector, words string) *node {
	if words == "" {
		return nil
	}
	return el(selector, text(words))
}

// text shows control characters as escapes, so that none can hide or reorder a name.
func text(words string) *node {
	return &node{Type: html.TextNode, Data: output.Printable(output.Shorten(words, longestText))}
}

func (n *node) add(children ...*node) *node {
	for _, child := range children {
		if child != nil {
			(*html.Node)(n).AppendChild((*html.Node)(child))
		}
	}
	return n
}

func (n *node) set(attribute, value string) *node {
	n.Attr = append(n.Attr, html.Attribute{Key: attribute, Val: value})
	return n
}

func link(id string, children ...*node) *node { return el("a", children...).set("href", "#"+id) }

func section(id, title string, children ...*node) *node {
	return el("section", say("h2", title)).set("id", id).add(children...)
}

// table has a column for each heading. The style sheet gives their widths by the class.
func table(class string, headings []string, rows []*node) *node {
	head := el("tr")
	for _, heading := range headings {
		head.add(say("th", heading).set("scope", "col"))
	}
	return el("div.scrolls", el("table."+class, el("thead", head), el("tbody", rows...)))
}

// foldedTable shows the first rows, and has the others one click away. All of them print.
func foldedTable(class string, headings []string, rows []*node, shown int) *node {
	const fewestFolded = 4
	if len(rows) < shown+fewestFolded {
		return table(class, headings, rows)
	}
	more := el("details.more", say("summary", number(len(rows)-shown)+" more"), table(class, headings, rows[shown:]))
	return el("div", table(class, headings, rows[:shown]), more)
}

// number writes 12,345.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// count writes "1 pod" or "1,200 pods".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}
