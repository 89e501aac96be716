package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/integration/testkit"
)

const module = "github.com/sluice/sluice/"

// mayImport lists, for each folder, the others that it may depend on.
var mayImport = map[string][]string{
	"contracts": {},
	"limiter":   {},
	"ledger":    {},
	"drivers":   {"contracts"},
	"forwarder": {"ledger"},
	"gateway":   {"contracts", "drivers", "limiter", "ledger"},
}

// knownTo confines each outside library to the packages that must know it.
var knownTo = map[string][]string{
	"github.com/mark3labs/mcp-go":            {"gateway/transport"},
	"github.com/valyala":                     {"gateway/transport/internal/httpserver"},
	"github.com/goccy":                       {"gateway/transport"},
	"github.com/modelcontextprotocol/go-sdk": {"cmd/demo"},
	"github.com/lestrrat-go/jwx":             {"gateway/identity"},
	"github.com/nats-io":                     {"ledger/bus"},
	"github.com/redis":                       {"limiter/redis"},
	"github.com/jackc":                       {"drivers/postgres", "forwarder/store"},
	"github.com/duckdb":                      {"drivers/duckdb"},
	"github.com/blevesearch":                 {"gateway/search"},
	"github.com/urfave":                      {"cmd"},
	"github.com/ClickHouse":                  {"forwarder/clickhouse"},
	"github.com/pganalyze":                   {"gateway/sqlguard"},
	"github.com/zitadel":                     {"gateway/oauth"},
	"github.com/go-jose":                     {"gateway/oauth"},
	"github.com/snowflakedb":                 {"drivers/snowflake"},
	"google.golang.org/api":                  {"drivers/bigquery"},
	"github.com/apache/arrow-go":             {"drivers/databricks"},
	"github.com/aws":                         {"drivers/internal/awsconfig", "drivers/athena", "drivers/metadata/glue", "drivers/duckdb/internal/bucket", "drivers/postgres"},
}

// engineNeutral are the only packages under drivers that the gateway may use.
var engineNeutral = []string{"drivers", "drivers/dialect", "drivers/metadata", "drivers/value"}

func TestImportDirections(t *testing.T) {
	listing := testkit.Must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output())(t)
	folders := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], module)
		folders[folderOf(pkg)] = true
		if folderOf(pkg) == "integration" {
			continue
		}
		for _, imported := range paths[1:] {
			if !allowed(pkg, imported) {
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
	testkit.WantEqual(t, "folders with code, besides cmd and integration", len(folders)-2, len(mayImport))
}

func folderOf(pkg string) string { return strings.Split(pkg, "/")[0] }

func allowed(pkg, imported string) bool {
	ours, inModule := strings.CutPrefix(imported, module)
	from, to := folderOf(pkg), folderOf(ours)
	switch {
	case !inModule:
		for library, packages := range knownTo {
			if strings.HasPrefix(imported, library) {
				return slices.ContainsFunc(packages, func(p string) bool { return strings.HasPrefix(pkg+"/", p+"/") })
			}
		}
		return true
	case from == to || from == "cmd" && to != "integration":
		return true
	case from == "gateway" && to == "drivers":
		return slices.Contains(engineNeutral, ours)
	default:
		return slices.Contains(mayImport[from], to)
	}
}
