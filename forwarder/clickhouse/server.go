// Package clickhouse keeps the ledger in ClickHouse: the sink, the schema with
// its usage views, and the reader of both.
package clickhouse

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	ch "github.com/ClickHouse/clickhouse-go/v2"
)

// server is a pool of connections, none of them made before it is needed.
type server struct {
	conn     ch.Conn
	password string
	hosts    int
}

// errDSN quotes nothing, since any part of a mistyped DSN can be the password.
var errDSN = errors.New("the ClickHouse DSN is not valid: write clickhouse://USER:PASSWORD@HOST:9000/DATABASE or " +
	"https://USER:PASSWORD@HOST:8443/DATABASE, with any of @ / ? # % in the password percent-encoded")

// wellFormed refuses an @ after the host, where it shows that the "host" is part of the password.
var wellFormed = regexp.MustCompile(`^(clickhouse|tcp|https?)://[^/?#]+([/?][^@#]*)?$`)

func open(dsn string) (server, error) {
	dsn = strings.TrimSpace(dsn)
	if !wellFormed.MatchString(dsn) {
		return server{}, errDSN
	}
	if address, parameters, _ := strings.Cut(dsn, "?"); strings.HasPrefix(dsn, "https:") {
		dsn = address + "?" + parameters + "&secure=true" // the library wants it said twice
	}
	options, err := ch.ParseDSN(dsn)
	if err != nil {
		return server{}, errDSN
	}
	options.Debug = false //nolint:staticcheck // a DSN can set it, and it prints to stdout, which may be carrying JSON-RPC
	conn, err := ch.Open(options)
	if err != nil {
		return server{}, errDSN
	}
	return server{conn: conn, password: options.Auth.Password, hosts: len(options.Addr)}, nil
}

// private returns an error with neither the password nor a request's URL, which holds the DSN's parameters.
func (s server) private(err error) error {
	if err == nil {
		return nil
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	text := err.Error()
	if s.password != "" {
		text = strings.ReplaceAll(text, s.password, "***")
	}
	return fmt.Errorf("ClickHouse: %s", text)
}

// Close ends the connections.
func (s server) Close() error { return s.private(s.conn.Close()) }
