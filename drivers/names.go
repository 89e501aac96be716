package drivers

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/drivers/dialect"
)

// Name is a table's name in an engine's catalog.
type Name struct{ Schema, Table string }

func (n Name) String() string { return n.Schema + "." + n.Table }

// SQL is the name, quoted.
func (n Name) SQL(d *dialect.Dialect) string { return d.Quote(n.Schema) + "." + d.Quote(n.Table) }

// Find picks a table from a catalog's rows of schema, table, column and type: the
// exact name, or else the only one that differs by case alone.
func (n Name) Find(d *dialect.Dialect, catalog [][]string) (*Table, error) {
	var near []Name
	tables := map[Name]*Table{}
	for _, row := range catalog {
		name := Name{row[0], row[1]}
		if !strings.EqualFold(name.Schema, n.Schema) || !strings.EqualFold(name.Table, n.Table) {
			continue
		}
		if tables[name] == nil {
			tables[name], near = &Table{SQL: name.SQL(d)}, append(near, name)
		}
		t := tables[name]
		t.Columns, t.Types = append(t.Columns, row[2]), append(t.Types, row[3])
	}
	switch {
	case len(near) == 0:
		return nil, Errorf(Missing, "table %s does not exist: check binding.location", n)
	case len(near) == 1:
		n = near[0]
	case tables[n] == nil:
		return nil, Errorf(BadSource, "table %s could be %s or %s: spell it in binding.location as the engine does", n, near[0], near[1])
	}
	return tables[n], nil
}

// Or returns old if it is equal to t, so that a driver keeps giving the same
// pointer for a table that has not changed. Either may be nil.
func (t *Table) Or(old *Table) *Table {
	if t != nil && old != nil && t.SQL == old.SQL && slices.Equal(t.Columns, old.Columns) && slices.Equal(t.Types, old.Types) && t.Modified.Equal(old.Modified) {
		return old
	}
	return t
}
