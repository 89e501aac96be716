package contracts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// contract puts lines into a small valid contract: root at the top level, and expose inside its one expose.
// Each starts on the line that its constant gives.
func contract(root, expose string) string {
	return `fluidVersion: 0.7.6
id: shop
exposes:
- exposeId: orders
  kind: table
  binding: {platform: local, format: csv, location: {path: o.csv, table: raw_orders}}
  contract:
    schema:
    - {name: id, type: int}
    - {name: Tenant, type: string}
    - {name: email, type: string, sensitivity: pii}
    - {name: card, type: string}
    - {name: amount, type: "decimal(18,4)"}
  ` + strings.ReplaceAll(expose, "\n", "\n  ") + "\n" + root + "\n"
}

const exposeLine, rootLine = 14, 15

// withExpose is a contract whose one expose has only the given keys.
func withExpose(keys string) string {
	return "fluidVersion: 0.7.6\nid: shop\nexposes:\n- {exposeId: orders, " + keys + "}\n"
}

// write saves files, given as name and content in turn, and returns the first one's path.
func write(t testing.TB, files ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my contracts")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return filepath.Join(dir, files[0])
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadText(t testing.TB, text string) (*Product, error) {
	t.Helper()
	return Load(write(t, "c.yaml", text), Options{})
}

func firstExpose(t testing.TB, text string) *Expose {
	t.Helper()
	p, err := loadText(t, text)
	check(t, err)
	return p.Exposes[0]
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error lacks %q:\n%v", part, err)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// caller takes attributes as "key=a,b". "key=" is an empty list.
func caller(trust Trust, attributes ...string) *Caller {
	values := map[string][]string{}
	for _, attribute := range attributes {
		name, list, _ := strings.Cut(attribute, "=")
		values[name] = strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	}
	return new(NewCaller(trust, values))
}

func policyOf(e *Expose) string {
	document, _ := e.Policy()
	return string(document)
}
