// Package htmlpage renders an audit as one HTML file, which needs no script and no network.
//
// The page is built as a tree of nodes, and x/net/html writes it out. A string can only
// become a text node or an attribute's value, so a name from the cluster is never markup.
// html/template would do as well, but a program that executes a template keeps every
// exported method of every library, which makes the binary far larger.
package htmlpage
