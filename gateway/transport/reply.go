package transport

import (
	"bytes"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	gojson "github.com/goccy/go-json"
)

const (
	// maxPooledReply keeps one large reply from pinning its buffer for good.
	maxPooledReply = 1 << 20
	// piece is how much of an answer is escaped at a time, so that a long one is never in memory twice.
	piece = 256 << 10
)

// rpcError is a JSON-RPC error. Its text is ours, and fit to show.
type rpcError struct {
	code    int
	message string
	data    jsontext.Value
}

// reply is one encoded JSON-RPC response, on one line.
type reply struct {
	bytes []byte
	// long is a text that belongs, as a JSON string's content, at a place in bytes.
	long   []byte
	longAt int
	// code is the error's code, or 0 for a result.
	code int
}

var replies = sync.Pool{New: func() any { return new(reply) }}

func emptyReply() *reply {
	r := replies.Get().(*reply)
	r.bytes, r.code = r.bytes[:0], 0
	return r
}

// release ends the use of a reply.
func (r *reply) release() {
	if r.long, r.longAt = nil, 0; cap(r.bytes) <= maxPooledReply {
		replies.Put(r)
	}
}

// startReply writes a response up to its result or error. The id goes back exactly as it came.
func startReply(id jsontext.Value) *reply {
	r := emptyReply()
	r.add(`{"jsonrpc":"2.0","id":`)
	if id == nil {
		r.add("null")
	}
	r.bytes = append(r.bytes, id...)
	return r
}

func (r *reply) add(literal string) { r.bytes = append(r.bytes, literal...) }

// addText adds the reply's one answer as a JSON string.
func (r *reply) addText(text []byte) {
	if len(text) <= piece {
		r.bytes = appendString(r.bytes, text)
		return
	}
	r.long, r.longAt = text, len(r.bytes)+1
	r.add(`""`)
}

func (r *reply) writeTo(w io.Writer) error {
	if r.long != nil {
		if _, err := w.Write(r.bytes[:r.longAt]); err != nil {
			return err
		}
	}
	var quoted []byte
	for rest := r.long; len(rest) > 0; {
		end := min(piece, len(rest))
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end++
		}
		quoted, rest = appendString(quoted[:0], rest[:end]), rest[end:]
		if _, err := w.Write(quoted[1 : len(quoted)-1]); err != nil {
			return err
		}
	}
	_, err := w.Write(r.bytes[r.longAt:])
	return err
}

// verbatim is bytes that are encoded as a string.
type verbatim []byte

func (v verbatim) MarshalText() ([]byte, error) { return v, nil }

// appendString uses go-json, which is three times as quick as jsontext on a text that is full of quotes, as an answer is.
func appendString[T string | []byte](dst []byte, text T) []byte {
	out := bytes.NewBuffer(dst)
	encoder := gojson.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(verbatim(text)) // neither the value nor the buffer can fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func (e *rpcError) reply(id jsontext.Value) *reply {
	r := startReply(id)
	r.code = e.code
	r.add(`,"error":{"code":` + strconv.Itoa(e.code) + `,"message":`)
	r.bytes = appendString(r.bytes, e.message)
	if e.data != nil {
		r.add(`,"data":`)
		r.bytes = append(r.bytes, e.data...)
	}
	r.add("}}\n")
	return r
}
