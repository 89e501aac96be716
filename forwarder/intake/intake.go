// Package intake is the HTTP delivery that the webhook and the SIEM sinks share.
//
// Its errors name neither the URL nor anything that the receiver wrote, since
// both may hold credentials.
package intake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/forwarder"
)

const (
	maxReply      = 8 << 20
	maxRetryAfter = 5 * time.Minute
)

// Config says where and how to post.
type Config struct {
	URL string
	// Authorization, if set, is the whole value of that header.
	Authorization string
	// Timeout bounds a request. The default is 10 seconds.
	Timeout time.Duration
	TLS     *tls.Config
	Format  forwarder.Format
}

// API is what a receiver expects of every request.
type API struct {
	// Path is used when the URL has none.
	Path   string
	Header map[string]string
	// Records and Bytes are the limits of forwarder.Receiver.
	Records, Bytes int
	// MaxBody is the size past which several records are split without asking.
	MaxBody int
}

// Endpoint is a forwarder.Receiver but for Send.
type Endpoint struct {
	forwarder.Format
	URL *url.URL

	api    API
	header http.Header
	client *http.Client
}

// New connects to nothing.
func New(cfg Config, api API) (*Endpoint, error) {
	address, err := url.Parse(cfg.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("the URL must begin with https:// or http:// and a host, with any special character of a password percent-encoded")
	}
	if strings.Trim(address.Path, "/") == "" {
		address.Path = api.Path
	}
	header := http.Header{"User-Agent": {"sluice"}, "Content-Type": {"application/json"}}
	if cfg.Authorization != "" {
		header.Set("Authorization", cfg.Authorization)
	}
	for name, value := range api.Header {
		if value != "" {
			header.Set(name, value)
		}
	}
	return &Endpoint{Format: cfg.Format, URL: address, api: api, header: header, client: &http.Client{
		Timeout: cmp.Or(cfg.Timeout, 10*time.Second),
		// A redirect would take the records, and the credentials, somewhere that nobody chose.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		// Without HTTP/2, a request that times out takes its dead connection with it.
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
			TLSClientConfig: cfg.TLS, IdleConnTimeout: 30 * time.Second,
		},
	}}, nil
}

// Limits implements forwarder.Receiver.
func (e *Endpoint) Limits() (records, bytes int) { return e.api.Records, e.api.Bytes }

// Close implements forwarder.Receiver.
func (e *Endpoint) Close() error {
	e.client.CloseIdleConnections()
	return nil
}

// Fits returns an error that has the records split, if their body is too large.
func (e *Endpoint) Fits(records int, body []byte) error {
	if records > 1 && len(body) > e.api.MaxBody {
		return fmt.Errorf("%w: too much for one request", forwarder.ErrBadData)
	}
	return nil
}

// Reply is what a receiver answered.
type Reply struct {
	Status int
	Body   []byte
}

// Post returns an error of the class that the status has, with the reply if there was one.
func (e *Endpoint) Post(ctx context.Context, body []byte, header http.Header) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, withoutURL(err)
	}
	request.Header = e.header.Clone()
	maps.Copy(request.Header, header)
	response, err := e.client.Do(request)
	if err != nil {
		return Reply{}, withoutURL(err)
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode}
	// The status stands without the body. A sink that needs the body finds it cut short.
	reply.Body, _ = io.ReadAll(io.LimitReader(response.Body, maxReply))
	err = Classify(reply.Status)
	// This is how servers answer plain HTTP on a TLS port, whatever the records are.
	if reply.Status == http.StatusBadRequest && e.URL.Scheme == "http" && bytes.Contains(reply.Body, []byte("HTTPS")) {
		return reply, fmt.Errorf("the receiver wants https: %w", forwarder.ErrBadSetup)
	}
	if pause := retryAfter(response.Header.Get("Retry-After"), time.Now()); err != nil && pause > 0 {
		err = forwarder.Later{Err: err, Pause: min(pause, maxRetryAfter)}
	}
	return reply, err
}

func withoutURL(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	// net/http quotes a reply that it cannot parse.
	text, _, _ := strings.Cut(err.Error(), ` "`)
	return errors.New(text)
}

// Classify returns nil for success, and otherwise an error that is bad data, bad
// setup or, being neither, one to retry.
func Classify(status int) error {
	err := fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	switch {
	case status/100 == 2:
		return nil
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", forwarder.ErrBadData, err)
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500:
		return err
	case status/100 == 3:
		return fmt.Errorf("%w, and redirects are not followed: %w", err, forwarder.ErrBadSetup)
	}
	return fmt.Errorf("%w: %w", err, forwarder.ErrBadSetup)
}

func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return at.Sub(now)
	}
	return 0
}

// Stamp is the time under which to send a record to a receiver that drops those
// older than maxAge or from the future: its own if that will do, and otherwise now.
func Stamp(e *forwarder.Entry, maxAge time.Duration, now time.Time) time.Time {
	if age := now.Sub(e.At); age > maxAge || age < -5*time.Minute {
		return now
	}
	return e.At
}
