package policy

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

const (
	// maxValues bounds what aliases can expand a small file to.
	maxValues = 200_000
	// bytesPerValue makes a long text count as several values.
	bytesPerValue = 64
)

// checker is a part of the file with rules that span its fields or items.
type checker interface{ check() error }

// listChecker is a list whose rules blame one item, the one at index.
type listChecker interface {
	checkItems() (index int, err error)
}

// decoder fills a File from YAML nodes. It exists, in place of the library's
// strict mode, so that every error carries its line and key path, and so that
// letter case and stray spaces make no difference.
type decoder struct {
	values int
	// keys are those that have been given a value.
	keys map[string]bool
	// isForTeam applies the limits on a team's conditions.
	isForTeam bool
}

// placeError is a mistake at one place in the file.
type placeError struct {
	line int
	key  string
	err  error
}

func (e *placeError) Error() string {
	if e.key == "" {
		return fmt.Sprintf("line %d: %v", e.line, e.err)
	}
	return fmt.Sprintf("line %d: %s: %v", e.line, strings.TrimPrefix(e.key, "."), e.err)
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, key string) error {
	line := node.Line
	node = unalias(node)
	if hasOwnTag(node) {
		return &placeError{line, key, fmt.Errorf(`YAML takes %s for a type; nothing in a policy is negated with "!"`, image.Quote(node.Tag))}
	}
	if isNull(node) {
		if into.Kind() == reflect.Pointer && into.Type().Elem().Kind() == reflect.Slice {
			return &placeError{line, key, errors.New("the list has no items; write [] for none, or remove the key to keep the top-level list")}
		}
		// Left empty, a condition, annotations, a selector or a window would pass everything, and a private root would become the public one.
		if slices.Contains([]reflect.Type{reflect.TypeFor[*Condition](), reflect.TypeFor[*Selector](), reflect.TypeFor[*Window](), reflect.TypeFor[*TrustedRoot](), reflect.TypeFor[map[string]string]()}, into.Type()) {
			return &placeError{line, key, errors.New("the value is missing; give it, or remove the key")}
		}
		// A list whose items are all commented out is not an absent list, which
		// in an exception would mean everything.
		if into.Kind() == reflect.Slice && into.IsNil() {
			into.Set(reflect.MakeSlice(into.Type(), 0, 0))
		}
		return nil
	}
	if !strings.Contains(key, "[") {
		d.keys[key] = true
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	err := d.fill(node, into, key)
	if c, ok := reflect.TypeAssert[checker](into.Addr()); ok && err == nil {
		err = c.check()
	}
	if _, placed := errors.AsType[*placeError](err); err != nil && !placed {
		return &placeError{line: line, key: key, err: err}
	}
	return err
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func hasOwnTag(node *yaml.Node) bool {
	return strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!")
}

func (d *decoder) count(node *yaml.Node) error {
	if d.values += 1 + len(node.Value)/bytesPerValue; d.values > maxValues {
		return fmt.Errorf("the policy has more than %d values", maxValues)
	}
	return nil
}

func (d *decoder) fill(node *yaml.Node, into reflect.Value, key string) error {
	if err := d.count(node); err != nil {
		return err
	}
	unmarshaler, isText := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr())
	text := strings.TrimSpace(node.Value)
	switch {
	case !isText && into.Kind() == reflect.Struct:
		return d.fillStruct(node, into, key)
	case !isText && into.Kind() == reflect.Slice:
		return d.fillSlice(node, into, key)
	case into.Kind() == reflect.Map:
		return d.fillMap(node, into, key)
	case node.Kind != yaml.ScalarNode:
		return errors.New("expected a single value, not a list or a mapping")
	case isText:
		if condition, ok := unmarshaler.(interface{ limitForTeam() }); ok && d.isForTeam {
			condition.limitForTeam()
		}
		return unmarshaler.UnmarshalText([]byte(text))
	case into.Kind() == reflect.String:
		into.SetString(text)
		return nil
	}
	unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(text)}
	if isNull(&unquoted) || unquoted.ShortTag() == "!!float" || unquoted.Decode(into.Addr().Interface()) != nil {
		if into.Kind() == reflect.Bool {
			return fmt.Errorf("%s is not true or false", image.Quote(text))
		}
		return fmt.Errorf("%s is not a whole number", image.Quote(text))
	}
	return nil
}

func (d *decoder) fillStruct(node *yaml.Node, into reflect.Value, key string) error {
	names, fields := keysOf(into.Type())
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("expected a mapping with the keys %s", strings.Join(names, ", "))
	}
	seen := make([]bool, len(names))
	for pair := range slices.Chunk(node.Content, 2) {
		typed := strings.TrimSpace(unalias(pair[0]).Value)
		i := indexFold(names, typed)
		switch {
		case i < 0:
			return &placeError{pair[0].Line, key, fmt.Errorf("unknown key %s; the keys here are %s", image.Quote(typed), strings.Join(names, ", "))}
		case seen[i]:
			return &placeError{pair[0].Line, key + "." + names[i], errors.New("the key is given twice")}
		}
		seen[i] = true
		if err := d.decode(pair[1], into.FieldByIndex(fields[i]), key+"."+names[i]); err != nil {
			return err
		}
	}
	if rule, ok := reflect.TypeAssert[scoped](into.Addr()); ok { // the rule's own check hides that of its Scope
		return rule.scope().check()
	}
	return nil
}

func indexFold(names []string, typed string) int {
	return slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, typed) })
}

func (d *decoder) fillMap(node *yaml.Node, into reflect.Value, key string) error {
	if node.Kind != yaml.MappingNode {
		return errors.New(`expected a mapping, with "name: value" for each entry`)
	}
	into.Set(reflect.MakeMap(into.Type()))
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(pair[0], name, key); err != nil {
			return err
		}
		place := key + "." + name.String()
		switch {
		case isNull(unalias(pair[0])), isNull(unalias(pair[1])):
			return &placeError{pair[0].Line, place, errors.New("the entry is empty")}
		case into.MapIndex(name).IsValid():
			return &placeError{pair[0].Line, place, errors.New("the key is given twice")}
		}
		if err := d.decode(pair[1], value, place); err != nil {
			return err
		}
		into.SetMapIndex(name, value)
	}
	return nil
}

// keysOf lists the keys of a struct and of those that it embeds, with the index of each one's field.
func keysOf(t reflect.Type) (names []string, fields [][]int) {
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous && field.IsExported() {
			names, fields = append(names, keyOf(field)), append(fields, field.Index)
		}
	}
	return names, fields
}

func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// fillSlice also takes a lone value for a list, and "a, b" for two items.
func (d *decoder) fillSlice(node *yaml.Node, into reflect.Value, key string) error {
	items := node.Content
	switch node.Kind {
	case yaml.SequenceNode:
	case yaml.ScalarNode:
		if strings.Trim(node.Value, ", \t\n") == "" {
			return errors.New("expected a list; write [] for an empty one")
		}
		items = []*yaml.Node{node}
	default:
		return errors.New(`expected a list; start each item with "- "`)
	}
	into.Set(reflect.MakeSlice(into.Type(), 0, len(items)))
	var sources []int // for each element of into, its index in items
	for i, item := range items {
		if err := d.count(unalias(item)); err != nil {
			return err
		}
		parts := splitCommas(item)
		if parts == nil && !isNull(unalias(item)) && into.Type() == reflect.TypeFor[[]LabelValue]() {
			parts = []*yaml.Node{item} // a label's value may be ""
		}
		for _, part := range parts {
			sources = append(sources, i)
			into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			if err := d.decode(part, into.Index(into.Len()-1), fmt.Sprintf("%s[%d]", key, i)); err != nil {
				return err
			}
		}
	}
	if list, ok := reflect.TypeAssert[listChecker](into); ok {
		if at, err := list.checkItems(); err != nil {
			return &placeError{items[sources[at]].Line, fmt.Sprintf("%s[%d]", key, sources[at]), err}
		}
	}
	return nil
}

func splitCommas(item *yaml.Node) []*yaml.Node {
	line := item.Line
	item = unalias(item)
	if isNull(item) {
		return nil
	}
	if item.Kind != yaml.ScalarNode || hasOwnTag(item) {
		return []*yaml.Node{item}
	}
	var parts []*yaml.Node
	for part := range strings.SplitSeq(item.Value, ",") {
		if strings.TrimSpace(part) != "" {
			parts = append(parts, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: part, Line: line})
		}
	}
	return parts
}
