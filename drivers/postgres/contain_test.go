package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/sluice/sluice/drivers"
	"github.com/sluice/sluice/drivers/drivertest"
	"github.com/sluice/sluice/integration/servers"
)

func untrusted(t *testing.T) drivertest.Untrusted {
	d, _ := open(t, server.Env(), servers.PostgresDatabase, "")
	return drivertest.Untrusted{Driver: d}
}

func TestUntrustedStatementsAreNotKept(t *testing.T) {
	d := untrusted(t)
	drivertest.Expect(t, d.Driver, "1", "SELECT 1 AS kept")
	for i := range 300 {
		drivertest.Expect(t, d, fmt.Sprint(i), fmt.Sprint("SELECT ", i))
	}
	drivertest.Expect(t, d, "true,true", "SELECT count(*) < 10, bool_or(statement = 'SELECT 1 AS kept') FROM pg_prepared_statements")
}

func TestLimitsOnUntrustedStatements(t *testing.T) {
	const show = "SELECT current_setting('jit'), current_setting('temp_file_limit')"
	drivertest.Expect(t, untrusted(t), `"off","-1"`, show)

	exec(t, "GRANT SET ON PARAMETER temp_file_limit TO sluice")
	defer exec(t, "REVOKE SET ON PARAMETER temp_file_limit FROM sluice; ALTER ROLE sluice RESET temp_file_limit")
	d := untrusted(t)
	drivertest.Expect(t, d, `"off","4GB"`, show)
	drivertest.Expect(t, d.Driver, `"on","-1"`, show)

	exec(t, "ALTER ROLE sluice SET temp_file_limit = '1MB'")
	d = untrusted(t)
	for _, sql := range []string{"SELECT count(*) FROM generate_series(1, 10000000)", "SELECT length(repeat('xy', 1000000000))"} {
		_, err := drivertest.Read(t.Context(), d, drivers.Statement{SQL: sql})
		drivertest.ExpectError(t, err, drivers.TooLarge)
		drivertest.Expect(t, d, "1", "SELECT 1")
	}
}

func TestTooManyArgumentsAreNoOutage(t *testing.T) {
	_, err := drivertest.Read(t.Context(), untrusted(t), drivers.Statement{SQL: "SELECT 1", Args: make([]string, 1<<16)})
	drivertest.ExpectError(t, err, drivers.TooLarge)
}

// A statement that brings its server down must not be sent to it again.
func TestAFatalStatementRunsOnce(t *testing.T) {
	d := untrusted(t)
	drivertest.Expect(t, d, "1", "SELECT 1")
	outcome := make(chan error, 1)
	go func() {
		_, err := drivertest.Read(t.Context(), d, drivers.Statement{SQL: "SELECT 1 FROM pg_sleep(30)"})
		outcome <- err
	}()
	drivertest.Eventually(t, "the statement sleeps", func() bool { return sleepers(t) == "1" })
	exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
	drivertest.ExpectError(t, <-outcome, drivers.Unavailable)
}

func sleepers(t *testing.T) string {
	return exec(t, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
}

// lossyRelay forwards its first connection to the server, drops the next few, and forwards the rest.
func lossyRelay(t *testing.T, dropped int) map[string]string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var work sync.WaitGroup
	t.Cleanup(func() { listener.Close(); work.Wait() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either side may end it
		to.Close()
	}
	work.Go(func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if n > 0 && n <= dropped {
				client.Close()
			} else if upstream, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", server.Port)); err == nil {
				work.Go(func() { pass(client, upstream) })
				work.Go(func() { pass(upstream, client) })
			}
		}
	})
	env := with("POSTGRES_PORT", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	env["POSTGRES_SSLMODE"] = "disable"
	return env
}

func TestAStatementEndsThoughCancelRequestsAreLost(t *testing.T) {
	for _, lost := range []int{2, 1000} {
		d, _ := open(t, lossyRelay(t, lost), servers.PostgresDatabase, "")
		ctx, abandon := context.WithCancel(t.Context())
		outcome := make(chan error, 1)
		go func() {
			_, err := drivertest.Read(ctx, d, drivers.Statement{SQL: "SELECT 1 FROM pg_sleep(600)"})
			outcome <- err
		}()
		drivertest.Eventually(t, "the statement sleeps", func() bool { return sleepers(t) == "1" })
		abandon()
		if err := <-outcome; !errors.Is(err, context.Canceled) {
			t.Errorf("an abandoned statement gave %v", err)
		}
		drivertest.Eventually(t, "the statement has ended", func() bool { return sleepers(t) == "0" })
	}
}
