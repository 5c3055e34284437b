package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const repositoryRoot = "../.."

var updateManual = flag.Bool("update", false, "rewrite the generated blocks of the manual")

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(repositoryRoot, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return pages
}

func TestManualReferenceIsCurrent(t *testing.T) {
	const begin, end = "<!-- generated: make reference -->\n\n", "\n<!-- end -->\n"
	for page, want := range map[string]string{
		"serve.md":       flagReference(),
		"metrics.md":     metricReference(t),
		"policy-keys.md": policyReference(t),
	} {
		path := filepath.Join(repositoryRoot, "docs", page)
		before, rest, _ := strings.Cut(readText(t, path), begin)
		got, after, found := strings.Cut(rest, end)
		switch {
		case !found:
			t.Errorf("%s has no generated block", page)
		case got == want:
		case !*updateManual:
			t.Errorf("%s is out of date; run make reference", page)
		default:
			if err := os.WriteFile(path, []byte(before+begin+want+end+after), 0o600); err != nil {
				t.Error(err)
			}
		}
	}
}

// referenceItem is one line of a list. It escapes what Markdown would take for emphasis.
func referenceItem(name, note, text string) string {
	if note != "" {
		note = " (" + note + ")"
	}
	return fmt.Sprintf("- `%s`%s: %s\n", name, note, strings.ReplaceAll(text, "*", `\*`))
}

func flagReference() string {
	var list strings.Builder
	newServe().Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		var note string
		if value := strings.Trim(f.DefValue, "[]"); value != "" && value != "false" && value != "0" {
			note = "`" + value + "`"
		}
		_, usage := pflag.UnquoteUsage(f)
		list.WriteString(referenceItem("--"+f.Name, note, usage))
	})
	return list.String()
}

// metricReference reads the source, since no one replica exports every metric. A metric is
// declared by a call whose string literals are its name, its help text and its labels.
func metricReference(t *testing.T) string {
	t.Helper()
	var items []string
	declarations := func(node ast.Node) bool {
		call, isCall := node.(*ast.CallExpr)
		if !isCall {
			return true
		}
		words := stringLiterals(call.Args)
		if len(words) < 2 || !strings.HasPrefix(words[0], "pinner_") {
			return true
		}
		note, labels := "gauge", words[2:]
		switch callee := fmt.Sprint(call.Fun); {
		case strings.Contains(callee, "Histogram"):
			note = "histogram"
		case strings.Contains(strings.ToLower(callee), "counter"):
			note = "counter"
		case callee == "perResource":
			labels = []string{"resource"}
		}
		if len(labels) > 0 {
			note += "; `" + strings.Join(labels, "`, `") + "`"
		}
		items = append(items, referenceItem(words[0], note, words[1]))
		return false
	}
	err := filepath.WalkDir(filepath.Join(repositoryRoot, "internal"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, declarations)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(items)
	return strings.Join(items, "")
}

// stringLiterals lists the strings among expressions, and in their composite literals.
func stringLiterals(expressions []ast.Expr) (words []string) {
	for _, expression := range expressions {
		switch e := expression.(type) {
		case *ast.BasicLit:
			if word, err := strconv.Unquote(e.Value); err == nil {
				words = append(words, word)
			}
		case *ast.CompositeLit:
			words = append(words, stringLiterals(e.Elts)...)
		case *ast.KeyValueExpr:
			words = append(words, stringLiterals([]ast.Expr{e.Value})...)
		}
	}
	return words
}

type schemaNode struct {
	Description          string
	Default              any
	Enum                 []any
	Properties           map[string]schemaNode
	Items                *schemaNode
	AdditionalProperties json.RawMessage
}

func policyReference(t *testing.T) string {
	t.Helper()
	var list strings.Builder
	var walk func(prefix string, parent schemaNode)
	walk = func(prefix string, parent schemaNode) {
		for _, key := range slices.Sorted(maps.Keys(parent.Properties)) {
			node, path := parent.Properties[key], prefix+key
			// A key with no description refers to one under verify. A selector is that of Kubernetes.
			if node.Description != "" && (node.Properties == nil || prefix != "") {
				list.WriteString(referenceItem(path, node.note(), node.Description))
			}
			var value schemaNode
			switch {
			case key == "selector":
			case node.Items != nil:
				walk(path+"[].", *node.Items)
			case json.Unmarshal(node.AdditionalProperties, &value) == nil && value.Properties != nil:
				walk(path+".NAME.", value)
			default:
				walk(path+".", node)
			}
		}
	}
	var schema schemaNode
	if err := json.Unmarshal([]byte(readText(t, filepath.Join(repositoryRoot, "deploy", "policy.schema.json"))), &schema); err != nil {
		t.Fatal(err)
	}
	walk("", schema)
	return list.String()
}

// note gives a key's choices, and its default unless that is empty or false.
func (n schemaNode) note() string {
	var notes, choices []string
	for _, choice := range n.Enum {
		choices = append(choices, fmt.Sprintf("`%v`", choice))
	}
	if len(choices) > 0 {
		notes = append(notes, strings.Join(choices, ", "))
	}
	if value := fmt.Sprint(n.Default); n.Default != nil && value != "[]" && value != "false" {
		notes = append(notes, "default `"+value+"`")
	}
	return strings.Join(notes, "; ")
}

func TestManualIsShort(t *testing.T) {
	const limit = 26_000
	words := 0
	for _, page := range manualPages(t) {
		words += len(strings.Fields(readText(t, page)))
	}
	if words > limit {
		t.Errorf("the manual has %d words, and may have %d", words, limit)
	}
}

func TestManualLinksResolve(t *testing.T) {
	var (
		code        = regexp.MustCompile("(?s)```.*?```")
		link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`) // one with a colon is absolute
		heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
		punctuation = regexp.MustCompile(`[^\w -]`)
	)
	prose := func(page string) string { return code.ReplaceAllString(readText(t, page), "") }
	hasAnchor := func(page, anchor string) bool {
		return slices.ContainsFunc(heading.FindAllStringSubmatch(prose(page), -1), func(match []string) bool {
			return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
		})
	}
	for _, page := range append(manualPages(t), filepath.Join(repositoryRoot, "README.md"), filepath.Join(repositoryRoot, "CHANGELOG.md")) {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !hasAnchor(target, anchor) {
				t.Errorf("%s: the link %s leads nowhere", filepath.Base(page), match[0][1:])
			}
		}
	}
}
