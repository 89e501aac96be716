package duckdb_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/drivertest"
	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

// DuckDB may write wherever it may read, even to a database that it has attached read-only.
func TestServedFilesCannotBeOverwritten(t *testing.T) {
	bothWays(t, func(t *testing.T, p *product) {
		p.write("a.csv", "a\n1\n")
		p.script("COPY (SELECT 1 AS a) TO '{dir}/a.parquet'; ATTACH '{dir}/a.duckdb' AS d; CREATE TABLE d.conformance AS SELECT 1 AS a")
		for _, name := range []string{"a.csv", "a.parquet", "a.duckdb"} {
			p.expect(name, "", "1")
			path := filepath.Join(p.dir, name)
			before, err := os.ReadFile(path)
			p.must(err)
			overwrite := "COPY (SELECT 2 AS a) TO " + duck.Literal(path) + " (FORMAT csv, USE_TMP_FILE false)"
			for _, sql := range []string{overwrite, "WITH c AS (" + overwrite + ") SELECT 1"} {
				_, err := drivertest.Read(t.Context(), p, drivers.Statement{SQL: sql})
				drivertest.ExpectError(t, err, drivers.Invalid, "SELECT")
			}
			if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
				t.Errorf("%s was changed (error: %v)", name, err)
			}
		}
	})
}

func TestRowsInTheWriteAheadLogAreServed(t *testing.T) {
	bothWays(t, func(_ *testing.T, p *product) {
		// A copy made while the database is open is as a crash would leave it.
		p.scriptThen("ATTACH '{dir}/open.duckdb' AS d; CREATE TABLE d.conformance AS SELECT 7", func() {
			for _, ending := range []string{".duckdb", ".duckdb.wal"} {
				content, err := os.ReadFile(filepath.Join(p.dir, "open"+ending))
				p.must(err)
				p.write("a"+ending, string(content))
			}
		})
		p.expect("a.duckdb", "", "7")
	})
}

// If DuckDB knew from a column's range that the test on n is always false, it
// would not reach the cast, and the lack of an error would describe the hidden row.
func TestStatisticsOfHiddenRowsDecideNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, p *product) {
		for _, hidden := range []string{"2", "2000"} {
			p.write("a.csv", "tenant,n,code\nown,1,x\nother,"+hidden+",1\n")
			own := "(SELECT * FROM " + p.name("a.csv", "tenant string; n int; code string") + " WHERE tenant = 'own' OFFSET 0)"
			_, err := drivertest.Read(t.Context(), p, drivers.Statement{SQL: "SELECT count(*) FROM (SELECT n, CAST(code AS int) AS c FROM " + own + " OFFSET 0) WHERE n > 1000 AND c > 0"})
			drivertest.ExpectError(t, err, drivers.Invalid, "converted")
		}
	})
}

func TestArgumentsOfItsOwnTypesAreReadBeforeAnyRow(t *testing.T) {
	bothWays(t, func(t *testing.T, p *product) {
		for kind, values := range map[string][2]string{
			"ENUM('sad', 'ok')": {"ok", "glad"}, "UTINYINT": {"255", "256"}, "UBIGINT": {"18446744073709551615", "-1"}, "DECIMAL(4,1)": {"999.9", "1000"},
			"TIMESTAMP_NS": {"2024-01-02 03:04:05.123456789", "2300-01-01"}, "TIMESTAMP_S": {"2024-01-02 03:04:05", "2024-02-31"},
			"TIMETZ": {"03:04:05", "25:00"}, "TIME_NS": {"03:04:05.123456789", "25:00"}, "BLOB": {`\x00a`, `\xZZ`}, "BIT": {"101", "2"},
		} {
			from := "SELECT count(*) FROM (SELECT CAST('" + values[0] + "' AS " + kind + ") AS v FROM range(%d) OFFSET 0) WHERE v = $1"
			drivertest.Expect(t, p, "1", fmt.Sprintf(from, 1), values[0])
			_, err := drivertest.Read(t.Context(), p, drivers.Statement{SQL: fmt.Sprintf(from, 0), Args: values[1:]})
			drivertest.ExpectError(t, err, drivers.Invalid, "argument 1")
		}
	})
}
