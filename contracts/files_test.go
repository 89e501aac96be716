package contracts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const cleanYAML = `fluidVersion: "0.7.4"
id: shop
sovereignty: {jurisdiction: EU, crossBorderTransfer: false}
metadata: {createdAt: "2024-01-02"}
exposes:
- exposeId: orders
  binding: {platform: local, format: csv}
  contract:
    schema:
    - {name: "no", type: string, sensitivity: pii}
    - {name: größe, type: string, sensitivity: pii}
  policy:
    agentPolicy: {deniedUseCases: [training], maxTokensPerDay: 50000, canStore: false}
    rowFilters: [{column: "no", in: ["NO", "00123", "2024-01-02"]}]
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := firstExpose(t, cleanYAML)
	bundled, err := Bundle(write(t, "c.yaml", cleanYAML), BundleOptions{Format: "json"})
	check(t, err)
	asJSON := string(bundled.Data)
	utf16 := func(text string) string {
		out, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		check(t, err)
		return out
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanYAML) }
	const pii = "type: string, sensitivity: pii"

	for name, text := range map[string]string{
		"bom.yaml":        "\ufeff" + cleanYAML,
		"bom.json":        "\ufeff" + asJSON,
		"crlf.yml":        edit("\n", "\r\n"),
		"crlf.JSON":       strings.ReplaceAll(asJSON, "\n", "\r\n"),
		"utf16.yaml":      utf16(cleanYAML),
		"utf16.json":      utf16(asJSON),
		"json.txt":        strings.ReplaceAll(asJSON, "  ", "\t"),
		"yaml.fluid":      cleanYAML,
		"markers.yaml":    "# a comment\n---\n" + cleanYAML + "---\n",
		"no quotes.yaml":  edit(`"`, ""),
		"capitals.yaml":   edit("pii", "PII", "EU", "eu", "training", "Training", "false", "FALSE"),
		"yes and no.yaml": edit("false", "no"),
		"digits.yaml":     edit("50000", "50_000"),
		"anchors.yaml":    "x-pii: &pii {" + pii + "}\n" + edit(pii, "<<: *pii"),
		"defaults.yaml":   "columns: {a: &a {sensitivity: pii}, b: &b {type: string, sensitivity: none}}\n" + edit(pii, "<<: [*a, *b]"),
		"override.yaml":   "base: &base {type: string, sensitivity: none}\n" + edit(pii, "sensitivity: pii, <<: *base"),
		"own refs.yaml":   "definitions: {sensitivity: pii}\n" + edit("pii", `{$ref: "#/definitions/sensitivity"}`),
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, name, text)
			b, err := Bundle(path, BundleOptions{Format: "json"})
			check(t, err)
			for _, path := range []string{path, write(t, "bundle.json", string(b.Data))} {
				p, err := Load(path, Options{})
				check(t, err)
				equal(t, policyOf(p.Exposes[0]), policyOf(clean))
				equal(t, p.Exposes[0].Columns, clean.Columns)
			}
		})
	}
}

func TestUnreadableFilesNameTheCause(t *testing.T) {
	laughs := "a0: &a0 [lol, lol, lol]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d, *a%[3]d]\n", i, i, i-1)
	}
	for _, c := range []struct{ name, text, want string }{
		{"empty.yaml", "", "empty.yaml:1: the contract has no exposes"},
		{"empty.json", "", "the file is empty"},
		{"list.yaml", "- a", "must be a mapping"},
		{"two.yaml", "id: a\n---\nid: b", "two.yaml:3: a second YAML document"},
		{"two.json", "{}\n{}", "text follows the end"},
		{"twice.json", "{\"id\": 1,\n\n\"id\": 2}", `twice.json:3: the key "id" is already on line 1`},
		{"comma.json", "{\n\"id\": 1,\n}", "comma.json:2: invalid JSON"},
		{"cut.json", "{\n\"id\": [1", "cut.json:2: invalid JSON"},
		{"tabs.yaml", "a:\n\tb: 1", "indent with spaces"},
		{"pasted.yaml", "a:\u00a01\nb: 2", "no-break spaces"},
		{"fenced.yaml", "```yaml\na: 1\n```", "Markdown fence"},
		{"latin1.yaml", "a: 1\nb: gr\xf6\xdfe", "latin1.yaml:2: this is not UTF-8"},
		{"template.yaml", "a: 1\nb: {{ env.X }}", "template.yaml:2: a key must be text"},
		{"tag.yaml", "policy: !include p.yaml", "use $ref"},
		{"merge.yaml", "<<: 3", "takes a mapping"},
		{"loop.yaml", "a: &a [*a]", "inside its own anchor"},
		{"laughs.yaml", laughs, "grows past 64 MiB"},
		{"deep.yaml", "a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "100 levels"},
		{"deep.json", strings.Repeat("[", 100_000), "100 levels"},
		{"big.yaml", strings.Repeat("#", 16<<20+1), "larger than 16 MiB"},
		{"many.yaml", "exposes: [" + strings.Repeat("1,\n", 500) + "]", "stopped after 100 problems"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Load(write(t, c.name, c.text), Options{})
			wantError(t, err, c.want)
		})
	}
	_, err := Load(t.TempDir(), Options{})
	wantError(t, err, "not a file")
	if _, err = Load(filepath.Join(t.TempDir(), "none.yaml"), Options{}); !errors.Is(err, ErrNoContract) {
		t.Errorf("got %v, want ErrNoContract", err)
	}
}

func TestFragments(t *testing.T) {
	files := []string{
		"c.yaml", contract("", "policy: {$ref: parts/policy.yaml}"),
		"parts/policy.yaml", "agentPolicy:\n  deniedModels: {$ref: 'lists.json#/0/models'}\n  allowedModels: {$ref: '#/agentPolicy/deniedModels'}",
		"parts/lists.json", `[{"models": ["a"]}]`,
	}
	p, err := Load(write(t, files...), Options{})
	check(t, err)
	equal(t, p.Exposes[0].Rules, Rules{AllowedModels: []string{"a"}, DeniedModels: []string{"a"}})

	files[5] = "[{\n\"models\": \"a\"}]"
	_, err = Load(write(t, files...), Options{})
	wantError(t, err, "lists.json:2: deniedModels must be a list")
}

func TestUnresolvableReferences(t *testing.T) {
	chain := "a21: 1\n"
	for i := range 21 {
		chain += fmt.Sprintf("a%d: {$ref: '#/a%d'}\n", i, i+1)
	}
	for ref, want := range map[string]string{
		`{$ref: none.yaml}`:            "there is no file",
		`{$ref: "p.yaml#/none"}`:       `has no "none"`,
		`{$ref: p.yaml, authn: jwt}`:   "beside other keys",
		`{$ref: 3}`:                    "must be text",
		`{$ref: loop.yaml}`:            "leads back to itself",
		`{$ref: "#"}`:                  "leads back to itself",
		`{$ref: "chain.yaml#/a0"}`:     "more than 20 deep",
		`{$ref: ../outside.yaml}`:      "FLUID_REF_ROOT",
		`{$ref: ../absent.yaml}`:       "FLUID_REF_ROOT",
		`{$ref: link.yaml}`:            "FLUID_REF_ROOT",
		`{$ref: /absolute/p.yaml}`:     "absolute paths are refused",
		`{$ref: "file:///tmp/p.yaml"}`: "URLs and absolute paths",
	} {
		t.Run(ref, func(t *testing.T) {
			path := write(t, "c.yaml", contract("", "policy: "+ref),
				"p.yaml", "{}", "../outside.yaml", "{}", "loop.yaml", "a: {$ref: loop.yaml}", "chain.yaml", chain)
			check(t, os.Symlink("../outside.yaml", filepath.Join(filepath.Dir(path), "link.yaml")))
			_, err := Load(path, Options{})
			wantError(t, err, want)
			if !errors.Is(err, ErrUnresolvedRef) {
				t.Errorf("%v is not ErrUnresolvedRef", err)
			}
		})
	}
}

func TestReferencesCannotMultiplyWithoutLimit(t *testing.T) {
	text := "a0: [lol]\n"
	for i := 1; i < 15; i++ {
		text += fmt.Sprintf("a%d: [%s]\n", i, strings.Repeat(fmt.Sprintf("{$ref: '#/a%d'},", i-1), 10))
	}
	_, err := loadText(t, text)
	wantError(t, err, "grows past 64 MiB")
}

func TestRefRoot(t *testing.T) {
	path := write(t, "a/c.yaml", contract("sovereignty: {$ref: ../b/eu.yaml}", ""), "b/eu.yaml", "jurisdiction: EU")
	top := filepath.Dir(filepath.Dir(path))
	p, err := Load(path, Options{RefRoot: top})
	check(t, err)
	equal(t, p.Exposes[0].Rules.AllowedJurisdictions, []string{"EU"})

	var warning string
	_, err = Load(path, Options{RefRoot: filepath.Join(top, "b"), Warn: func(w string) { warning = w }})
	wantError(t, err, "it leaves")
	wantError(t, errors.New(warning), "ref_root_env_ignored")
}

func TestOverlays(t *testing.T) {
	base := contract("", "policy: {agentPolicy: {deniedModels: [a, b], maxTokensPerDay: 5}, privacy: {masking: [{column: card, strategy: hash}]}}")
	load := func(name, overlay string) (*Product, error) {
		return Load(write(t, "c.fluid.yaml", base, name, overlay), Options{Env: "prod"})
	}
	for _, name := range []string{"overlays/prod.yaml", "prod.yml", "c.fluid.prod.yaml"} {
		p, err := load(name, `exposes:
- binding: {location: {path: prod.csv}}
  policy:
    agentPolicy: {deniedModels: [c], maxTokensPerDay: null}
    privacy: {masking: [{}, {column: amount, strategy: mask}]}`)
		check(t, err)
		e := p.Exposes[0]
		equal(t, e.Binding.Location, map[string]string{"path": "prod.csv", "table": "raw_orders"})
		equal(t, e.Rules.DeniedModels, []string{"c"})
		equal(t, e.MaxTokensPerDay, 0)
		equal(t, treatments(e, caller(Declared), "card", "amount"), "pseudonym redacted")
	}
	for overlay, want := range map[string]string{
		"exposes:\n- exposeId: refunds":                                   `lands on the contract's entry for "orders"`,
		"exposes:\n- contract: {schema: [{name: email}]}":                 `lands on the contract's entry for "id"`,
		"exposes:\n- policy: {privacy: {masking: [{column: amount}]}}":    `lands on the contract's entry for "card"`,
		"exposes:\n- policy:":                                             "would erase",
		"exposes:\n- policy: {agentPolicy: {maxTokensPerDay: plentiful}}": "must be a whole number",
	} {
		_, err := load("prod.yaml", overlay)
		wantError(t, err, "prod.yaml:2: ", want)
	}
	_, err := load("staging.yaml", "{}")
	wantError(t, err, "no overlay for --env prod", filepath.Join("overlays", "prod.yaml"))
}

func TestAnOverlayDoesNotTakeOverAnotherPrincipalsRule(t *testing.T) {
	base := contract("", `policy: {authz: {columnRestrictions: [{principal: "group:a", columns: [card], access: deny}], rowFilters: [{principal: "group:a", where: id = 1}]}}`)
	load := func(authz string) error {
		_, err := Load(write(t, "c.yaml", base, "prod.yaml", "exposes: [{policy: {authz: {"+authz+"}}}]"), Options{Env: "prod"})
		return err
	}
	wantError(t, load(`columnRestrictions: [{principal: "group:b", columns: [card], access: deny}]`), `lands on the contract's entry for "group:a"`)
	wantError(t, load(`rowFilters: [{principal: "group:b", where: id = 2}]`), `lands on the contract's entry for "group:a"`)
	check(t, load(`rowFilters: [{principal: "group:a-prod"}, {principal: "group:b", where: id = 2}]`))
}

func TestExposeIsPickedByID(t *testing.T) {
	p, err := loadText(t, contract("- exposeId: refunds", ""))
	check(t, err)
	e, err := p.Expose("refunds")
	check(t, err)
	equal(t, e.ID, "refunds")
	_, err = p.Expose("")
	wantError(t, err, "--expose-id", "orders, refunds")
	_, err = p.Expose("refund")
	wantError(t, err, `did you mean "refunds"?`)
}

func TestBindingExpands(t *testing.T) {
	b := firstExpose(t, withExpose(`binding: {platform: GCP, format: bigquery-table,
  location: {project: "{{ env.A }}-{{env.B}}", port: 5432, attach: ["{{ env.B }}.db"], partitionBy: [day]}}`)).Binding
	env := map[string]string{"A": "{{ env.B }}"}
	lookup := func(name string) (string, bool) { value, ok := env[name]; return value, ok }
	_, err := b.Expand(lookup)
	wantError(t, err, "set B")

	env["B"] = "$1"
	got, err := b.Expand(lookup)
	check(t, err)
	equal(t, got, Binding{"gcp", "bigquery_table", map[string]string{"project": "{{ env.B }}-$1", "port": "5432"}, []string{"$1.db"}})
	equal(t, b.Location["project"], "{{ env.A }}-{{env.B}}")
}

func FuzzLoad(f *testing.F) {
	f.Add(cleanYAML)
	f.Add(describedContract)
	f.Add(`{"fluidVersion":"0.7.6","id":"a","exposes":[{"$ref":"#/x-e"}],"x-e":{"exposeId":"e"}}`)
	f.Add(contract("accessPolicy: {grants: [&g {principal: a, permissions: [read], resources: ['$.exposes[0]']}, {<<: *g}]}",
		`policy: {authz: {rowFilters: [{principal: a, where: "orders.id = E'\\'' OR id IN ($$a$$)"}]}}`))
	path := write(f, "c", "")
	f.Fuzz(func(t *testing.T, text string) {
		check(t, os.WriteFile(path, []byte(text), 0o644))
		p, err := Load(path, Options{})
		if err != nil {
			return
		}
		for _, e := range p.Exposes {
			v := e.View(caller(Operator, "principal=a"))
			v.Description()
			v.ExposeJSON()
			v.ContractYAML()
		}
		// A bundle holds the same policy.
		bundled, err := Bundle(path, BundleOptions{})
		check(t, err)
		check(t, os.WriteFile(path, bundled.Data, 0o644))
		again, err := Load(path, Options{})
		check(t, err)
		for i, e := range p.Exposes {
			equal(t, policyOf(again.Exposes[i]), policyOf(e))
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	var text strings.Builder
	text.WriteString("fluidVersion: 0.7.6\nid: shop\nexposes:\n")
	for e := range 10 {
		fmt.Fprintf(&text, `- exposeId: table_%d
  binding: {platform: postgres, format: postgres_table, location: {database: shop, table: t}}
  policy:
    agentPolicy: {allowedModels: [a, b], canStore: false}
    rowFilters: [{column: column_0, equals: "${caller.tenant_id}"}]
  semantics:
    measures: [{name: total, agg: sum, expr: column_1 * column_2}]
    dimensions: [{name: column_3, type: categorical}]
  contract:
    schema:
`, e)
		for c := range 20 {
			fmt.Fprintf(&text, "    - name: column_%d\n      type: string\n      description: What the column holds\n", c)
		}
	}
	path := write(b, "c.yaml", text.String())
	for b.Loop() {
		_, err := Load(path, Options{})
		check(b, err)
	}
}
