package duck

import (
	"context"
	"strings"
	"unicode/utf8"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/value"
)

// Statement is a prepared statement. It has one open result at a time.
type Statement struct {
	handle     capi.PreparedStatement
	types      []capi.Type
	parameters []value.Parameter
}

// Prepare plans one statement.
func (c *Conn) Prepare(ctx context.Context, sql string) (*Statement, error) {
	s := &Statement{}
	if capi.Prepare(c.handle, sql, &s.handle) == capi.StateError {
		defer s.Close()
		return nil, failure(ctx, capi.PrepareError(s.handle))
	}
	for i := range capi.NParams(s.handle) {
		id := capi.ParamType(s.handle, i+1)
		parameter := parameters[id]
		if id == capi.TypeDecimal {
			t := capi.ParamLogicalType(s.handle, i+1)
			parameter = value.Decimal(int(capi.DecimalScale(t)))
			capi.DestroyLogicalType(&t)
		}
		s.types, s.parameters = append(s.types, id), append(s.parameters, parameter)
	}
	return s, nil
}

// parameters leaves out nested types, and the type of a parameter that DuckDB
// could not work out: it would round such an argument wherever it met a number.
var parameters = map[capi.Type]value.Parameter{
	capi.TypeVarchar: value.Verbatim, capi.TypeBoolean: value.Verbatim, capi.TypeEnum: value.Verbatim,
	capi.TypeUUID: value.Verbatim, capi.TypeBlob: value.Verbatim, capi.TypeBit: value.Verbatim,
	capi.TypeTinyInt: value.Integer, capi.TypeSmallInt: value.Integer, capi.TypeInteger: value.Integer,
	capi.TypeBigInt: value.Integer, capi.TypeHugeInt: value.Integer, capi.TypeBigNum: value.Integer,
	capi.TypeUTinyInt: value.Integer, capi.TypeUSmallInt: value.Integer, capi.TypeUInteger: value.Integer,
	capi.TypeUBigInt: value.Integer, capi.TypeUHugeInt: value.Integer,
	capi.TypeFloat: value.Float(32), capi.TypeDouble: value.Float(64),
	capi.TypeDate: value.Date, capi.TypeInterval: value.Interval,
	capi.TypeTime: value.Time(6, false), capi.TypeTimeNS: value.Time(9, false), capi.TypeTimeTZ: value.Time(6, true),
	capi.TypeTimestampS: value.Timestamp(0, false), capi.TypeTimestampMS: value.Timestamp(3, false),
	capi.TypeTimestamp: value.Timestamp(6, false), capi.TypeTimestampNS: value.Timestamp(9, false),
	capi.TypeTimestampTZ: value.Timestamp(6, true), capi.TypeTimestampTZNS: value.Timestamp(9, true),
}

// Close frees the statement.
func (s *Statement) Close() { capi.DestroyPrepare(&s.handle) }

// Query starts the statement. Only Conn.Watch interrupts it: ctx tells an
// interrupt from a failure.
func (s *Statement) Query(ctx context.Context, args []string, maxRowBytes int) (*Rows, error) {
	if err := value.Check(s.parameters, args); err != nil {
		return nil, err
	}
	for i, arg := range args {
		if !utf8.ValidString(arg) {
			return nil, drivers.Errorf(drivers.Invalid, "argument %d is not UTF-8 text", i+1)
		}
		if !s.bind(capi.IdxT(i+1), s.types[i], respell(s.types[i], arg)) {
			return nil, drivers.Errorf(drivers.Invalid, "argument %d is not a value of the type that it is compared with, or is out of that type's range", i+1)
		}
	}
	r := &Rows{ctx: ctx, maxRowBytes: maxRowBytes}
	if capi.ExecutePreparedStreaming(s.handle, &r.result) == capi.StateError {
		defer r.Close()
		return nil, failure(ctx, capi.ResultError(&r.result))
	}
	for i := range capi.ColumnCount(&r.result) {
		r.columns = append(r.columns, capi.ColumnName(&r.result, i))
		v, err := newVector(capi.ColumnLogicalType(&r.result, i))
		if err != nil {
			r.Close()
			return nil, err
		}
		r.vectors = append(r.vectors, v)
	}
	return r, nil
}

// bind converts an argument now, and reports whether it could. DuckDB would do
// so only once a row reached it, and a hidden row could then decide whether the statement fails.
func (s *Statement) bind(place capi.IdxT, id capi.Type, arg string) bool {
	if id == capi.TypeVarchar {
		return capi.BindVarcharLength(s.handle, place, arg, capi.IdxT(len(arg))) != capi.StateError
	}
	t, text := capi.ParamLogicalType(s.handle, place), capi.CreateVarcharLength(arg, capi.IdxT(len(arg)))
	defer capi.DestroyLogicalType(&t)
	defer capi.DestroyValue(&text)
	// The C API has no cast, but a list converts its elements.
	list := capi.CreateListValue(t, []capi.Value{text})
	if list.Ptr == nil {
		return false
	}
	defer capi.DestroyValue(&list)
	converted := capi.GetListChild(list, 0)
	defer capi.DestroyValue(&converted)
	return capi.BindValue(s.handle, place, converted) != capi.StateError
}

// respell turns a checked argument from the form of results into DuckDB's own.
func respell(t capi.Type, arg string) string {
	switch t {
	case capi.TypeDate, capi.TypeTimestamp, capi.TypeTimestampTZ:
		if day, ok := strings.CutSuffix(arg, " BC"); ok {
			end := strings.IndexByte(day, '-') + len("-01-02")
			return day[:end] + " (BC)" + day[end:]
		}
	case capi.TypeInterval:
		if duration, ok := strings.CutPrefix(arg, "P"); ok {
			days, clock, _ := strings.Cut(duration, "T")
			return dayUnits.Replace(days) + clockUnits.Replace(clock)
		}
	default:
	}
	return arg
}

var (
	dayUnits   = strings.NewReplacer("Y", " years ", "M", " months ", "D", " days ")
	clockUnits = strings.NewReplacer("H", " hours ", "M", " minutes ", "S", " seconds")
)

// Rows is a drivers.Rows that reads the engine's memory in place.
type Rows struct {
	ctx         context.Context
	result      capi.Result
	columns     []string
	vectors     []*vector
	chunk       capi.DataChunk
	row, size   int
	maxRowBytes int
	err         error
}

// Columns are the result's names.
func (r *Rows) Columns() []string { return r.columns }

// Next moves to the next row.
func (r *Rows) Next() bool {
	if r.err != nil {
		return false
	}
	for r.row++; r.row >= r.size; {
		if !r.fetch() {
			return false
		}
	}
	if r.maxRowBytes > 0 {
		left := r.maxRowBytes
		for _, v := range r.vectors {
			left = v.spend(r.row, left)
		}
		if left < 0 {
			r.err = drivers.RowTooLarge(r.maxRowBytes)
		}
	}
	return r.err == nil
}

func (r *Rows) fetch() bool {
	r.release()
	if r.chunk = capi.FetchChunk(r.result); r.chunk.Ptr == nil {
		if message := capi.ResultError(&r.result); message != "" || r.ctx.Err() != nil {
			r.err = failure(r.ctx, message)
		}
		return false
	}
	r.size = int(capi.DataChunkGetSize(r.chunk))
	for i, v := range r.vectors {
		v.point(capi.DataChunkGetVector(r.chunk, capi.IdxT(i)))
	}
	return true
}

func (r *Rows) release() {
	r.row, r.size = 0, 0
	capi.DestroyDataChunk(&r.chunk)
}

// AppendJSON appends one value of the current row.
func (r *Rows) AppendJSON(dst []byte, column int) ([]byte, error) {
	if r.row >= r.size {
		return dst, drivers.ErrNoRow
	}
	return r.vectors[column].appendJSON(dst, r.row), nil
}

// Err reports what stopped Next.
func (r *Rows) Err() error { return r.err }

// Close frees the result. It is called once.
func (r *Rows) Close() {
	r.release()
	capi.DestroyResult(&r.result)
}
