package httpserver

import (
	"bytes"
	"errors"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"
)

// maxFields bounds the work on a request's headers, which for cookies is quadratic.
const maxFields = 128

var (
	errManyFields = errors.New("too many header lines")
	errMalformed  = errors.New("malformed headers")
)

// checkHead refuses what fasthttp lets through, but a proxy in front may have
// read in another way. Then one caller's bytes could pass for the next one's request.
func checkHead(sent *fasthttp.RequestHeader, host string) error {
	raw := sent.RawHeaders()
	lines := bytes.Count(raw, []byte("\n"))
	if lines > maxFields+1 {
		return errManyFields
	}
	if lines != bytes.Count(raw, []byte("\r\n")) || !httpguts.ValidHostHeader(host) {
		return errMalformed
	}
	for name := range sent.All() {
		if bytes.IndexByte(name, ' ') >= 0 {
			return errMalformed
		}
	}
	if length := sent.ContentLength(); length > 0 || length == inChunks {
		return nil
	}
	// Only the headers as sent still show an encoding of "identity".
	for name := range sent.AllInOrder() {
		if string(name) == fasthttp.HeaderTransferEncoding {
			return errMalformed
		}
	}
	return nil
}
