package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"slices"

	"github.com/sluice/sluice/limiter"
)

// ErrDisconnected is wrapped by every error of a Client whose connection has
// ended. The call may or may not have taken effect.
var ErrDisconnected = errors.New("the process that keeps the limits has gone")

// Client is the limiter at the other end of a connection. It does not reconnect.
type Client struct {
	rpc *rpc.Client
}

var _ limiter.Limiter = (*Client)(nil)

// NewClient takes over a connection whose other end is given to Serve.
func NewClient(conn net.Conn) *Client { return &Client{rpc.NewClient(conn)} }

// Close ends the connection and the calls in progress.
func (c *Client) Close() error { return c.rpc.Close() }

func (c *Client) call(ctx context.Context, method string, r *request) (limiter.Verdict, error) {
	return ask[limiter.Verdict](ctx, c, method, r)
}

// ask returns when ctx ends, even if the peer has stopped reading. The request
// may be sent after that, so it must share no slice with the caller.
func ask[R any](ctx context.Context, c *Client, method string, r *request) (R, error) {
	var none, reply R
	if err := ctx.Err(); err != nil {
		return none, err
	}
	done := make(chan error, 1)
	go func() { done <- c.rpc.Call(serviceName+"."+method, r, &reply) }()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		if _, answered := errors.AsType[rpc.ServerError](err); err != nil && !answered {
			return none, fmt.Errorf("%w: %w", ErrDisconnected, err)
		}
		return reply, err
	}
}

// Take implements limiter.Limiter.
func (c *Client) Take(ctx context.Context, rates []limiter.Rate) (limiter.Verdict, error) {
	return c.call(ctx, "Take", &request{Rates: slices.Clone(rates)})
}

// Check implements limiter.Limiter.
func (c *Client) Check(ctx context.Context, breaker limiter.Breaker, budgets []limiter.Budget, need int64) (limiter.Verdict, error) {
	return c.call(ctx, "Check", &request{Breaker: breaker, Budgets: slices.Clone(budgets), Need: need})
}

// Report implements limiter.Limiter.
func (c *Client) Report(ctx context.Context, breaker limiter.Breaker, admitted limiter.Verdict, outcome limiter.Outcome) error {
	if !breaker.Heeds(admitted, outcome) {
		return nil
	}
	_, err := c.call(ctx, "Report", &request{Breaker: breaker, Verdict: admitted, Outcome: outcome})
	return err
}

// Charge implements limiter.Limiter.
func (c *Client) Charge(ctx context.Context, charges []limiter.Charge) (limiter.Verdict, error) {
	return c.call(ctx, "Charge", &request{Charges: slices.Clone(charges)})
}

// Confirm implements limiter.Limiter.
func (c *Client) Confirm(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) (limiter.Verdict, error) {
	return c.call(ctx, "Confirm", &request{Charges: slices.Clone(charges), Verdict: charged})
}

// Refund implements limiter.Limiter.
func (c *Client) Refund(ctx context.Context, charges []limiter.Charge, charged limiter.Verdict) error {
	_, err := c.call(ctx, "Refund", &request{Charges: slices.Clone(charges), Verdict: charged})
	return err
}

// Peek implements limiter.Limiter.
func (c *Client) Peek(ctx context.Context, rates []limiter.Rate, budgets []limiter.Budget) ([]limiter.Level, error) {
	return ask[[]limiter.Level](ctx, c, "Peek", &request{Rates: slices.Clone(rates), Budgets: slices.Clone(budgets)})
}
