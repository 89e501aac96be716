package clickhouse

import (
	"context"
	_ "embed" // for the migrations
	"errors"
	"fmt"
	"strings"

	ch "github.com/ClickHouse/clickhouse-go/v2"
)

//go:embed migrations/1.sql
var migration1 string

// migrations lead from an empty database to the current schema, whose version
// is their number. ClickHouse has no locks or transactions for them, so every
// statement must do nothing when it is repeated, by this forwarder or another.
var migrations = []string{migration1}

const createVersions = `CREATE TABLE IF NOT EXISTS sluice_schema (version UInt32, applied DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version`

const codeUnknownTable = 60

// version is 0 for a database without the schema. One that is too new is an error.
func (s server) version(ctx context.Context) (int, error) {
	var version uint32
	err := s.conn.QueryRow(ctx, "SELECT max(version) FROM sluice_schema").Scan(&version)
	if refusal, ok := errors.AsType[*ch.Exception](err); ok && refusal.Code == codeUnknownTable {
		return 0, nil
	}
	if int(version) > len(migrations) {
		return 0, fmt.Errorf("the schema has version %d and this Sluice knows %d: upgrade Sluice", version, len(migrations))
	}
	return int(version), err
}

// migrate brings the schema up to date, and reports whether it had to.
func (s server) migrate(ctx context.Context) (changed bool, err error) {
	version, err := s.version(ctx)
	if err != nil || version == len(migrations) {
		return false, err
	}
	var engine string
	if err := s.conn.QueryRow(ctx, "SELECT engine FROM system.databases WHERE name = currentDatabase()").Scan(&engine); err != nil {
		return false, err
	}
	if s.hosts > 1 && engine != "Replicated" && engine != "Shared" {
		return false, fmt.Errorf("the DSN names several hosts and the database's engine is %s, so each would get only some records: "+
			"name one host, or create the database with ENGINE = Replicated", engine)
	}
	statements := []string{createVersions}
	for ; version < len(migrations); version++ {
		statements = append(statements, strings.Split(strings.TrimSuffix(migrations[version], ";\n"), ";\n")...)
		statements = append(statements, fmt.Sprintf("INSERT INTO sluice_schema (version) SELECT %d", version+1))
	}
	for _, statement := range statements {
		if engine == "Replicated" {
			// Such a database copies definitions by itself, but rows only for this family of tables.
			statement = strings.ReplaceAll(statement, "ENGINE = ", "ENGINE = Replicated")
		}
		if err := s.conn.Exec(ctx, statement); err != nil {
			return false, fmt.Errorf("migrating the schema: %w", err)
		}
	}
	return true, nil
}
