package duckdb

import "strings"

// postgresNames holds the types on which an operation that succeeds gives what
// it gives in PostgreSQL. UBIGINT and the HUGEINTs are not among them: int8 is
// too narrow, and numeric does not divide as whole numbers do.
var postgresNames = map[string]string{
	"BOOLEAN": "bool", "VARCHAR": "text", "BLOB": "bytea", "UUID": "uuid", "JSON": "json",
	"TINYINT": "int2", "UTINYINT": "int2", "SMALLINT": "int2", "USMALLINT": "int4", "INTEGER": "int4", "UINTEGER": "int8", "BIGINT": "int8",
	"DECIMAL": "numeric", "FLOAT": "float4", "DOUBLE": "float8",
	"DATE": "date", "INTERVAL": "interval", "TIME": "time", "TIME_NS": "time", "TIME WITH TIME ZONE": "timetz",
	"TIMESTAMP": "timestamp", "TIMESTAMP_S": "timestamp", "TIMESTAMP_MS": "timestamp", "TIMESTAMP_NS": "timestamp",
	"TIMESTAMP WITH TIME ZONE": "timestamptz", "TIMESTAMPTZ": "timestamptz", "TIMESTAMPTZ_NS": "timestamptz",
}

// postgresTypes renames types in place, as drivers.Table has them. A list of
// lists has no name, since it is indexed unlike an array of two dimensions.
func postgresTypes(types []string) []string {
	for i, name := range types {
		element, list := strings.CutSuffix(name, "[]")
		if strings.HasSuffix(element, ")") {
			element, _, _ = strings.Cut(element, "(")
		}
		if types[i] = postgresNames[element]; list && types[i] != "" {
			types[i] = "_" + types[i]
		}
	}
	return types
}
