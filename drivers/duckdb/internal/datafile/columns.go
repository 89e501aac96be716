package datafile

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/contracts"
)

// kind is a family of declared types that are read alike.
type kind uint8

const (
	kindText kind = iota
	kindInteger
	kindDecimal
	kindFloat
	kindBoolean
	kindDate
	kindTimestamp
	kindZoned
	kindTime
	kindInterval
	kindUUID
	kindDocument
	// kindStored is whatever a Parquet file has, and text elsewhere.
	kindStored
)

// typeNames holds the format's names for types, and DuckDB's.
var typeNames = map[kind]string{
	kindText: "string text varchar varchar2 nvarchar char nchar character clob enum",
	kindInteger: "int integer int2 int4 int8 int16 int32 int64 tinyint smallint mediumint bigint long longint serial bigserial year " +
		"utinyint usmallint uinteger ubigint hugeint",
	kindDecimal:   "decimal dec numeric number bignumeric money",
	kindFloat:     "float float4 float8 float32 float64 double real doubleprecision",
	kindBoolean:   "boolean bool bit",
	kindDate:      "date",
	kindTimestamp: "datetime datetime2 smalldatetime timestamp timestamp_ntz timestampntz timestampwithouttimezone timestamp_s timestamp_ms timestamp_ns",
	kindZoned:     "timestamptz timestamp_tz timestamp_ltz timestampwithtimezone timestamptz_ns",
	kindTime:      "time time_ns timewithtimezone",
	kindInterval:  "interval",
	kindUUID:      "uuid uniqueidentifier guid",
	kindDocument:  "variant object array struct map record row json jsonb super",
}

// column is a column of the relation.
type column struct {
	name string
	kind kind
	// precision is zero for a decimal that takes its scale from the data.
	precision, scale int
	// inferred is a kind that the values suggest and no contract declares.
	inferred bool
}

// maxDigits is the width of DuckDB's widest decimal.
const maxDigits = 38

var typePattern = regexp.MustCompile(`^([a-z0-9_]+)(?:\((?:(\d+)(?:,(\d+))?|.*)\))?$`)

func parseType(name, sqlType string) column {
	c := column{name: name, kind: kindStored}
	parts := typePattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(sqlType), "")))
	for k, names := range typeNames {
		if parts != nil && slices.Contains(strings.Fields(names), parts[1]) {
			c.kind = k
		}
	}
	if c.kind == kindDecimal {
		precision, _ := strconv.Atoi(parts[2]) // absent is zero
		scale, _ := strconv.Atoi(parts[3])
		if precision <= maxDigits && scale <= precision {
			c.precision, c.scale = precision, scale
		}
	}
	return c
}

func (k kind) numeric() bool { return k == kindInteger || k == kindDecimal || k == kindFloat }

func (k kind) dated() bool { return k == kindDate || k == kindTimestamp || k == kindZoned }

// fold is a name without its case, its padding and the way its accents are encoded.
func fold(name string) string { return norm.NFC.String(strings.ToLower(strings.TrimSpace(name))) }

var separators = strings.NewReplacer(" ", "", "_", "", "-", "", "\u00a0", "", "\n", "", "\r", "", `"`, "")

// loose also lets "Signup Date" be signup_date.
func loose(name string) string { return separators.Replace(fold(name)) }

// wanted holds the declared names in their loose spelling.
type wanted map[string]bool

func newWanted(declared []contracts.Column) wanted {
	w := wanted{}
	for _, c := range declared {
		w[loose(c.Name)] = true
	}
	return w
}

// skips reports a column that is not loaded, and whose values must therefore not matter.
func (w wanted) skips(name string) bool { return len(w) > 0 && !w[loose(name)] }

// finder looks up a part's fields by name, closest spelling first.
type finder struct {
	part   *part
	levels [3]map[string][]*field
}

var spellings = [3]func(string) string{strings.TrimSpace, fold, loose}

func newFinder(p *part) *finder {
	f := &finder{part: p}
	for level, spell := range spellings {
		f.levels[level] = map[string][]*field{}
		for i := range p.fields {
			key := spell(p.fields[i].name)
			f.levels[level][key] = append(f.levels[level][key], &p.fields[i])
		}
	}
	return f
}

// find returns nil for a column that the part lacks. A field is never taken
// from another column whose name is closer to it.
func (f *finder) find(c column, names map[string]bool) (*field, error) {
	for level, spell := range spellings {
		found := slices.DeleteFunc(slices.Clone(f.levels[level][spell(c.name)]), func(field *field) bool {
			return fold(field.name) != fold(c.name) && names[fold(field.name)]
		})
		if len(found) > 1 {
			return nil, refuseColumn(f.part.file, c.name, "more than one of its columns is named %q: rename or remove all but one")
		}
		if len(found) == 1 {
			return found[0], nil
		}
	}
	return nil, nil
}

// columns are the declared ones, or else those of all the parts.
func (l *loader) columns(ctx context.Context, parts []*part) ([]column, error) {
	if len(l.declared) == 0 {
		return l.infer(ctx, parts)
	}
	columns := make([]column, len(l.declared))
	for i, c := range l.declared {
		columns[i] = parseType(c.Name, c.Type)
	}
	// JSON leaves out a key that has no value, so one file with the key is enough.
	names := nameSet(columns)
	inJSON, firstJSON := map[string]bool{}, ""
	for _, p := range parts {
		fields := newFinder(p)
		for _, c := range columns {
			found, err := fields.find(c, names)
			switch {
			case err != nil:
				return nil, err
			case found == nil && p.format != JSON:
				return nil, refuseColumn(p.file, c.name, "it has no column %q, which the contract declares: add it to the file, or remove it from the contract")
			case found != nil:
				inJSON[c.name] = true
			}
		}
		if firstJSON == "" && p.keyed {
			firstJSON = p.file
		}
	}
	for _, c := range columns {
		if firstJSON != "" && !inJSON[c.name] {
			return nil, refuseColumn(firstJSON, c.name, "no record has the key %q, which the contract declares: %s, with the column names as keys", jsonLayout)
		}
	}
	return columns, nil
}

func nameSet(columns []column) map[string]bool {
	names := map[string]bool{}
	for _, c := range columns {
		names[fold(c.name)] = true
	}
	return names
}
