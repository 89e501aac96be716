// Package sinks reads the forwarder's configuration, and makes the sinks that it names.
//
// Its errors quote keys and names but no other value, since any may be a secret.
package sinks

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/contracts"
)

const (
	maxFileBytes = 1 << 20
	maxSinks     = 100
)

// Environment is what a file's values are resolved against.
type Environment struct {
	// Lookup returns a variable's value.
	Lookup func(name string) (value string, found bool, err error)
	// Home stands for ~ in a path. It is empty if there is none.
	Home string
}

// Read reads a file in YAML or JSON. It connects to nothing and writes nothing.
func Read(path string, env Environment) ([]*Spec, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	specs, err := reader{env, dir}.read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return specs, nil
}

type reader struct {
	Environment
	dir string
}

func (r reader) read(file io.Reader) (specs []*Spec, err error) {
	root, err := parse(file)
	if err != nil {
		return nil, err
	}
	top, err := fields(root, "the file")
	if err == nil {
		err = onlyKeys(top, "the file", []string{"sinks"})
	}
	if err != nil {
		return nil, err
	}
	list := top["sinks"]
	if list == nil || list.Kind != yaml.SequenceNode || len(list.Content) == 0 || len(list.Content) > maxSinks {
		return nil, at(root, `"sinks" must be a list of 1 to %d sinks, such as - {name: archive, type: disk, dir: ./audit}`, maxSinks)
	}
	for _, entry := range list.Content {
		spec, err := r.spec(entry)
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(specs, func(s *Spec) bool { return s.Name == spec.Name }):
			return nil, at(entry, "an earlier sink is also named %s: rename one", spec.Name)
		case spec.Type == Disk && slices.ContainsFunc(specs, func(s *Spec) bool { return s.Type == Disk }):
			return nil, at(entry, "there is one archive, and an earlier sink has type disk: remove one")
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// parse returns the file's one document that is not empty.
func parse(file io.Reader) (root *yaml.Node, err error) {
	bounded := &io.LimitedReader{R: file, N: maxFileBytes + 1}
	for decoder := yaml.NewDecoder(bounded); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case bounded.N == 0:
			return nil, errors.New("it is larger than 1 MiB")
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New(`it is empty, and needs a list under "sinks"`)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			// What it quotes is a value that begins with *.
			text, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "yaml: "), "anchor '")
			return nil, fmt.Errorf(`invalid YAML (%s): use plain spaces and no tabs or Markdown fences, and put values in straight quotes, as in "${NAME}"`, strings.TrimSpace(text))
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, at(document.Content[0], "a second document starts here: put every sink in one list")
		default:
			root = document.Content[0]
		}
	}
}

func at(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

// field is a value. Its line is that of its key.
type field = yaml.Node

// fields follows aliases and merge keys.
func fields(node *yaml.Node, what string) (map[string]*field, error) {
	node = resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, at(node, "%s must be keys with values, each key followed by a colon and a plain space", what)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		if lines[pair[0].Value] > 0 {
			return nil, at(pair[0], "%s has the key %q twice: keep one", what, leadingWord(pair[0].Value))
		}
		lines[pair[0].Value] = pair[0].Line
	}
	var decoded map[string]yaml.Node
	if node.Decode(&decoded) != nil {
		return nil, at(node, `%s has a key that is not a plain word: put values in quotes, as in "${NAME}"`, what)
	}
	found := map[string]*field{}
	for key, value := range decoded {
		value = *resolve(&value)
		if lines[key] > 0 {
			value.Line = lines[key]
		}
		found[key] = &value
	}
	return found, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

var word = regexp.MustCompile(`^[\pL\pN_ -]{0,24}`)

// leadingWord leaves out the value of a key that lacks the space after its colon.
func leadingWord(key string) string { return word.FindString(key) }

func onlyKeys(found map[string]*field, what string, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(found)) {
		switch shown := leadingWord(key); {
		case slices.Contains(known, key):
		case slices.Contains(known, shown):
			return at(found[key], "write a colon and a plain space after %q", shown)
		default:
			return at(found[key], "%s has no key %q: %s", what, shown, hint(shown, known))
		}
	}
	return nil
}

func hint(given string, known []string) string {
	if near := contracts.Nearest(given, known); near != "" {
		return fmt.Sprintf("write %q", near)
	}
	return "use one of " + strings.Join(known, ", ")
}
