package sinks

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/ledger"
)

var (
	// reference also matches what begins as one and is not, so that it can be refused.
	reference     = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)
	bareReference = regexp.MustCompile(`^\$[A-Z_][A-Z0-9_]*$`)
)

// text returns a value with its variables expanded. That happens after parsing and
// once, so whatever a variable holds is only ever text.
func (r reader) text(key string, node *yaml.Node) (string, error) {
	switch node = resolve(node); {
	case node.Kind != yaml.ScalarNode || node.Tag == "!!null" || !strings.HasPrefix(node.Tag, "!!"):
		return "", at(node, `%s needs one value: write it, in quotes if it has braces or begins with a symbol`, key)
	case bareReference.MatchString(node.Value):
		return "", at(node, `%s names a variable without braces: write "${NAME}"`, key)
	case strings.ContainsAny(node.Value, "“”") || strings.HasPrefix(node.Value, "‘"):
		return "", at(node, "%s has curly quotes: use straight ones", key)
	}
	var failure error
	value := reference.ReplaceAllStringFunc(node.Value, func(match string) string {
		value, err := r.variable(match)
		failure = cmp.Or(failure, err)
		return value
	})
	switch value = strings.TrimSpace(value); {
	case failure != nil:
		return "", at(node, "%s: %w", key, failure)
	case value == "":
		return "", at(node, "%s is empty: give it a value, or leave it out", key)
	case strings.ContainsFunc(value, func(c rune) bool { return unicode.In(c, unicode.Cc, unicode.Cf) }):
		return "", at(node, "%s holds a line break or an invisible character: remove it", key)
	}
	return value, nil
}

func (r reader) variable(match string) (string, error) {
	name := strings.Trim(match, "${}")
	if match == "$${" {
		return "${", nil
	} else if name == "" {
		return "", errors.New("a variable is written ${NAME}, with no default, and $${ stands for the text ${")
	}
	value, found, err := r.Lookup(name)
	if err == nil && (!found || value == "") {
		err = fmt.Errorf("the variable %[1]s is not set: set it, or %[1]s_FILE", name)
	}
	return value, err
}

// path takes a relative path from the file's folder.
func (r reader) path(value string) string {
	if r.Home != "" && (value == "~" || strings.HasPrefix(value, "~/")) {
		return filepath.Join(r.Home, value[1:])
	} else if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(r.dir, value)
}

// choices are the values of the filter's keys that have a fixed set.
var choices = map[string][]string{
	"event":    {ledger.EventAccess, ledger.EventWithheld, ledger.EventPolicy, ledger.EventStart, ledger.EventStop, ledger.EventSeal},
	"decision": {string(ledger.Allow), string(ledger.Deny), string(ledger.ToolError)},
}

var filterKeys = []string{"event", "decision", "expose", "product", "tenant", "tool", "model", "subject"}

// filterLists are in the order of filterKeys.
func filterLists(f *forwarder.Filter) []*[]string {
	return []*[]string{&f.Events, &f.Decisions, &f.Exposes, &f.Products, &f.Tenants, &f.Tools, &f.Models, &f.Subjects}
}

func (r reader) filter(node *yaml.Node) (f forwarder.Filter, err error) {
	found, err := fields(node, "a filter")
	if err == nil {
		err = onlyKeys(found, "a filter", filterKeys)
	}
	for i, key := range filterKeys {
		if err == nil && found[key] != nil {
			*filterLists(&f)[i], err = r.list(key, found[key])
		}
	}
	return f, err
}

// list also takes a single value.
func (r reader) list(key string, node *yaml.Node) (values []string, err error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items = node.Content
	}
	for _, item := range items {
		value, err := r.text(key, item)
		switch known := choices[key]; {
		case err != nil:
			return nil, err
		case known != nil && !slices.Contains(known, value):
			return nil, at(item, "there is no such %s: %s", key, hint(value, known))
		case strings.Contains(value, "*") || strings.Contains(value, ", ") && key != "subject":
			return nil, at(item, "%s takes exact names, several of them as [a, b]", key)
		}
		values = append(values, value)
	}
	return values, nil
}
