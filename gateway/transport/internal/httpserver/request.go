package httpserver

import (
	"io"
	"net/http"
	"net/url"

	"github.com/valyala/fasthttp"
)

// request is a connection's current one. The next takes its place, so a handler may keep its strings and nothing else.
type request struct {
	// blank has what all of a connection's requests share.
	blank, current http.Request
	body           body
	// The rest is the last request's text, most of which the next repeats.
	method, target, protocol, host string
	names, values                  [16]string
}

// copied returns the text as a string of its own. That is the last one, if they are equal.
func copied(last *string, text []byte) string {
	if *last != string(text) {
		*last = string(text)
	}
	return *last
}

func (q *request) takeHeaders(sent *fasthttp.RequestHeader) {
	header, i := q.blank.Header, 0
	clear(header)
	for name, value := range sent.All() {
		switch string(name) {
		case fasthttp.HeaderHost, fasthttp.HeaderContentLength, fasthttp.HeaderTransferEncoding:
			continue // they have fields of their own
		}
		if i < len(q.names) && header[string(name)] == nil {
			copied(&q.values[i], value)
			header[copied(&q.names[i], name)] = q.values[i : i+1 : i+1]
			i++
		} else {
			header[string(name)] = append(header[string(name)], string(value))
		}
	}
}

// take copies every text. It does so before the body is read, since fasthttp adds trailers to the headers.
func (q *request) take(f *fasthttp.RequestCtx, c *conn) (*http.Request, error) {
	sent, r := &f.Request.Header, &q.current
	q.takeHeaders(sent)
	*r = q.blank
	r.Method, r.RequestURI = copied(&q.method, sent.Method()), copied(&q.target, sent.RequestURI())
	r.Proto, r.Host = copied(&q.protocol, sent.Protocol()), copied(&q.host, sent.Host())
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto) // fasthttp has checked its form
	var err error
	if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil {
		return nil, err
	}
	if stream := f.RequestBodyStream(); stream != nil && sent.ContentLength() != 0 {
		c.unread.Store(true)
		r.ContentLength = int64(sent.ContentLength())
		q.body = body{stream: stream, left: r.ContentLength, conn: c}
		r.Body = &q.body
		return r, nil
	}
	// fasthttp passes over "identity", but a proxy may have taken what follows for a body.
	for name := range sent.AllInOrder() {
		if string(name) == fasthttp.HeaderTransferEncoding {
			return nil, fasthttp.ErrUnsupportedTransferEncoding
		}
	}
	c.watch()
	return r, nil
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
