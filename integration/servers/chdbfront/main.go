// Command chdbfront serves ClickHouse's engine, which libchdb has as a library
// that cannot listen, over as much of ClickHouse's HTTP interface as
// clickhouse-go uses. CHDB_LIB_PATH names the library.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	wire "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
	chdb "github.com/chdb-io/chdb-go/chdb-purego"
)

type front struct{ dir, password string }

func main() {
	var f front
	address := flag.String("listen", "", "the address to listen on")
	flag.StringVar(&f.dir, "dir", "", "the folder of the data")
	flag.StringVar(&f.password, "password", "", "the password of every user")
	flag.Parse()
	// The engine runs for as long as one session is open.
	if _, err := f.session(); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(*address, f))
}

func (f front) session() (chdb.ChdbConn, error) {
	return chdb.NewConnectionFromConnString(f.dir + "/data")
}

func (f front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); password != f.password {
		http.Error(w, "Code: 516. DB::Exception: "+user+": Authentication failed. (AUTHENTICATION_FAILED)", http.StatusForbidden)
		return
	}
	answer, err := f.answer(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) // a client that has left needs no answer
}

func (f front) answer(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	session, err := f.session()
	if err != nil {
		return nil, err
	}
	defer session.Close()
	parameters := r.URL.Query()
	setup := "USE `" + cmp.Or(parameters.Get("database"), "default") + "`"
	for name := range parameters {
		switch name {
		case "database", "query", "default_format", "client_protocol_version":
		default:
			setup += fmt.Sprintf("; SET %s = %s", name, literal(parameters.Get(name)))
		}
	}
	if _, err := run(session, setup); err != nil {
		return nil, err
	}
	if insert, ok := strings.CutSuffix(parameters.Get("query"), " FORMAT Native"); ok {
		return nil, f.insert(session, insert, body)
	}
	blocks, err := run(session, string(body))
	if err != nil {
		return nil, err
	}
	revision, _ := strconv.ParseUint(parameters.Get("client_protocol_version"), 10, 64) // 0 if absent, as for a server
	return atRevision(blocks, revision)
}

func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

func run(session chdb.ChdbConn, statement string) ([]byte, error) {
	result, err := session.Query(statement, "Native")
	if err != nil {
		return nil, err
	}
	defer result.Free()
	return bytes.Clone(result.Buf()), nil
}

// insert goes through a file, since a statement is a C string and cannot carry the rows.
func (f front) insert(session chdb.ChdbConn, statement string, rows []byte) error {
	file, err := os.CreateTemp(f.dir, "insert-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(rows)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	_, err = run(session, statement+" FROM INFILE "+literal(file.Name())+" FORMAT Native")
	return err
}

// atRevision gives each block the header that the client's revision expects. The library writes revision 0.
func atRevision(blocks []byte, revision uint64) ([]byte, error) {
	var out wire.Buffer
	for in := wire.NewReader(bytes.NewReader(blocks)); ; {
		block := proto.Block{ServerContext: &column.ServerContext{Timezone: time.UTC}}
		if err := block.Decode(in, 0); errors.Is(err, io.EOF) {
			return out.Buf, nil
		} else if err != nil {
			return nil, err
		}
		if err := block.Encode(&out, revision); err != nil {
			return nil, err
		}
	}
}
