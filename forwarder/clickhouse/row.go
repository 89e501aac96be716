package clickhouse

import (
	"reflect"
	"strings"
	"time"

	"github.com/sluice/sluice/forwarder/usage"
)

// row is a row of sluice_records. Every column is a function of the line, so
// a redelivery gives the same row, and a column that was changed shows.
type row struct {
	Time           time.Time         `ch:"time"`
	Event          string            `ch:"event"`
	Writer         string            `ch:"writer"`
	Seq            uint64            `ch:"seq"`
	RequestID      string            `ch:"request_id"`
	TraceID        string            `ch:"trace_id"`
	Tool           string            `ch:"tool"`
	Decision       string            `ch:"decision"`
	Reason         string            `ch:"reason"`
	PolicySource   string            `ch:"policy_source"`
	Model          string            `ch:"model"`
	UseCase        string            `ch:"use_case"`
	Tenant         string            `ch:"tenant"`
	Subject        string            `ch:"subject"`
	Issuer         string            `ch:"issuer"`
	Email          string            `ch:"email"`
	AuthKind       string            `ch:"auth_kind"`
	Client         string            `ch:"client"`
	SourceAddress  string            `ch:"source_address"`
	Claims         map[string]string `ch:"claims"`
	ProductIDs     []string          `ch:"product_ids"`
	ExposeIDs      []string          `ch:"expose_ids"`
	ExposeTokens   []int64           `ch:"expose_tokens"`
	ColumnNames    []string          `ch:"column_names"`
	ContractDigest string            `ch:"contract_digest"`
	SQL            string            `ch:"sql"`
	RowCount       int64             `ch:"row_count"`
	Tokens         int64             `ch:"tokens"`
	DurationMs     float64           `ch:"duration_ms"`
	Connection     string            `ch:"connection"`
	EngineQueryID  string            `ch:"engine_query_id"`
	BytesBilled    int64             `ch:"bytes_billed"`
	Calls          int64             `ch:"calls"`
	SeenWriters    []string          `ch:"seen_writers"`
	SeenSeqs       []uint64          `ch:"seen_seqs"`
	SeenTimes      []time.Time       `ch:"seen_times"`
	Line           string            `ch:"line"`
}

// columns lists those of row, for a statement.
var columns = func() string {
	var names []string
	for field := range reflect.TypeFor[row]().Fields() {
		names = append(names, field.Tag.Get("ch"))
	}
	return strings.Join(names, ", ")
}()

func newRow(line []byte) row {
	e := usage.Read(line)
	r := row{
		Time: e.Time, Event: e.Event, Writer: e.Writer, Seq: e.Seq, RequestID: e.RequestID, TraceID: e.TraceID,
		Tool: e.Tool, Decision: string(e.Decision), Reason: e.Reason, PolicySource: e.PolicySource,
		Model: e.ModelID, UseCase: e.UseCase, Tenant: e.TenantID, Subject: e.Subject, Issuer: e.Issuer, Email: e.Email,
		AuthKind: e.AuthKind, Client: e.Client, SourceAddress: e.SourceAddress, Claims: e.Claims,
		ColumnNames: e.Columns, ContractDigest: e.ContractDigest, SQL: e.SQL, RowCount: int64(e.RowCount),
		Tokens: e.Tokens, DurationMs: e.DurationMs, Connection: e.Connection, EngineQueryID: e.EngineQueryID,
		BytesBilled: e.BytesBilled, Calls: e.Count, Line: string(line),
	}
	for _, share := range e.Exposes {
		r.ProductIDs = append(r.ProductIDs, share.ProductID)
		r.ExposeIDs = append(r.ExposeIDs, share.ExposeID)
		r.ExposeTokens = append(r.ExposeTokens, share.Tokens)
	}
	for _, seal := range e.Seen {
		r.SeenWriters = append(r.SeenWriters, seal.Writer)
		r.SeenSeqs = append(r.SeenSeqs, seal.Seq)
		r.SeenTimes = append(r.SeenTimes, seal.Time)
	}
	return r
}
