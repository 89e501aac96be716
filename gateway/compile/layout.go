// Package compile writes the SQL of the data tools. It is pure.
//
// Every statement reads one governed relation: the visible columns, masked, of
// the rows that the caller's filter passes. Masking is in the SQL, so a raw
// value never enters the gateway.
package compile

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
)

// Layout is a view of an expose matched to the engine's table. It is immutable,
// and shared by all callers who have that view.
type Layout struct {
	Table   *drivers.Table
	expose  *contracts.Expose
	view    *contracts.View
	dialect *dialect.Dialect
	// alias names the table, and also the relation over it.
	alias string
	// shown is the relation's name for the caller and the record.
	shown string
	// visible are the columns that are not hidden, and names their names.
	visible []Column
	names   []string
	// engineNames finds a column's place in Table by the exact name, then by its lower case.
	engineNames map[string]int
	// innerPad and outerPad are the product's HMAC key, prepared for the engine.
	innerPad, outerPad string
	// sources are the table's columns, with no name or treatment.
	sources []Column
	// everything selects each visible column, and has bound what that takes.
	everything struct {
		sql   string
		bound Binder
	}
}

// Column is a column of the contract, found in the engine's table.
type Column struct {
	// Name is the contract's spelling, and Quoted the engine's.
	Name, Quoted string
	// Type is that of the raw column, as drivers.Table names it.
	Type string
	// Digits and Scale are a numeric's size. Digits is zero where the driver does not give it.
	Digits, Scale int
	// sized is Type as the driver gave it.
	sized     string
	Treatment contracts.Treatment
}

// NewLayout refuses a table that lacks a column which the view shows, or which
// a rule names: the rule may have been meant for another column.
func NewLayout(e *contracts.Expose, view *contracts.View, table *drivers.Table, d *dialect.Dialect, pseudonymKey []byte) (*Layout, error) {
	l := &Layout{Table: table, expose: e, view: view, dialect: d, alias: d.Quote(e.ID), shown: shownName(e.ID), engineNames: map[string]int{}}
	for i, name := range table.Columns {
		l.engineNames[strings.ToLower(name)] = i
	}
	for i, name := range table.Columns {
		l.engineNames[name] = i
		c := Column{Quoted: d.Quote(name)}
		if i < len(table.Types) {
			c.sized = table.Types[i]
			c.Type, c.Digits, c.Scale = dialect.ColumnType(c.sized)
		}
		l.sources = append(l.sources, c)
	}
	for alias := e.ID; d.AliasHidesColumn && l.hasColumn(alias); l.alias = d.Quote(alias) {
		alias += "_"
	}

	names := declaredNames(e)
	if names == nil {
		names = table.Columns
		for _, ruled := range e.RuledColumns() {
			if _, err := l.source(ruled); err != nil {
				return nil, err
			}
		}
	}
	l.names = visibleNames(view, names)
	for _, name := range l.names {
		c, err := l.source(name)
		if err != nil {
			return nil, err
		}
		l.visible = append(l.visible, c)
	}

	var err error
	l.innerPad, l.outerPad, err = PseudonymPads(pseudonymKey, e.Product.ID)
	all, selected := &l.everything, make([]string, len(l.visible))
	all.bound.Dialect = d
	for i, c := range l.visible {
		selected[i] = l.Masked(&all.bound, c)
	}
	all.sql, all.bound.Args = strings.Join(selected, ", "), slices.Clip(all.bound.Args)
	return l, err
}

// PseudonymPads are a product's key, as Dialect.Pseudonym takes it.
func PseudonymPads(pseudonymKey []byte, productID string) (inner, outer string, err error) {
	key, err := hkdf.Key(sha256.New, pseudonymKey, nil, "sluice pseudonym v1 "+productID, sha256.BlockSize)
	return padded(key, 0x36), padded(key, 0x5c), err
}

func (l *Layout) hasColumn(name string) bool {
	_, ok := l.engineNames[strings.ToLower(name)]
	return ok
}

// padded prepares a key as RFC 2104 does. Engines have SHA-256 but no HMAC.
func padded(key []byte, pad byte) string {
	block := make([]byte, len(key))
	for i, b := range key {
		block[i] = b ^ pad
	}
	return hex.EncodeToString(block)
}

// Columns returns the names of the columns that the view shows.
func (l *Layout) Columns() []string { return l.names }

// Visible returns those columns.
func (l *Layout) Visible() []Column { return l.visible }

// Conceals reports whether the table has a column that is hidden or masked.
func (l *Layout) Conceals() bool {
	return len(l.visible) < len(l.Table.Columns) || slices.ContainsFunc(l.visible, func(c Column) bool { return c.Treatment != contracts.Clear })
}

// Dialect is how the layout's engine spells things.
func (l *Layout) Dialect() *dialect.Dialect { return l.dialect }

// DeclaredColumns is Layout.Columns before the engine has been asked. It is nil
// when the contract declares no schema.
func DeclaredColumns(e *contracts.Expose, view *contracts.View) []string {
	if names := declaredNames(e); names != nil {
		return visibleNames(view, names)
	}
	return nil
}

func declaredNames(e *contracts.Expose) []string {
	var names []string
	for _, c := range e.Columns {
		names = append(names, c.Name)
	}
	return names
}

func visibleNames(view *contracts.View, names []string) []string {
	visible := make([]string, 0, len(names))
	for _, name := range names {
		if view.Treatment(name) != contracts.Hidden {
			visible = append(visible, name)
		}
	}
	return visible
}

// source returns the engine's column for a name in the contract.
func (l *Layout) source(name string) (Column, error) {
	i, ok := l.engineNames[name]
	if !ok {
		i, ok = l.engineNames[strings.ToLower(name)]
	}
	if !ok {
		return Column{}, &drivers.Error{
			Class: drivers.BadSource, Column: name,
			Message: "the contract of " + l.expose.ID + " names the column " + strconv.Quote(name) + ", which its table does not have",
			Unnamed: "the contract of " + l.expose.ID + " names a column that its table does not have",
		}
	}
	c := l.sources[i]
	c.Name, c.Treatment = name, l.view.Treatment(name)
	return c, nil
}
