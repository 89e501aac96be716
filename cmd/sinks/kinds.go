package sinks

import (
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/archive"
	"github.com/sluice/sluice/forwarder/clickhouse"
	"github.com/sluice/sluice/forwarder/datadog"
	"github.com/sluice/sluice/forwarder/elastic"
	"github.com/sluice/sluice/forwarder/feed"
	"github.com/sluice/sluice/forwarder/intake"
	"github.com/sluice/sluice/forwarder/loki"
	"github.com/sluice/sluice/forwarder/splunk"
	"github.com/sluice/sluice/forwarder/store"
	"github.com/sluice/sluice/forwarder/webhook"
	"github.com/sluice/sluice/ledger/bus"
)

// Disk is the type of the archive.
const Disk = "disk"

type opener func(*Spec, Runtime) (forwarder.Route, error)

// kind is a type of sink.
type kind struct {
	required, optional []string
	open               opener
	// check, if set, finds a mistake in place of opening the sink and closing it again.
	check func(*Spec) error
}

var kinds = map[string]kind{
	// A forwarder opens its archive itself, so this is the second copy of embedded mode.
	Disk: {required: []string{"dir"}, check: func(*Spec) error { return nil }, open: func(s *Spec, rt Runtime) (forwarder.Route, error) {
		sink, err := archive.New(archive.Config{Dir: s.Dir(), Retention: rt.Retention, Copy: true, Logger: rt.Logger})
		return forwarder.Route{Sink: sink, FromStart: true}, err
	}},
	"clickhouse": {required: []string{"dsn"}, open: func(s *Spec, rt Runtime) (forwarder.Route, error) {
		sink, err := clickhouse.New(clickhouse.Config{DSN: s.values["dsn"], Logger: rt.Logger})
		return forwarder.Route{Sink: sink, FromStart: true, Linger: clickhouse.Linger}, err
	}},
	"webhook": overHTTP([]string{"secret"}, []string{"authorization"}, func(c intake.Config, v map[string]string) (forwarder.Receiver, error) {
		return webhook.New(c, v["secret"])
	}),
	"splunk": overHTTP([]string{"token"}, []string{"index"}, func(c intake.Config, v map[string]string) (forwarder.Receiver, error) {
		return splunk.New(c, v["token"], v["index"])
	}),
	"datadog": overHTTP([]string{"apiKey"}, nil, func(c intake.Config, v map[string]string) (forwarder.Receiver, error) {
		return datadog.New(c, v["apiKey"])
	}),
	"elastic": overHTTP(nil, []string{"apiKey", "index"}, func(c intake.Config, v map[string]string) (forwarder.Receiver, error) {
		return elastic.New(c, v["apiKey"], v["index"])
	}),
	"loki": overHTTP(nil, []string{"authorization", "tenant"}, func(c intake.Config, v map[string]string) (forwarder.Receiver, error) {
		return loki.New(c, v["tenant"])
	}),
	"nats":     {optional: append([]string{"url", "filter", "format"}, natsLogin...), open: openFeed, check: checkFeed},
	"postgres": {required: []string{"dsn"}, optional: []string{"filter"}, open: openPostgres},
	"sqlite":   {required: []string{"path"}, optional: []string{"filter"}, open: openSQLite},
}

func overHTTP(required, optional []string, open func(intake.Config, map[string]string) (forwarder.Receiver, error)) kind {
	return kind{
		required: append([]string{"url"}, required...),
		optional: append(optional, "filter", "format", "timeoutSeconds", "ca"),
		open: func(s *Spec, _ Runtime) (forwarder.Route, error) {
			receiver, err := open(s.intake(), s.values)
			return forwarder.Route{Receiver: receiver, Linger: 200 * time.Millisecond}, err
		},
	}
}

func (s *Spec) intake() intake.Config {
	return intake.Config{URL: s.values["url"], Authorization: s.values["authorization"], Timeout: s.timeout, TLS: s.tls, Format: s.format}
}

func openPostgres(s *Spec, _ Runtime) (forwarder.Route, error) {
	sink, err := store.Postgres(s.values["dsn"])
	return forwarder.Route{Receiver: sink}, err
}

func openSQLite(s *Spec, _ Runtime) (forwarder.Route, error) {
	return forwarder.Route{Receiver: store.SQLite(s.values["path"])}, nil
}

var (
	natsLogin = []string{"user", "password", "token", "creds", "ca"}
	natsURLs  = regexp.MustCompile(`^((nats|tls|wss?)://[\w.:\[\]-]*[\w\]]/?(,\s*|$))+$`)
)

func checkFeed(s *Spec) error {
	url := s.values["url"]
	if url == "" && slices.ContainsFunc(natsLogin, func(key string) bool { return s.values[key] != "" }) {
		return errors.New("without a url it uses the forwarder's own connection: give it a url, or remove its credentials and ca")
	} else if url != "" && !natsURLs.MatchString(url) {
		return errors.New("the url must look like nats://HOST:PORT, with credentials under user and password, token or creds")
	}
	return nil
}

func openFeed(s *Spec, rt Runtime) (forwarder.Route, error) {
	sink, v := feed.Sink{Name: s.Name, Format: s.format}, s.values
	switch {
	case v["url"] != "":
		sink.Feed = bus.Remote{URL: v["url"], User: v["user"], Password: v["password"], Token: v["token"], CredentialsFile: v["creds"], TLS: s.tls}.Feed()
	case rt.Bus != nil:
		sink.Feed = rt.Bus.Feed()
	default:
		return forwarder.Route{}, errors.New("no consumer can reach the NATS of embedded mode: give the sink the url of another")
	}
	return forwarder.Route{Receiver: sink}, nil
}
