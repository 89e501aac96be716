package duckdb

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/duckdb/internal/duck"
)

var (
	queryNodes     = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
	tableFunctions = []string{"range", "generate_series", "unnest", "json_each", "json_tree"}
)

// vet refuses all but one SELECT that only reads tables. DuckDB's statement
// type cannot tell: WITH x AS (COPY … TO 'source.parquet') SELECT 1 is a SELECT
// to it and overwrites the file, and table functions change settings. So this
// walks the engine's own parse tree.
func vet(ctx context.Context, conn *duck.Conn, sql string) error {
	if strings.ContainsRune(sql, 0) {
		return drivers.ErrNotSelect // the C API would stop reading there
	}
	rows, err := conn.Texts(ctx, "SELECT json_serialize_sql(CAST($1 AS VARCHAR), skip_null := true, skip_empty := true)", sql)
	if err != nil {
		return err
	}
	var parsed struct {
		ErrorType  string `json:"error_type"`
		Statements []any  `json:"statements"`
	}
	if json.Unmarshal([]byte(rows[0][0]), &parsed) != nil || parsed.ErrorType == "parser" {
		return drivers.Errorf(drivers.Invalid, "the statement is not valid SQL (DuckDB Parser Error)")
	}
	if len(parsed.Statements) != 1 || !onlyReads(parsed.Statements) {
		return drivers.ErrNotSelect
	}
	return nil
}

func onlyReads(tree any) bool {
	switch node := tree.(type) {
	case []any:
		return !slices.ContainsFunc(node, func(child any) bool { return !onlyReads(child) })
	case map[string]any:
		if !harmless(node) {
			return false
		}
		for _, child := range node {
			if !onlyReads(child) {
				return false
			}
		}
	}
	return true
}

func harmless(node map[string]any) bool {
	switch kind, _ := node["type"].(string); kind {
	case "SHOW_REF":
		return false
	case "TABLE_FUNCTION":
		function, _ := node["function"].(map[string]any)
		name, _ := function["function_name"].(string)
		return slices.Contains(tableFunctions, name)
	default:
		return !strings.HasSuffix(kind, "_NODE") || slices.Contains(queryNodes, kind)
	}
}
