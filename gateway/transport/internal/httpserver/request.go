package httpserver

import (
	"io"
	"net/http"
	"net/url"

	"github.com/valyala/fasthttp"
)

// newRequest copies every text. It does so before the body is read, since fasthttp adds trailers to the headers.
func newRequest(f *fasthttp.RequestCtx, c *conn) (*http.Request, error) {
	sent := &f.Request.Header
	r := http.Request{
		Method: string(sent.Method()), RequestURI: string(sent.RequestURI()), Proto: string(sent.Protocol()), Host: string(sent.Host()),
		Header: http.Header{}, Body: http.NoBody, RemoteAddr: c.peer, TLS: c.secure,
	}
	for name, value := range sent.All() {
		switch name := string(name); name {
		case fasthttp.HeaderHost, fasthttp.HeaderContentLength, fasthttp.HeaderTransferEncoding: // which have fields of their own
		default:
			r.Header[name] = append(r.Header[name], string(value))
		}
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
