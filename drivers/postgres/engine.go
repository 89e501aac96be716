// Package postgres serves PostgreSQL tables and views, directly or through a
// pooler in transaction mode.
package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/contracts"
	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/dialect"
)

const connectTimeout = 5 * time.Second

// Engine serves bindings on the postgres platform.
func Engine() drivers.Engine {
	return drivers.Engine{
		Dialect:   dialect.Postgres,
		Platform:  "postgres",
		Formats:   []string{"postgres_table", "table"},
		Locate:    locate,
		Open:      open,
		TakesRole: true,
	}
}

func locate(e *contracts.Expose, b contracts.Binding, s drivers.Settings) (drivers.Source, error) {
	database, name := databaseName(b), tableName(e, b)
	if database == "" {
		return drivers.Source{}, drivers.Errorf(drivers.BadSource, "binding.location names no database: set its database key")
	}
	if strings.ContainsRune(database+name.String(), 0) {
		return drivers.Source{}, drivers.Errorf(drivers.BadSource, "a name in binding.location holds a NUL character: remove it")
	}
	host, port, err := address(s)
	return drivers.Source{
		Connection: "postgres://" + net.JoinHostPort(host, port) + "/" + database,
		Reference:  database + "." + name.String(),
		Key:        fmt.Sprintf("%q.%q", name.Schema, name.Table),
	}, err
}

func databaseName(b contracts.Binding) string {
	return cmp.Or(b.Location["database"], b.Location["dataset"])
}

func tableName(e *contracts.Expose, b contracts.Binding) drivers.Name {
	return drivers.Name{Schema: cmp.Or(b.Location["schema"], "public"), Table: cmp.Or(b.Location["table"], b.Location["name"], e.ID)}
}

func address(s drivers.Settings) (host, port string, err error) {
	host, port = cmp.Or(s.Variable("POSTGRES_HOST"), "localhost"), cmp.Or(s.Variable("POSTGRES_PORT"), "5432")
	// The host is recorded, so a URL with a password in it must not pass for one.
	if strings.ContainsAny(host, "@= ") || strings.Contains(host, "://") || strings.Count(host, ":") == 1 {
		return "", "", drivers.Errorf(drivers.BadSource, "POSTGRES_HOST must be a host name or an address alone: give the rest in POSTGRES_PORT, POSTGRES_USER and POSTGRES_PASSWORD")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", "", drivers.Errorf(drivers.BadSource, "POSTGRES_PORT must be a number from 1 to 65535")
	}
	return host, port, nil
}

var sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

// configSource gives the settings for one new connection.
type configSource func(context.Context) (*pgconn.Config, error)

func configure(database string, s drivers.Settings) (configSource, error) {
	method := cmp.Or(s.Variable("POSTGRES_AUTH"), "password")
	if method != "password" && method != "rds-iam" {
		return nil, drivers.Errorf(drivers.BadSource, "POSTGRES_AUTH must be password or rds-iam")
	}
	mode, err := sslMode(s, method == "rds-iam")
	if err != nil {
		return nil, err
	}
	config, err := parseConfig(database, mode, s)
	if err != nil {
		return nil, err
	}
	if method == "rds-iam" {
		return withTokens(config, s)
	}
	return func(context.Context) (*pgconn.Config, error) {
		fresh := config.Copy()
		fresh.Password = s.Variable("POSTGRES_PASSWORD") // its file may have been rotated
		return fresh, nil
	}, nil
}

// sslMode is verify-full by default where anything less would defeat the other settings:
// prefer never looks at a CA bundle, and a token is sent to the server as it is.
func sslMode(s drivers.Settings, tokens bool) (string, error) {
	bundle, fallback := s.Variable("POSTGRES_SSLROOTCERT") != "", "prefer"
	if bundle || tokens {
		fallback = "verify-full"
	}
	mode := cmp.Or(s.Variable("POSTGRES_SSLMODE"), fallback)
	switch optional := mode == "allow" || mode == "prefer"; {
	case !slices.Contains(sslModes, mode):
		return "", drivers.Errorf(drivers.BadSource, "POSTGRES_SSLMODE must be one of %s", strings.Join(sslModes, ", "))
	case tokens && (optional || mode == "disable"):
		return "", drivers.Errorf(drivers.BadSource, "POSTGRES_SSLMODE=%s could send an RDS token unencrypted: unset it, and give RDS's bundle in POSTGRES_SSLROOTCERT", mode)
	case bundle && optional:
		return "", drivers.Errorf(drivers.BadSource, "POSTGRES_SSLMODE=%s would ignore POSTGRES_SSLROOTCERT: unset one of them", mode)
	}
	return mode, nil
}

// parseConfig gives every key a value, so that pgx takes none from libpq's PG*
// variables or from files in the home folder.
func parseConfig(database, mode string, s drivers.Settings) (*pgconn.Config, error) {
	host, port, err := address(s)
	if err != nil {
		return nil, err
	}
	user := s.Variable("POSTGRES_USER")
	if user == "" {
		return nil, drivers.Errorf(drivers.BadSource, "POSTGRES_USER is not set: set it, and POSTGRES_PASSWORD, to a role that may read the table")
	}
	text := "passfile='' sslpassword='' sslcertmode=allow sslsni=1 sslnegotiation=postgres target_session_attrs=any connect_timeout=0 " +
		"min_protocol_version=3.0 max_protocol_version=3.0 channel_binding=prefer require_auth=''"
	for key, value := range map[string]string{
		"host": host, "port": port, "user": user, "dbname": database, "sslmode": mode,
		"sslrootcert": s.Variable("POSTGRES_SSLROOTCERT"),
		"sslcert":     s.Variable("POSTGRES_SSLCERT"),
		"sslkey":      s.Variable("POSTGRES_SSLKEY"),
	} {
		text += fmt.Sprintf(" %s='%s'", key, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
	}
	config, err := pgconn.ParseConfig(text)
	if err != nil {
		return nil, drivers.Errorf(drivers.BadSource, "the Postgres connection cannot be set up: check the files in POSTGRES_SSLROOTCERT, POSTGRES_SSLCERT and POSTGRES_SSLKEY, and unset PGSERVICE")
	}
	if config.TLSConfig != nil && config.TLSConfig.VerifyPeerCertificate != nil {
		// pgx checks verify-ca itself, and its failure would pass for a server that is down.
		verify := config.TLSConfig.VerifyPeerCertificate
		config.TLSConfig.VerifyPeerCertificate = func(certificates [][]byte, chains [][]*x509.Certificate) error {
			if err := verify(certificates, chains); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	if dial := config.DialFunc; s.Wrap != nil {
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			c, err := dial(ctx, network, address)
			return s.Wrap(c), err
		}
	}
	config.ConnectTimeout = connectTimeout
	config.RuntimeParams = map[string]string{"application_name": "sluice", "client_encoding": "UTF8"}
	return config, nil
}
