package postgres

import (
	"bytes"

	"github.com/sluice/sluice/drivers/value"
)

// array reads a literal such as {{1,NULL},{"a b",4}}. Bounds that do not start
// at one come before it, and JSON has no place for them.
func array(element encoder, delimiter byte) encoder {
	return func(dst, src []byte) (_ []byte, err error) {
		src = src[max(bytes.IndexByte(src, '{'), 0):]
		for len(src) > 0 && err == nil {
			switch src[0] {
			case '{':
				dst, src = append(dst, '['), src[1:]
			case '}':
				dst, src = append(dst, ']'), src[1:]
			case delimiter:
				dst, src = append(dst, ','), src[1:]
			default:
				var item []byte
				quoted := src[0] == '"'
				if item, src = cut(src, delimiter, '}'); !quoted && string(item) == "NULL" {
					dst = append(dst, value.Null...)
				} else {
					dst, err = element(dst, item)
				}
			}
		}
		return dst, err
	}
}

type member struct {
	key    string
	encode encoder
}

// object reads a composite literal such as (1,,"a b").
func object(members []member) encoder {
	return func(dst, src []byte) (_ []byte, err error) {
		dst = append(dst, '{')
		for i, m := range members {
			if i > 0 {
				dst = append(dst, ',')
			}
			if len(src) < 2 {
				return nil, errChangedType
			}
			if dst, src, err = field(append(dst, m.key...), src, m.encode); err != nil {
				return nil, err
			}
		}
		if len(src) != 1 {
			return nil, errChangedType
		}
		return append(dst, '}'), nil
	}
}

// record reads an anonymous row, whose fields have neither names nor known types.
func record(dst, src []byte) (_ []byte, err error) {
	for separator := byte('['); len(src) > 1 && err == nil; separator = ',' {
		dst, src, err = field(append(dst, separator), src, text)
	}
	return append(dst, ']'), err
}

// field reads the field after the bracket or comma that starts src.
func field(dst, src []byte, encode encoder) (out, rest []byte, err error) {
	if src = src[1:]; src[0] == ',' || src[0] == ')' {
		return append(dst, value.Null...), src, nil
	}
	item, rest := cut(src, ',', ')')
	out, err = encode(dst, item)
	return out, rest, err
}

// cut takes one item, unquoted, from the start of src.
func cut(src []byte, delimiter, closer byte) (item, rest []byte) {
	if src[0] != '"' {
		end := 0
		for end < len(src) && src[end] != delimiter && src[end] != closer {
			end++
		}
		return src[:end], src[end:]
	}
	if end := 1 + bytes.IndexAny(src[1:], `"\`); end > 0 && end+1 < len(src) && src[end] == '"' && src[end+1] != '"' {
		return src[1:end], src[end+1:]
	}
	for i := 1; i+1 < len(src); i++ {
		if src[i] == '\\' || src[i] == '"' && src[i+1] == '"' {
			i++
		} else if src[i] == '"' {
			return item, src[i+1:]
		}
		item = append(item, src[i])
	}
	return item, nil
}
