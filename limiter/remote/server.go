// Package remote carries a limiter over a connection, so that processes which
// share a state directory share its limits. It authenticates nobody: the
// connection must be private.
package remote

import (
	"context"
	"net"
	"net/rpc"

	"github.com/sluice/sluice/limiter"
)

// serviceName holds the protocol's version, since two releases may meet on one socket.
const serviceName = "LimiterV2"

// request holds the arguments of any method. It is an alias because net/rpc
// refuses a named type that is not exported.
type request = struct {
	Rates   []limiter.Rate
	Breaker limiter.Breaker
	Budgets []limiter.Budget
	Need    int64
	Outcome limiter.Outcome
	Charges []limiter.Charge
	Verdict limiter.Verdict
}

// Serve answers one Client's calls, concurrently, until the connection ends.
// It then cancels the calls in progress, waits for them and closes conn.
func Serve(conn net.Conn, l limiter.Limiter) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, service{ctx, l}); err != nil {
		panic(err) // it depends only on the signatures below
	}
	server.ServeConn(watchedConn{conn, cancel})
}

// watchedConn tells when the peer has gone, which net/rpc keeps to itself.
type watchedConn struct {
	net.Conn
	gone func()
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.gone()
	}
	return n, err
}

type service struct {
	ctx     context.Context
	limiter limiter.Limiter
}

func (s service) Take(r *request, verdict *limiter.Verdict) (err error) {
	*verdict, err = s.limiter.Take(s.ctx, r.Rates)
	return err
}

func (s service) Check(r *request, verdict *limiter.Verdict) (err error) {
	*verdict, err = s.limiter.Check(s.ctx, r.Breaker, r.Budgets, r.Need)
	return err
}

func (s service) Report(r *request, _ *limiter.Verdict) error {
	return s.limiter.Report(s.ctx, r.Breaker, r.Verdict, r.Outcome)
}

func (s service) Charge(r *request, verdict *limiter.Verdict) (err error) {
	*verdict, err = s.limiter.Charge(s.ctx, r.Charges)
	return err
}

func (s service) Confirm(r *request, verdict *limiter.Verdict) (err error) {
	*verdict, err = s.limiter.Confirm(s.ctx, r.Charges, r.Verdict)
	return err
}

func (s service) Refund(r *request, _ *limiter.Verdict) error {
	return s.limiter.Refund(s.ctx, r.Charges, r.Verdict)
}

func (s service) Peek(r *request, levels *[]limiter.Level) (err error) {
	*levels, err = s.limiter.Peek(s.ctx, r.Rates, r.Budgets)
	return err
}
