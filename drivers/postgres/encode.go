package postgres

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/drivers/value"
)

// encoder appends a value that is not NULL, from its text under the settings of
// conn.setUp. Text is asked for because every type has one, extensions' too,
// and for most it already is the JSON.
type encoder func(dst, src []byte) ([]byte, error)

var builtIn = map[uint32]encoder{
	pgtype.TextOID: text, pgtype.VarcharOID: text, pgtype.BPCharOID: text, pgtype.NameOID: text,
	pgtype.NumericOID: text, pgtype.UUIDOID: text, pgtype.InetOID: text,
	pgtype.DateOID: text, pgtype.TimeOID: text, pgtype.TimestampOID: text, pgtype.IntervalOID: text,
	pgtype.Int2OID: integer, pgtype.Int4OID: integer, pgtype.Int8OID: integer, pgtype.OIDOID: integer,
	pgtype.Float4OID: float(32), pgtype.Float8OID: float(64), pgtype.BoolOID: boolean, pgtype.ByteaOID: bytea,
	pgtype.JSONOID: document, pgtype.JSONBOID: document,
	pgtype.TimestamptzOID: zonedTimestamp, pgtype.TimetzOID: zonedTime, pgtype.RecordOID: record,
}

func text(dst, src []byte) ([]byte, error) { return value.AppendString(dst, src), nil }

func integer(dst, src []byte) ([]byte, error) { return value.AppendInteger(dst, src), nil }

func document(dst, src []byte) ([]byte, error) { return value.AppendDocument(dst, src), nil }

func boolean(dst, src []byte) ([]byte, error) {
	return strconv.AppendBool(dst, string(src) == "t"), nil
}

func float(bits int) encoder {
	return func(dst, src []byte) ([]byte, error) {
		f, err := strconv.ParseFloat(string(src), bits)
		if err != nil {
			return nil, errProtocol
		}
		return value.AppendFloat(dst, f, bits), nil
	}
}

func bytea(dst, src []byte) ([]byte, error) {
	data, err := hex.AppendDecode(make([]byte, 0, 64), bytes.TrimPrefix(src, []byte(`\x`)))
	if err != nil {
		return nil, errProtocol
	}
	return value.AppendBytes(dst, data), nil
}

// money keeps only the sign and the digits of the locale's format.
func money(scale int) encoder {
	return func(dst, src []byte) ([]byte, error) {
		digits := make([]byte, 0, 24)
		if bytes.ContainsAny(src, "-(−") {
			digits = append(digits, '-')
		}
		for _, c := range src {
			if '0' <= c && c <= '9' {
				digits = append(digits, c)
			}
		}
		return value.AppendDecimal(dst, digits, scale), nil
	}
}

func zonedTimestamp(dst, src []byte) ([]byte, error) {
	if bytes.HasSuffix(src, []byte("infinity")) {
		return text(dst, src)
	}
	moment, era, inUTC := bytes.Cut(src, []byte("+00"))
	if !inUTC || len(era) > 0 && string(era) != " BC" {
		return nil, errProtocol
	}
	dst = append(append(append(dst, '"'), moment...), value.UTC...)
	return append(append(dst, era...), '"'), nil
}

func zonedTime(dst, src []byte) ([]byte, error) {
	sign := bytes.IndexAny(src, "+-")
	if sign < 0 {
		return nil, errProtocol
	}
	local, localErr := duration(src[:sign])
	offset, offsetErr := duration(src[sign:])
	if localErr != nil || offsetErr != nil {
		return nil, errProtocol
	}
	return value.AppendZonedTime(dst, local, offset), nil
}

// duration reads hours, then any minutes and seconds, with colons between them.
func duration(src []byte) (time.Duration, error) {
	var spelt []byte
	for i, part := range bytes.SplitN(src, []byte(":"), 3) {
		spelt = append(append(spelt, part...), "hms"[i])
	}
	return time.ParseDuration(string(spelt))
}
