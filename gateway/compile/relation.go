package compile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers/dialect"
)

// Relation is what one caller may read of one expose.
type Relation struct {
	*Layout
	Filter contracts.RowFilter
}

// Statement is compiled SQL.
type Statement struct {
	SQL  string
	Args []string
	// Columns name the result's columns. The engine's own names are not used,
	// since it may fold or shorten them.
	Columns []string
	// Shown is the statement for the caller and the record: the relation appears
	// by its name alone, and no value appears at all.
	Shown string
}

// Sample compiles a read of every visible column. Like every statement here, it
// asks for one row past the limit, which tells whether the result was cut.
func Sample(r Relation, limit int) (Statement, error) {
	if len(r.visible) == 0 {
		return Statement{}, &Error{Message: "You may read no column of this expose."}
	}
	b := builder{Relation: r}
	selected := make([]string, len(r.visible))
	for i, c := range r.visible {
		selected[i] = b.masked(c)
	}
	conditions, err := b.rowConditions()
	if err != nil {
		return Statement{}, err
	}
	return Statement{
		SQL:     b.scan(selected, conditions) + " LIMIT " + strconv.Itoa(limit+1),
		Args:    b.args,
		Columns: r.names,
		Shown:   "SELECT *\nFROM " + shownName(r.expose.ID) + "\nLIMIT " + strconv.Itoa(limit),
	}, nil
}

// builder gathers a statement's arguments while its text is put together.
type builder struct {
	Relation
	args []string
}

func (b *builder) bind(value string) string {
	b.args = append(b.args, value)
	return b.dialect.Placeholder(len(b.args))
}

// masked is a column as the caller may see it. None of these can raise an error.
func (b *builder) masked(c column) string {
	switch c.treatment {
	case contracts.Clear:
		return c.quoted
	case contracts.Redacted:
		return "CASE WHEN " + c.quoted + " IS NULL THEN NULL ELSE '[REDACTED-PII]' END"
	case contracts.Pseudonym:
		return fmt.Sprintf(b.dialect.Pseudonym, b.text(c), b.bind(b.innerPad), b.bind(b.outerPad))
	case contracts.LastFour:
		return "right(" + b.text(c) + ", 4)"
	case contracts.FirstFour:
		return "left(" + b.text(c) + ", 4)"
	default:
		// A null of the column's own type, so that expressions over it still compile.
		return "CASE WHEN 1 = 0 THEN " + c.quoted + " END"
	}
}

func (b *builder) text(c column) string { return fmt.Sprintf(b.dialect.Text, c.quoted) }

// rowConditions are the caller's row filter, over the table's raw columns.
func (b *builder) rowConditions() ([]string, error) {
	var conditions []string
	for _, match := range b.Filter.Matches {
		quoted, err := b.source(match.Column)
		if err != nil {
			return nil, err
		}
		places := make([]string, len(match.Values))
		for i, value := range match.Values {
			places[i] = b.bind(value)
		}
		conditions = append(conditions, quoted+" IN ("+strings.Join(places, ", ")+")")
	}
	for _, group := range b.Filter.AnyOf {
		predicates := make([]string, len(group))
		for i, predicate := range group {
			predicates[i] = "(" + predicate.SQL + ")"
		}
		conditions = append(conditions, "("+strings.Join(predicates, " OR ")+")")
	}
	return conditions, nil
}

// scan is the only place where the physical table is named.
func (b *builder) scan(selected, conditions []string) string {
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM " + b.Table.SQL + " AS " + b.alias
	if len(conditions) > 0 {
		sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	return sql
}

// shownName quotes a name only where PostgreSQL's spelling of it would change.
func shownName(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" && strings.TrimLeft(name, "0123456789") == name {
		return name
	}
	return dialect.Postgres.Quote(name)
}
