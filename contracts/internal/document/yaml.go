package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(path string, data []byte) (*Node, error) {
	p := yamlParser{file: &path, anchors: map[*yaml.Node]*Node{}}
	var root *Node
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamlProblem(path, data, err)
		}
		n, err := p.node(doc.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case n.IsBlank():
		case root != nil:
			return nil, n.Problemf("a second YAML document starts here, and its rules would not apply: remove the --- above it, or move it to its own file")
		default:
			root = n
		}
	}
	if root == nil {
		root = &Node{Kind: Map, file: &path, line: 1}
	}
	return root, p.problems.Err()
}

var (
	yamlErrorText = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
	// YAML 1.1 reads 0123 as octal and 1.2 as decimal. Its author meant a code.
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
)

func yamlProblem(path string, data []byte, err error) Problem {
	m := yamlErrorText.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	fix := "check the indentation, brackets and quotes from this line on"
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		fix = "remove the Markdown fence around it"
	case tabIndent.Match(data):
		fix = "indent with spaces, not tabs"
	case bytes.ContainsRune(data, '\u00a0'):
		fix += ", and replace the file's no-break spaces (U+00A0) with plain ones"
	}
	return Problem{File: path, Line: max(line, 1), Message: "invalid YAML (" + m[2] + "): " + fix}
}

type yamlParser struct {
	file     *string
	anchors  map[*yaml.Node]*Node
	merged   int // fields looked at for merge keys, overridden ones included
	problems Problems
}

// node returns a node that the caller owns, though its children may be shared.
func (p *yamlParser) node(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{file: p.file, line: int32(y.Line)}
	if depth > MaxDepth {
		return nil, n.tooDeep()
	}
	if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
		p.problems.Addf(n, "the YAML tag %s has no meaning in a contract: write the value out, or use $ref", y.Tag)
	}
	var err error
	switch y.Kind {
	case yaml.AliasNode:
		return p.alias(n, y, depth)
	case yaml.SequenceNode:
		err = p.list(n, y, depth)
	case yaml.MappingNode:
		err = p.mapping(n, y, depth)
	default:
		scalar(n, y)
	}
	if y.Anchor != "" {
		p.anchors[y] = n
	}
	return n, err
}

func (p *yamlParser) alias(n *Node, y *yaml.Node, depth int) (*Node, error) {
	target, ok := p.anchors[y.Alias]
	switch {
	case ok:
		*n = *target
		n.Key, n.Reused, target.Reused = "", false, true
		return n, nil
	case y.Alias.Kind == yaml.ScalarNode: // anchored on a key
		return p.node(y.Alias, depth)
	}
	return nil, n.Problemf("the alias *%s is inside its own anchor: move it out", y.Value)
}

func scalar(n *Node, y *yaml.Node) {
	n.Kind, n.Text, n.Plain = String, y.Value, y.Style == 0
	switch y.ShortTag() {
	case "!!null":
		n.Kind = Null
	case "!!bool":
		if text := strings.ToLower(y.Value); text == "true" || text == "false" {
			n.Kind, n.Text = Bool, text
		}
	case "!!int", "!!float":
		if !leadingZero.MatchString(y.Value) {
			n.Kind = Number
		}
	}
}

func (p *yamlParser) list(n *Node, y *yaml.Node, depth int) error {
	n.Kind, n.Children = List, make([]*Node, 0, len(y.Content))
	for _, item := range y.Content {
		child, err := p.node(item, depth+1)
		if err != nil {
			return err
		}
		n.add(child)
		if err := n.checkLimits(); err != nil {
			return err
		}
	}
	return nil
}

func (p *yamlParser) mapping(n *Node, y *yaml.Node, depth int) error {
	n.Kind, n.Children = Map, make([]*Node, 0, len(y.Content)/2)
	seen := keySet{}
	var mergeKey *Node
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		field, err := p.node(y.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		field.line = int32(key.Line)
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return field.Problemf("a key must be text: put a value that starts with {{ in quotes")
		}
		field.Key = key.Value
		seen.add(field, &p.problems)
		if key.ShortTag() == "!!merge" {
			mergeKey = field
			continue
		}
		n.add(field)
		if err := n.checkLimits(); err != nil {
			return err
		}
	}
	if mergeKey == nil {
		return nil
	}
	return p.inherit(n, mergeKey, seen)
}

// inherit adds the fields of a merge key that n does not have. Earlier sources win.
func (p *yamlParser) inherit(n, mergeKey *Node, seen keySet) error {
	sources := mergeKey.Items()
	if !mergeKey.Is(List) {
		sources = []*Node{mergeKey}
	}
	for _, source := range sources {
		if !source.Is(Map) {
			return mergeKey.Problemf("the merge key << takes a mapping or a list of mappings, such as <<: *defaults")
		}
		if p.merged += len(source.Children); p.merged > MaxExpandedBytes/nodeBytes {
			return n.tooLarge()
		}
		for _, field := range source.Children {
			if _, overridden := seen[field.Key]; !overridden {
				seen[field.Key] = field.line
				n.add(field)
			}
		}
	}
	return n.checkLimits()
}

// YAML returns n as a YAML document, with its keys in their order.
func (n *Node) YAML() []byte {
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := errors.Join(enc.Encode(n.yamlNode()), enc.Close()); err != nil {
		panic(err) // every tree has a YAML form, and the buffer takes every write
	}
	return out.Bytes()
}

func (n *Node) yamlNode() *yaml.Node {
	switch n.Kind {
	case Map, List:
		y := &yaml.Node{Kind: yaml.SequenceNode}
		for _, child := range n.Children {
			if n.Kind == Map {
				y.Content = append(y.Content, yamlString(child.Key))
			}
			y.Content = append(y.Content, child.yamlNode())
		}
		if n.Kind == Map {
			y.Kind = yaml.MappingNode
		}
		return y
	case String:
		return yamlString(n.Text)
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	}
}

// needsQuotes matches what the encoder would leave for a reader to take
// otherwise: a merge key, YAML 1.1's base 60, and a block that starts with white space.
var needsQuotes = regexp.MustCompile(`^(<<$|=$|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$|\s)|[\x{85}\x{2028}\x{2029}]`)

func yamlString(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if _, old := oldBooleans[strings.ToLower(text)]; old || needsQuotes.MatchString(text) {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}
