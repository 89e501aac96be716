package httpserver

import (
	"bytes"
	"io"
	"net/http"
	"net/url"

	"github.com/valyala/fasthttp"
)

// inChunks is the length of a body that comes in chunks.
const inChunks = -1

// request is a connection's current one. The next takes its place, so a handler may keep its strings and nothing else.
type request struct {
	// blank has what all of a connection's requests share.
	blank, current http.Request
	body           body
	// These are the last request's text, most of which the next repeats.
	method, target, protocol, host string
	names                          [16]string
	// values back the header's lists. They are never compared, since one is a credential.
	values [16]string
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
			q.values[i] = string(value)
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
	*r = q.blank
	r.Method, r.RequestURI = copied(&q.method, sent.Method()), copied(&q.target, sent.RequestURI())
	r.Proto, r.Host = copied(&q.protocol, sent.Protocol()), copied(&q.host, sent.Host())
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto) // fasthttp has checked its form
	err := checkHead(sent, r.Host)
	if err != nil {
		return nil, err
	}
	if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil {
		return nil, err
	}
	q.takeHeaders(sent)
	if stream := f.RequestBodyStream(); stream != nil && sent.ContentLength() != 0 {
		c.unread.Store(true)
		r.ContentLength = int64(sent.ContentLength())
		q.body = body{stream: stream, left: r.ContentLength, conn: c}
		r.Body = &q.body
	} else {
		c.watch()
	}
	return r, nil
}

// keptBytes and keptLines bound the headers whose room is kept for the next request.
const (
	keptBytes = 2 << 10
	keptLines = 32
)

// release keeps a client from leaving much memory behind. fasthttp would hold on to
// all the room that any headers have taken, and pass it on to another connection.
func (q *request) release(sent *fasthttp.RequestHeader) {
	raw := sent.RawHeaders()
	if len(raw) > keptBytes || bytes.Count(raw, []byte("\n")) > keptLines || len(sent.PeekTrailerKeys()) > 0 || q.blank.Header["Cookie"] != nil {
		*sent = fasthttp.RequestHeader{}
		*q = request{blank: q.blank}
		q.blank.Header = http.Header{}
	}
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
