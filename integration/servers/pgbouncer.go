package servers

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// PgBouncer is a pooler in transaction mode. It has two server connections, so
// that clients are sure to share them, and resets nothing between clients.
type PgBouncer struct {
	Port    int
	home    *home
	process *Process
}

const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`

// StartPgBouncer starts a pooler in front of a server.
func StartPgBouncer(server *Postgres) (*PgBouncer, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := newHome("pgbouncer")
	if err != nil {
		return nil, err
	}
	b := &PgBouncer{Port: port, home: dir}
	err = errors.Join(
		os.WriteFile(dir.path("pgbouncer.ini"), fmt.Appendf(nil, pgBouncerConfig, server.Port, port), 0o644),
		os.WriteFile(dir.path("users.txt"), fmt.Appendf(nil, "%q %q\n", PostgresUser, PostgresPassword), 0o644))
	if err == nil {
		b.process, err = Start(dir.command("pgbouncer", "pgbouncer.ini"), dir.path("log"), Listening(port))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir.dir))
	}
	return b, nil
}

// Env holds the variables that point Sluice at the pooler.
func (b *PgBouncer) Env() map[string]string { return postgresEnv(b.Port) }

// Value is Postgres.Value, as another client of the pooler with the same role.
func (b *PgBouncer) Value(script string) (string, error) {
	return postgresValue(postgresDSN(PostgresUser, b.Port), script)
}

// Close stops the pooler.
func (b *PgBouncer) Close() error {
	b.process.Stop(syscall.SIGTERM)
	return os.RemoveAll(b.home.dir)
}
