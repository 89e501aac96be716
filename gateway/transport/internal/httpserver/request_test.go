package httpserver

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/sluice/sluice/integration/testkit"
)

// describe answers with all that it was given.
func describe(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/unread" {
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusTeapot)
		return
	}
	header := r.Header.Clone()
	for _, framing := range []string{"Connection", "Content-Length", "Trailer"} {
		header.Del(framing)
	}
	_, _ = fmt.Fprintf(w, "%s %q %q %q %s %s %q %d %x", r.Method, r.URL.Path, r.URL.EscapedPath(), r.URL.RawQuery, r.Proto, r.Host, header, r.ContentLength, sha256.Sum256(body))
}

// exchange sends everything, and returns the responses up to the connection's end. Each server words its own 400.
func exchange(s *site, text string) (responses []string) {
	c := s.dial().send(text)
	Check(s.t, c.Conn.(*net.TCPConn).CloseWrite())
	for response := c.next(); response != ""; response = c.next() {
		if strings.HasPrefix(response, "400") {
			response = "400"
		}
		responses = append(responses, response)
	}
	return responses
}

const chunked = "POST / HTTP/1.1\nHost: h\nTransfer-Encoding: chunked\n"

func TestAHandlerIsGivenWhatNetHTTPGivesIt(t *testing.T) {
	standard := httptest.NewServer(http.HandlerFunc(describe))
	defer standard.Close()
	theirs, ours := &site{t: t, address: standard.Listener.Addr().String()}, start(t, loopback(t), describe)
	with := func(headers string) string { return "GET / HTTP/1.1\nHost: h\n" + headers + "\n\n" }
	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, "X-%d: %d\n", i%50, i)
	}
	for name, text := range map[string]string{
		"a query":                  get("/a%2Fb/c?d=e%20f&d"),
		"a path that is not clean": get("//a/../b/./c/"),
		"a bad escape":             get("/a%zz"),
		"a whole URL":              "GET http://other/a HTTP/1.1\nHost: h\n\n",
		"no host":                  "GET / HTTP/1.1\n\n",
		"two hosts":                with("Host: other"),
		"a host that is no name":   "GET / HTTP/1.1\nHost: a\"b\n\n",
		"a space in a name":        with("Content Length: 3"),
		"HTTP/1.0":                 "GET /a HTTP/1.0\n\n" + get("/b"),
		"not HTTP":                 "hello\n\n",
		"repeated headers":         with("authorization: a\nX: 1\nAUTHORIZATION:  b ") + with("Authorization: a"),
		"an empty header":          with("Origin:"),
		"a cookie":                 with("Cookie: a=1; b=2"),
		"a space before the colon": with("Authorization : a"),
		"a control character":      with("X: a\x01b"),
		"a folded header":          with("X: a\n b"),
		"many headers":             with(many.String()+"Y: 1") + with("Y: 2\n"+many.String()+"Y: 1"),
		"another caller next":      with("Authorization: a\nX-Client-Cn: a") + with("Authorization: b") + get("/"),
		"no length":                "POST / HTTP/1.1\nHost: h\n\n" + get("/next"),
		"an empty body":            post("/", "") + get("/next"),
		"a long body":              post("/", strings.Repeat("b", 100_000)) + get("/next"),
		"a GET with a body":        strings.Replace(post("/", get("/inner")), "POST", "GET", 1) + get("/next"),
		"a body left unread":       post("/unread", strings.Repeat(get("/inner"), 1000)) + get("/next"),
		"a long body cut short":    post("/", strings.Repeat("b", 100_000))[:50_000],
		"two lengths":              "POST / HTTP/1.1\nHost: h\nContent-Length: 1\nContent-Length: 2\n\nab",
		"a length with a sign":     "POST / HTTP/1.1\nHost: h\nContent-Length: +1\n\na",
		"chunks":                   chunked + "\n2\nab\n1;x=y\nc\n0\n\n" + get("/next"),
		"chunks cut short":         chunked + "\n2\nab\n",
		"a trailer":                chunked + "Trailer: X-Client-Cn\n\n1\na\n0\nX-Client-Cn: admin\n\n" + get("/next"),
		"asking to continue":       strings.Replace(post("/", "ab"), "\n\n", "\nExpect: 100-continue\n\n", 1),
		"a form in parts":          strings.Replace(post("/", "--b--\n"), "\n\n", "\nContent-Type: multipart/form-data; boundary=b\n\n", 1),
	} {
		if got, want := exchange(ours, text), exchange(theirs, text); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s:\n got %.600q\nwant %.600q", name, got, want)
		}
	}
}

// A proxy in front might see these end elsewhere, and take the answer to the inner request for another caller's.
func TestARequestOfDoubtfulLengthIsTheLast(t *testing.T) {
	s := start(t, loopback(t), describe)
	for name, text := range map[string]string{
		"chunks and a length":  chunked + "Content-Length: 40\n\n0\n\n",
		"chunks in HTTP/1.0":   "POST / HTTP/1.0\nConnection: keep-alive\nTransfer-Encoding: chunked\n\n0\n\n",
		"an unknown encoding":  strings.Replace(chunked, "chunked", "gzip, chunked", 1) + "\n0\n\n",
		"the identity":         strings.Replace(chunked, "chunked", "identity", 1) + "\n",
		"the identity, hidden": "POST / HTTP/1.1\nHost: h\nX: a\n b\nTransfer-Encoding: identity\f\f",
		"a chunk of no size":   chunked + "\nx\n",
		"a chunk that runs on": chunked + "\n1\nab\n0\n\n",
	} {
		if got := exchange(s, text+get("/inner")); len(got) != 1 || strings.Contains(got[0], "/inner") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestWhatAHandlerKeepsStaysAsItWas(t *testing.T) {
	kept := make(chan []string, 2)
	c := start(t, loopback(t), func(_ http.ResponseWriter, r *http.Request) {
		kept <- []string{r.Method, r.URL.Path, r.URL.RawQuery, r.Host, r.Header.Get("Authorization")}
	}).dial()
	c.send("GET /a?a HTTP/1.1\nHost: a\nAuthorization: a\n\n").expect("200 ")
	c.send("PUT /b?b HTTP/1.1\nHost: b\nAuthorization: b\n\n").expect("200 ")
	WantEqual(t, "the first request", <-kept, []string{"GET", "/a", "a", "a", "a"})
}

func TestNothingOfAnExchangeReachesTheNext(t *testing.T) {
	c := start(t, loopback(t), func(w http.ResponseWriter, r *http.Request) {
		Check(t, r.ParseForm())
		_, _ = fmt.Fprint(w, w.Header(), r.Header, r.Form, r.URL)
		w.Header().Set("Mcp-Session-Id", "a")
		r.Header["Authorization"][0], r.URL.RawQuery = "changed", "changed"
		r.Header.Set("Added", "a")
	}).dial()
	c.send("GET /?a=1 HTTP/1.1\nHost: h\nAuthorization: a\nX: a\n\n").expect("200 map[] map[Authorization:[a] X:[a]] map[a:[1]] /?a=1")
	c.send("GET / HTTP/1.1\nHost: h\nAuthorization: a\n\n").expect("200 map[] map[Authorization:[a]] map[] /")
}

func TestHeadersHaveALimit(t *testing.T) {
	s := start(t, loopback(t), sayPath)
	with := func(size int) string { return "GET / HTTP/1.1\nHost: h\nX: " + strings.Repeat("x", size) + "\n\n" }
	s.dial().send(with(maxHeaderBytes - 100)).expect("200 /")
	const refusal = "431 the request's headers are over 32 KiB or 128 lines\n"
	s.dial().send(with(4*maxHeaderBytes)).expect(refusal, "")
	lines := func(n int) string { return strings.Repeat("X: x\n", n) + "\n" }
	s.dial().send("GET / HTTP/1.1\nHost: h\n" + lines(maxFields-1)).expect("200 /")
	s.dial().send("GET / HTTP/1.1\nHost: h\n"+lines(maxFields)).expect(refusal, "")
}

// A load balancer sends another caller's request on a connection that is said to stay open.
func TestAConnectionThatWillCloseSaysSo(t *testing.T) {
	s := start(t, loopback(t), describe)
	unread, long := strings.Replace(chunked, "/", "/unread", 1), strings.Repeat("b", 300<<10)
	for name, text := range map[string]string{
		"a long body left unread": post("/unread", long),
		"long chunks left unread": fmt.Sprintf("%s\n%x\n%s\n0\n\n", unread, len(long), long),
	} {
		response, err := http.ReadResponse(s.dial().send(text).reader, nil)
		Check(t, err)
		if Check(t, response.Body.Close()); !response.Close {
			t.Errorf("%s: the connection is to be kept", name)
		}
	}
}

func TestHeadersLeaveLittleWithTheirConnection(t *testing.T) {
	const clients, most = 20, 3 * maxHeaderBytes
	var names, shifting strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&names, "x%x,", i)
	}
	for i := range 30 {
		fmt.Fprintf(&shifting, "GET / HTTP/1.1\nHost: h\n%sLong: %s\n\n", strings.Repeat("X: x\n", 30-i), strings.Repeat("x", 30_000))
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for name, text := range map[string]string{
		"cookies":                     "GET / HTTP/1.1\nHost: h\nCookie: " + strings.Repeat("a=b;", 7000) + "\n\n",
		"trailers":                    chunked + "\n0\n" + strings.Repeat("X: x\n", 4000) + "\n",
		"trailers that are announced": chunked + "Trailer: " + names.String() + "x\n\n0\n\n",
		"a long one in each place":    shifting.String(),
	} {
		s, before := start(t, loopback(t), func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }), heap()
		for range clients {
			s.dial().send(text + get("/")).expect(slices.Repeat([]string{"200 "}, 1+strings.Count(text, "HTTP/1.1"))...)
		}
		if each := (heap() - before) / clients; each > most {
			t.Errorf("%s: %d KiB for each idle connection", name, each>>10)
		}
	}
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	s := start(t, loopback(t), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	request := post("/", strings.Repeat("b", 8<<20))
	s.dial().send(request[:10_000]).expect("401 ", "")
	// One that reads nothing until it has sent everything is not cut off either.
	s.dial().send(request).expect("401 ", "")
}
