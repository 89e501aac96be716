package bus

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/ledger"
)

// connectTimeout leaves time for a lost first packet to be sent again.
const connectTimeout = 2 * time.Second

// Remote is a NATS server or cluster outside this process.
type Remote struct {
	// URL may list several servers, separated by commas.
	URL string
	// One way to sign in, at most: a user and password, a token, or a file of credentials.
	User, Password, Token string
	CredentialsFile       string
	// TLS holds a private authority or a client certificate. With it, TLS is required.
	TLS *tls.Config
	// Wrap, unless it is nil, is put around each connection.
	Wrap func(net.Conn) net.Conn
}

// Dial implements nats.CustomDialer. It is called for each address of a name in turn.
func (r Remote) Dial(network, address string) (net.Conn, error) {
	c, err := net.DialTimeout(network, address, connectTimeout)
	if err == nil && r.Wrap != nil {
		c = r.Wrap(c)
	}
	return c, err
}

// options notice a dead link within a few seconds, and are quick to find another server.
func (r Remote) options() []nats.Option {
	options := []nats.Option{
		nats.Name("sluice"),
		nats.SetCustomDialer(r),
		nats.Timeout(connectTimeout),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(requestTimeout),
		// A server that is being reconfigured may refuse a login for a while.
		nats.IgnoreAuthErrorAbort(),
		nats.UserInfo(r.User, r.Password),
		nats.Token(r.Token),
	}
	if r.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(r.CredentialsFile))
	}
	if r.TLS != nil {
		options = append(options, nats.Secure(r.TLS))
	}
	return options
}

// ConnectRemote connects to a Remote and makes the streams that are missing.
func ConnectRemote(ctx context.Context, r Remote, cfg Config) (*Bus, error) {
	return connect(ctx, r.URL, cfg, r.options()...)
}

// Ping returns nil if the audit stream can be reached and has room.
func (b *Bus) Ping(ctx context.Context) error {
	extent, err := b.Extent(ctx)
	if err == nil && extent.Bytes+ledger.MaxLine > extent.Limit {
		return ledger.ErrFull
	}
	return err
}
