package httpserver

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/sluice/sluice/integration/testkit"
)

func TestHeadersAreSentAsSet(t *testing.T) {
	c := start(t, loopback(t), func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{"a=1; Path=/; HttpOnly", "b=2"}
		w.Header()["Vary"] = []string{"Origin", "Accept"}
		w.Header().Set("Location", "/a\r\nInjected: yes")
		w.WriteHeader(http.StatusFound)
	}).dial()
	response, err := http.ReadResponse(c.send(get("/")).reader, nil)
	Check(t, err)
	defer response.Body.Close()
	if h := response.Header; response.StatusCode != http.StatusFound || h["Injected"] != nil || h["Server"] != nil ||
		!slices.Equal(h["Set-Cookie"], []string{"a=1; Path=/; HttpOnly", "b=2"}) || !slices.Equal(h["Vary"], []string{"Origin", "Accept"}) {
		t.Errorf("got %d with %q", response.StatusCode, h)
	}
}

func TestAFlushedPartArrivesAtOnce(t *testing.T) {
	for _, version := range []string{"1.1", "1.0"} {
		goOn := make(chan struct{})
		c := start(t, loopback(t), func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "one")
			Check(t, http.NewResponseController(w).Flush())
			<-goOn
			_, _ = io.WriteString(w, "two")
		}).dial()
		response, err := http.ReadResponse(c.send("GET / HTTP/"+version+"\nHost: h\n\n").reader, nil)
		Check(t, err)
		first := make([]byte, 3)
		Must(io.ReadFull(response.Body, first))(t)
		close(goOn)
		if got := string(first) + string(Must(io.ReadAll(response.Body))(t)); got != "onetwo" || !response.Close || (response.TransferEncoding == nil) != (version == "1.0") {
			t.Errorf("HTTP/%s: got %q in %+v", version, got, response)
		}
		Check(t, response.Body.Close())
		c.expect("")
	}
}

func TestPipelinedResponsesKeepTheirOrder(t *testing.T) {
	part := strings.Repeat("x", maxBuffered/2)
	s := start(t, loopback(t), func(w http.ResponseWriter, r *http.Request) {
		sayPath(w, r)
		for range 3 * strings.Count(r.URL.Path, "long") {
			_, _ = io.WriteString(w, part)
		}
	})
	s.dial().send(get("/a")+get("/b")+get("/long")+get("/c")).expect("200 /a", "200 /b", "200 /long"+part+part+part, "")
}

func TestARequestBehindTheLastResponseDoesNotCutItShort(t *testing.T) {
	for request, size := range map[string]int{
		get("/"): 2 * maxBuffered,
		"GET / HTTP/1.1\nHost: h\nConnection: close\n\n": maxBuffered,
	} {
		long, began, sent := strings.Repeat("x", size), make(chan struct{}), make(chan struct{})
		c := start(t, loopback(t), func(w http.ResponseWriter, _ *http.Request) {
			close(began)
			<-sent
			_, _ = io.WriteString(w, long)
		}).dial().send(request)
		<-began
		c.send(post("/next", strings.Repeat("b", 1000)))
		close(sent)
		time.Sleep(100 * time.Millisecond) // the server ends while most of the response is unread
		c.expect("200 "+long, "")
	}
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	s := start(t, loopback(t), func(w http.ResponseWriter, r *http.Request) {
		if sayPath(w, r); r.URL.Path == "/stream" {
			Check(t, http.NewResponseController(w).Flush())
		}
		if r.URL.Path != "/" {
			panic("CANARY")
		}
	})
	s.dial().send(get("/")+get("/held")+get("/")).expect("200 /", "")
	s.dial().send(get("/stream")).expect("200 cut short")
	s.dial().send(get("/")).expect("200 /")
	if log := s.stop(); strings.Count(log, "panic while serving") != 2 || strings.Contains(log, "CANARY") {
		t.Errorf("the log is %s", log)
	}
}
