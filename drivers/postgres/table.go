package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
)

// maxAge is how long a change that breaks no statement, such as a new column, can go unnoticed.
const maxAge = 10 * time.Second

type tableCache struct {
	entries sync.Map // Source.Key to *tableEntry
	doubts  atomic.Uint64
}

type tableEntry struct {
	table   *drivers.Table
	doubts  uint64
	expires time.Time
	// renewing lets one caller renew an old entry while the rest use it.
	renewing atomic.Bool
}

// doubt has every table looked up again, after an error that a changed one would cause.
func (t *tableCache) doubt() { t.doubts.Add(1) }

// tableQuery names only built-in types, since anyone can call their own type "text".
const tableQuery = `SELECT n.nspname::text, c.relname::text, a.attname::text, (
	WITH RECURSIVE bases(oid) AS (
		SELECT a.atttypid UNION SELECT t.typbasetype FROM bases JOIN pg_catalog.pg_type t USING (oid) WHERE t.typtype = 'd')
	SELECT t.typname::text FROM bases JOIN pg_catalog.pg_type t USING (oid)
	WHERE t.typtype <> 'd' AND t.typnamespace = 'pg_catalog'::pg_catalog.regnamespace)
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(n.nspname::text COLLATE "default") = lower($1) AND lower(c.relname::text COLLATE "default") = lower($2)
ORDER BY a.attnum`

func (d *driver) Table(ctx context.Context, src *drivers.Source) (*drivers.Table, error) {
	doubts := d.tables.doubts.Load()
	var old *tableEntry
	if cached, ok := d.tables.entries.Load(src.Key); ok {
		old = cached.(*tableEntry)
		if old.doubts == doubts && (time.Now().Before(old.expires) || !old.renewing.CompareAndSwap(false, true)) {
			return old.table, nil
		}
		defer old.renewing.Store(false)
	}
	name := tableName(src.Expose, src.Binding)
	rows, err := d.texts(ctx, tableQuery, name.Schema, name.Table)
	if err != nil {
		return nil, err
	}
	table, err := name.Find(dialect.Postgres, rows)
	if err != nil {
		return nil, err
	}
	if old != nil {
		table = table.Or(old.table)
	}
	d.tables.entries.Store(src.Key, &tableEntry{table: table, doubts: doubts, expires: time.Now().Add(maxAge)})
	return table, nil
}
