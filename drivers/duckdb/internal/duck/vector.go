package duck

import (
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/value"
)

// vector reads one column, or one level of a nested column, in the layouts that
// duckdb.h documents. A call into C for each value would cost more than the rest.
type vector struct {
	id       capi.Type
	scalar   encoder // nil for a nested type
	children []*vector
	members  []string // of a struct with names
	length   int      // of a fixed-size array

	data, validity unsafe.Pointer
}

// newVector takes over t and frees it.
func newVector(t capi.LogicalType) (*vector, error) {
	defer capi.DestroyLogicalType(&t)
	v := &vector{id: capi.GetTypeId(t)}
	var children []capi.LogicalType
	switch v.id {
	case capi.TypeList, capi.TypeMap:
		children = append(children, capi.ListTypeChildType(t))
	case capi.TypeArray:
		v.length = int(capi.ArrayTypeArraySize(t))
		children = append(children, capi.ArrayTypeChildType(t))
	case capi.TypeStruct, capi.TypeUnion:
		for i := range capi.StructTypeChildCount(t) {
			children = append(children, capi.StructTypeChildType(t, i))
			if name := capi.StructTypeChildName(t, i); name != "" {
				v.members = append(v.members, value.Member(name))
			}
		}
	default:
		if v.scalar = scalarEncoder(v.id, t); v.scalar == nil {
			return nil, drivers.Errorf(drivers.Invalid, "a column has a type that cannot be returned (DuckDB type %d): cast it to JSON or VARCHAR", v.id)
		}
	}
	var failed error
	for _, childType := range children {
		child, err := newVector(childType)
		if err != nil {
			failed = err
		}
		v.children = append(v.children, child)
	}
	return v, failed
}

// point aims the vector at a new chunk's memory.
func (v *vector) point(handle capi.Vector) {
	v.validity = capi.VectorGetValidity(handle)
	switch v.id {
	case capi.TypeList, capi.TypeMap:
		v.data = capi.VectorGetData(handle)
		v.children[0].point(capi.ListVectorGetChild(handle))
	case capi.TypeArray:
		v.children[0].point(capi.ArrayVectorGetChild(handle))
	case capi.TypeStruct, capi.TypeUnion:
		for i, child := range v.children {
			child.point(capi.StructVectorGetChild(handle, capi.IdxT(i)))
		}
	default:
		v.data = capi.VectorGetData(handle)
	}
}

func at[T any](base unsafe.Pointer, index int) *T {
	var zero T
	return (*T)(unsafe.Add(base, uintptr(index)*unsafe.Sizeof(zero)))
}

func (v *vector) valid(row int) bool {
	return v.id != capi.TypeSQLNull && (v.validity == nil || *at[uint64](v.validity, row/64)&(1<<(row%64)) != 0)
}

// bytes reads a duckdb_string_t: a length, then either up to 12 bytes, or four
// and a pointer to them all.
func (v *vector) bytes(row int) []byte {
	cell := unsafe.Pointer(at[[16]byte](v.data, row))
	length := *(*uint32)(cell)
	if length <= 12 {
		return unsafe.Slice((*byte)(unsafe.Add(cell, 4)), length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Add(cell, 8)), length)
}

// elements are the rows of the child that a list, map or array holds.
func (v *vector) elements(row int) (from, to int) {
	if v.id == capi.TypeArray {
		return row * v.length, (row + 1) * v.length
	}
	entry := at[struct{ offset, length uint64 }](v.data, row)
	return int(entry.offset), int(entry.offset + entry.length)
}

// spend takes the least that a value can need as JSON from a budget, and stops
// counting once that is overdrawn.
func (v *vector) spend(row, budget int) int {
	if !v.valid(row) {
		return budget - 1
	}
	switch v.id {
	case capi.TypeVarchar, capi.TypeBlob, capi.TypeBit, capi.TypeBigNum, capi.TypeGeometry:
		budget -= len(v.bytes(row))
	case capi.TypeList, capi.TypeMap, capi.TypeArray:
		for i, to := v.elements(row); i < to && budget >= 0; i++ {
			budget = v.children[0].spend(i, budget)
		}
	default:
		for _, child := range v.children {
			budget = child.spend(row, budget)
		}
	}
	return budget - 1
}

func (v *vector) appendJSON(dst []byte, row int) []byte {
	switch {
	case !v.valid(row):
		return append(dst, value.Null...)
	case v.scalar != nil:
		return v.scalar(dst, v, row)
	case v.id == capi.TypeUnion:
		return v.children[1+int(*at[uint8](v.children[0].data, row))].appendJSON(dst, row)
	case v.id == capi.TypeStruct:
		return v.appendStruct(dst, row)
	case v.id == capi.TypeMap:
		return v.appendMap(dst, row)
	}
	dst = append(dst, '[')
	from, to := v.elements(row)
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		dst = v.children[0].appendJSON(dst, i)
	}
	return append(dst, ']')
}

func (v *vector) appendStruct(dst []byte, row int) []byte {
	brackets := "[]"
	named := len(v.members) == len(v.children)
	if named {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range v.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if named {
			dst = append(dst, v.members[i]...)
		}
		dst = child.appendJSON(dst, row)
	}
	return append(dst, brackets[1])
}

func (v *vector) appendMap(dst []byte, row int) []byte {
	keys, values := v.children[0].children[0], v.children[0].children[1]
	dst = append(dst, '{')
	from, to := v.elements(row)
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		start := len(dst)
		if dst = keys.appendJSON(dst, i); dst[start] != '"' {
			dst = append(dst[:start], value.AppendString(nil, dst[start:])...)
		}
		dst = values.appendJSON(append(dst, ':'), i)
	}
	return append(dst, '}')
}
