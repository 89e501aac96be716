package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Source is a contract with its references resolved and its overlay merged.
type Source struct {
	Root *Node
	// Path and Overlay are absolute. Overlay is empty when none was asked for.
	Path, Overlay string
}

// Read reads the contract at path. References must stay within refRoot, or
// the contract's directory when that is empty or unusable. visit is told of each
// path before it is looked at.
func Read(path, env, refRoot string, warn, visit func(string)) (*Source, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	visit(path)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, Problem{File: path, Message: "no such contract: check the path", cause: ErrNoContract}
	}
	r, err := newResolver(filepath.Dir(path), refRoot, warn)
	if err != nil {
		return nil, err
	}
	r.visit = visit
	s := &Source{Path: path}
	if s.Root, err = r.document(path); err != nil {
		return nil, err
	}
	if env == "" {
		return s, nil
	}
	if s.Overlay, err = findOverlay(path, env, visit); err != nil {
		return nil, err
	}
	overlay, err := r.document(s.Overlay)
	if err != nil {
		return nil, err
	}
	var problems Problems
	s.Root = merge(s.Root, overlay, &problems)
	return s, problems.Err()
}

// Parse reads a YAML document that is whole in itself. Path only names it in errors.
func Parse(path string, data []byte) (*Source, error) {
	root, err := parseYAML(path, data)
	if err != nil {
		return nil, err
	}
	if ref := firstRef(root); ref != nil {
		return nil, ref.Problemf("a bundled contract has no $ref: write its target in its place")
	}
	return &Source{Root: root, Path: path}, nil
}

func firstRef(n *Node) *Node {
	ref := n.Get("$ref")
	for i := 0; ref == nil && i < len(n.Children); i++ {
		ref = firstRef(n.Children[i])
	}
	return ref
}

func parseFile(path string) (*Node, error) {
	data, err := readText(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, Problem{File: path, Message: err.Error()}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		line := 0
		for text := range bytes.Lines(data) {
			if line++; !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
				break
			}
		}
		return nil, Problem{File: path, Line: line, Message: "this is not UTF-8 text: save the file as UTF-8"}
	}
	ext := strings.ToLower(filepath.Ext(path))
	if ext == ".json" || ext != ".yaml" && ext != ".yml" && jsontext.Value(data).IsValid() {
		return parseJSON(path, data)
	}
	return parseYAML(path, data)
}

func readText(path string) ([]byte, error) {
	// Checked before opening, which would block on a named pipe.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("this is not a file: name a YAML or JSON file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB: split it with $ref, or into several contracts", MaxFileBytes>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// keySet finds the keys that a mapping repeats. Parsers let the last one win, which would drop a rule.
type keySet map[string]int32

func (s keySet) add(field *Node, problems *Problems) {
	if first, ok := s[field.Key]; ok {
		problems.Addf(field, "the key %q is already on line %d: merge the two", field.Key, first)
		return
	}
	s[field.Key] = field.line
}
