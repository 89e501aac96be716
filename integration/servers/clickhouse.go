package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/gofrs/flock"
)

// realClickHouse names the variable that holds the DSN of a server to use in
// place of libchdb. Its user must be able to create and drop databases.
const realClickHouse = "SLUICE_TEST_CLICKHOUSE_DSN"

// chdbFront returns the program that serves libchdb, and the library. It is a
// process of its own because the library is half a gigabyte and takes over signals.
var chdbFront = sync.OnceValues(func() (paths struct{ program, library string }, err error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return paths, fmt.Errorf("finding the repository: %w", err)
	}
	root := strings.TrimSpace(string(module))
	libraries, _ := filepath.Glob(filepath.Join(root, ".tools/chdb/node_modules/@chdb/lib-*/libchdb.*"))
	if len(libraries) == 0 {
		return paths, errors.New("libchdb is not under .tools/chdb: `make servers` installs it, or set " + realClickHouse)
	}
	paths.program, paths.library = filepath.Join(root, ".tools/chdb/front"), libraries[0]
	// The tests of several packages get here at once.
	lock := flock.New(paths.program + ".lock")
	if err := lock.Lock(); err != nil {
		return paths, err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", paths.program, "./integration/servers/chdbfront")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return paths, fmt.Errorf("%w\n%s", err, output)
	}
	return paths, nil
})

// ClickHouse is an empty database on ClickHouse's engine.
type ClickHouse struct {
	address  url.URL
	database string
	// server is the DSN through which the database is made and dropped.
	server string
	// front and dir are set for the database that started the engine.
	front *Process
	dir   string
}

// StartClickHouse starts libchdb behind ClickHouse's HTTP interface, unless
// SLUICE_TEST_CLICKHOUSE_DSN names a real server.
func StartClickHouse() (*ClickHouse, error) {
	if dsn := os.Getenv(realClickHouse); dsn != "" {
		return newDatabase(dsn)
	}
	paths, err := chdbFront()
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sluice-clickhouse-")
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	cmd := exec.Command(paths.program, "-listen", Address(port), "-dir", dir, "-password", password)
	// A zone with a half-hour offset shows any query that depends on the server's.
	cmd.Env = []string{"CHDB_LIB_PATH=" + paths.library, "TZ=Asia/Kolkata"}
	front, err := Start(cmd, filepath.Join(dir, "log"), Listening(port))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	c, err := newDatabase("http://default:" + password + "@" + Address(port))
	if err != nil {
		front.Stop(syscall.SIGKILL)
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	c.front, c.dir = front, dir
	return c, nil
}

func newDatabase(server string) (*ClickHouse, error) {
	address, err := url.Parse(server)
	if err != nil {
		return nil, errors.New(realClickHouse + " is not a URL")
	}
	c := &ClickHouse{address: *address, server: server, database: "sluice_test_" + strings.ToLower(rand.Text())}
	c.address.Path = "/" + c.database
	_, err = queryClickHouse(server, "CREATE DATABASE "+c.database)
	return c, err
}

// Another makes one more empty database on the same server. It must be closed first.
func (c *ClickHouse) Another() (*ClickHouse, error) { return newDatabase(c.server) }

// DSN names the database.
func (c *ClickHouse) DSN() string { return c.address.String() }

// Query runs a statement. It returns the rows of a SELECT as lines, with a space between values.
func (c *ClickHouse) Query(statement string) (string, error) {
	return queryClickHouse(c.DSN(), statement)
}

func queryClickHouse(dsn, statement string) (string, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return "", err
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if !strings.HasPrefix(statement, "SELECT") {
		return "", conn.Exec(context.Background(), statement)
	}
	rows, err := conn.Query(context.Background(), statement)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var lines []string
	for rows.Next() {
		var values []any
		for _, column := range rows.ColumnTypes() {
			values = append(values, reflect.New(column.ScanType()).Interface())
		}
		if err := rows.Scan(values...); err != nil {
			return "", err
		}
		var texts []string
		for _, value := range values {
			texts = append(texts, fmt.Sprint(reflect.ValueOf(value).Elem()))
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	return strings.Join(lines, "\n"), rows.Err()
}

// Close deletes the database, and stops the engine if it was started for it.
func (c *ClickHouse) Close() error {
	if c.front == nil {
		_, err := queryClickHouse(c.server, "DROP DATABASE "+c.database+" SYNC")
		return err
	}
	c.front.Stop(syscall.SIGKILL)
	return os.RemoveAll(c.dir)
}
