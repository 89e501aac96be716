package httpserver

import (
	"io"
	"net/http"
	"net/url"

	"github.com/valyala/fasthttp"
)

// head is the text of a connection's last request, most of which the next repeats.
type head struct {
	method, target, protocol, host string
	fields                         []field
}

type field struct {
	name  string
	value []string // of one
}

// copied returns the text as a string of its own. That is the last one, if they are equal.
func copied(last *string, text []byte) string {
	if *last != string(text) {
		*last = string(text)
	}
	return *last
}

// keptFields bounds the headers that a connection remembers.
const keptFields = 32

func (h *head) header(sent *fasthttp.RequestHeader) http.Header {
	header, i := http.Header{}, 0
	for name, value := range sent.All() {
		if i == len(h.fields) {
			h.fields = append(h.fields, field{})
		}
		f := &h.fields[i]
		if f.value == nil || f.name != string(name) || f.value[0] != string(value) {
			*f = field{string(name), []string{string(value)}}
		}
		if earlier := header[f.name]; earlier != nil {
			header[f.name] = append(earlier, f.value[0])
		} else {
			header[f.name] = f.value
		}
		i = min(i+1, keptFields)
	}
	return header
}

// newRequest takes the headers before the body is read, since fasthttp adds trailers to them.
func newRequest(f *fasthttp.RequestCtx, c *conn) (*http.Request, error) {
	sent, last := &f.Request.Header, &c.last
	r := http.Request{
		Method: copied(&last.method, sent.Method()), RequestURI: copied(&last.target, sent.RequestURI()),
		Proto: copied(&last.protocol, sent.Protocol()), Host: copied(&last.host, sent.Host()),
		Header: last.header(sent), Body: http.NoBody, RemoteAddr: c.peer, TLS: c.secure,
	}
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto) // fasthttp has checked its form
	var err error
	if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil {
		return nil, err
	}
	if stream := f.RequestBodyStream(); stream != nil && sent.ContentLength() != 0 {
		c.unread.Store(true)
		r.ContentLength = int64(sent.ContentLength())
		r.Body = &body{stream: stream, left: r.ContentLength, conn: c}
		return r.WithContext(c.ctx), nil
	}
	// fasthttp passes over "identity", but a proxy may have taken what follows for a body.
	for name := range sent.AllInOrder() {
		if string(name) == fasthttp.HeaderTransferEncoding {
			return nil, fasthttp.ErrUnsupportedTransferEncoding
		}
	}
	c.watch()
	return r.WithContext(c.ctx), nil
}

// body has its connection watched once it has been read.
type body struct {
	stream io.Reader
	// left is negative for a body in chunks.
	left int64
	conn *conn
}

func (b *body) Read(p []byte) (int, error) {
	if b.stream == nil {
		return 0, io.EOF
	}
	n, err := b.stream.Read(p)
	if b.left -= int64(n); err == io.EOF && b.left > 0 {
		return n, io.ErrUnexpectedEOF
	} else if err == io.EOF {
		b.stream = nil
		b.conn.watch()
	}
	return n, err
}

func (b *body) Close() error { return nil }
