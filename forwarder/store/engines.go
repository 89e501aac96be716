package store

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3" // the driver "sqlite3"
)

// namesHost keeps records from going to whichever server libpq's defaults would find.
var namesHost = regexp.MustCompile(`(^|[\s?&])host\s*=\s*[^\s&]|^postgres(ql)?://([^/?]*@)?[^/?@:][^/?@]*($|[/?])`)

// Postgres takes a URL or libpq's key=value form.
func Postgres(dsn string) (*Sink, error) {
	config, err := pgx.ParseConfig(dsn)
	// The error is left out, since it quotes the DSN. An @ that is not encoded
	// makes the end of a password the host or the database, which errors name.
	if err != nil || !namesHost.MatchString(dsn) || strings.Contains(config.Host+config.Database, "@") {
		return nil, errors.New("the DSN must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any special character of the password percent-encoded, and name files that exist")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 3 * time.Second
	}
	// Statements differ in their number of rows, and a pooler may keep none.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	return &Sink{engine: engine{
		open:        func() (*sql.DB, error) { return stdlib.OpenDB(*config), nil },
		timeType:    "timestamptz",
		placeholder: func(n int) string { return "$" + strconv.Itoa(n) },
		isBadData: func(err error) bool {
			const dataException, checkViolation = "22", "23514"
			server, ok := errors.AsType[*pgconn.PgError](err)
			_, connecting := errors.AsType[*pgconn.ConnectError](err)
			return ok && !connecting && (strings.HasPrefix(server.Code, dataException) || server.Code == checkViolation)
		},
	}}, nil
}

// SQLite takes an absolute path, and makes the file private if it is new.
func SQLite(path string) *Sink {
	return &Sink{engine: engine{
		open: func() (*sql.DB, error) {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return nil, err
			}
			// Closing a file that is in use would drop the process's locks on it, so only a new one is opened.
			if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
				_ = file.Close() // nothing was written
			}
			return sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: "_busy_timeout=2000&_sync=FULL"}).String())
		},
		timeType:    "text",
		placeholder: func(int) string { return "?" },
		isBadData:   func(error) bool { return false },
	}}
}
