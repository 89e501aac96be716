package compile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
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
	// Untrusted is true when the caller wrote the statement.
	Untrusted bool
	// Trims is true when it reads a part of a column, such as its last four characters.
	Trims bool
	// CannotFail is true for free SQL of which no expression raises an error, on any row or for any argument.
	CannotFail bool
	// AnyRows is how many rows are asked for, when any rows of the table will do.
	AnyRows int
}

// Sample compiles a read of every visible column. Like every statement here, it
// asks for one row past the limit, which tells whether the result was cut.
func Sample(r Relation, limit int) (Statement, error) {
	if len(r.visible) == 0 {
		return Statement{}, &Error{Message: "You may read no column of this expose."}
	}
	b := r.everything.bound
	sql, err := r.scan(&b, []string{r.everything.sql}, nil)
	return Statement{
		SQL:     sql + " LIMIT " + strconv.Itoa(limit+1),
		Args:    b.Args,
		Columns: r.names,
		Trims:   b.Trims,
		AnyRows: limit + 1,
		Shown:   "SELECT *\nFROM " + r.shown + "\nLIMIT " + strconv.Itoa(limit),
	}, err
}

// Binder gathers a statement's arguments while its text is put together.
type Binder struct {
	Dialect *dialect.Dialect
	Args    []string
	// Trims is for Statement.Trims.
	Trims bool
	// misfit is set by a value that its type cannot hold. It fails the statement.
	misfit error
}

// bind returns what stands for a value: a placeholder, or for an engine that has none a literal of the type.
func (b *Binder) bind(columnType, value string) string {
	if b.Dialect.Placeholder != nil {
		b.Args = append(b.Args, value)
		return b.Dialect.Placeholder(len(b.Args))
	}
	sql, err := b.Dialect.Literal(columnType, value)
	if err != nil && b.misfit == nil {
		b.misfit = drivers.Errorf(drivers.Invalid, "a value of a filter, or of the row filter, does not fit the type that it is compared with: %v", err)
	}
	return sql
}

// Masked is a column as the caller may see it. None of these can raise an error.
func (l *Layout) Masked(b *Binder, c Column) string {
	switch c.Treatment {
	case contracts.Clear:
		return c.Quoted
	case contracts.Redacted:
		return dialect.Redacted(c.Quoted)
	case contracts.Pseudonym:
		return fmt.Sprintf(l.dialect.Pseudonym, l.text(c), b.bind("text", l.innerPad), b.bind("text", l.outerPad))
	case contracts.LastFour:
		b.Trims = true
		return fmt.Sprintf(l.dialect.LastFour, l.text(c))
	case contracts.FirstFour:
		b.Trims = true
		return fmt.Sprintf(l.dialect.FirstFour, l.text(c))
	default:
		// A null of the column's own type, so that expressions over it still compile.
		return "CASE WHEN 1 = 0 THEN " + c.Quoted + " END"
	}
}

func (l *Layout) text(c Column) string { return l.dialect.AsText(c.Quoted, c.sized) }

// Filtered reports whether the caller's row filter may hide rows.
func (r Relation) Filtered() bool { return len(r.Filter.Matches)+len(r.Filter.AnyOf) > 0 }

// Fenced reports whether Subquery keeps other expressions from the rows that the filter hides.
// If rows are hidden and it does not, no expression of the caller's may be able to raise an error.
func (r Relation) Fenced() bool { return r.Filtered() && r.dialect.Fence != "" }

// Subquery is the relation in brackets, for other expressions to stand on.
// selected are results of Masked, each with an alias.
//
// Behind a row filter it is fenced, or the engine could run an outer expression
// on a row that the filter drops, and fail because of that row. The fence also
// keeps conditions from reaching an index, so those that cannot fail (a clear
// column against a value) may be given as safe, to go inside it.
func (r Relation) Subquery(b *Binder, selected, safe []string) (string, error) {
	if len(selected) == 0 {
		selected = []string{"1"}
	}
	sql, err := r.scan(b, selected, safe)
	if r.Fenced() {
		sql += " " + r.dialect.Fence
	}
	return "(" + sql + ")", err
}

// scan is the only place where the physical table is named, so the row filter cannot be left out.
func (r Relation) scan(b *Binder, selected, safe []string) (string, error) {
	conditions, err := r.rowConditions(b)
	if err != nil {
		return "", err
	}
	where := ""
	if conditions = append(conditions, safe...); len(conditions) > 0 {
		where = " WHERE " + strings.Join(conditions, " AND ")
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM " + r.Table.SQL + " AS " + r.alias + where, b.misfit
}

// rowConditions are the caller's row filter, over the table's raw columns.
func (r Relation) rowConditions(b *Binder) ([]string, error) {
	var conditions []string
	for _, match := range r.Filter.Matches {
		c, err := r.source(match.Column)
		if err != nil {
			return nil, err
		}
		places := make([]string, len(match.Values))
		for i, value := range match.Values {
			places[i] = b.bind(c.sized, value)
		}
		conditions = append(conditions, c.Quoted+" IN ("+strings.Join(places, ", ")+")")
	}
	for _, group := range r.Filter.AnyOf {
		predicates := make([]string, len(group))
		for i, predicate := range group {
			predicates[i] = "(" + predicate.SQL + ")"
		}
		conditions = append(conditions, "("+strings.Join(predicates, " OR ")+")")
	}
	return conditions, nil
}

// shownName quotes a name only where PostgreSQL's spelling of it would change.
func shownName(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" && strings.TrimLeft(name, "0123456789") == name {
		return name
	}
	return dialect.Postgres.Quote(name)
}
