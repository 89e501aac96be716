package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/sluice/sluice/limiter"
)

// Config says where Redis is.
type Config struct {
	// URL has one of these forms, with rediss in place of redis for TLS:
	//
	//	redis://[USER@]HOST[:6379][/DB]
	//	redis+sentinel://[USER@]HOST[:26379][,HOST[:26379]].../NAME[/DB]
	URL string
	// Password is USER's on the primary, and SentinelPassword is the sentinels'.
	Password, SentinelPassword string
	// TLS holds a private authority or a client certificate. Without it a rediss
	// URL trusts the system's authorities.
	TLS *tls.Config
	// Wrap, unless it is nil, is put around each connection, outside any TLS.
	Wrap func(net.Conn) net.Conn
	// History is what budgets are rebuilt from.
	History limiter.History
	// Logger, if any, is told when Redis goes and when it is back.
	Logger *slog.Logger
}

// attemptTimeout leaves time for a second attempt within batchTimeout.
const attemptTimeout = batchTimeout / 2

// badURL quotes no part of the URL, where a password may have been typed.
func badURL(fault string) error {
	return errors.New("the Redis URL " + fault + ": write redis://[USER@]HOST[:PORT][/DB] or " +
		"redis+sentinel://[USER@]HOST[:PORT],HOST[:PORT]/NAME[/DB], with rediss in place of redis for TLS")
}

// options does not use url.Parse, which takes no list of hosts and quotes the
// URL in its errors, nor go-redis's parser, which takes a missing host for localhost.
func (c Config) options() (*goredis.UniversalOptions, error) {
	options := &goredis.UniversalOptions{
		Password:         c.Password,
		SentinelPassword: c.SentinelPassword,
		Protocol:         2,
		DisableIdentity:  true,
		PoolSize:         2,
		MaxRetries:       2,
		MaxRetryBackoff:  50 * time.Millisecond,
		DialerRetries:    1,
		DialTimeout:      attemptTimeout,
		ReadTimeout:      attemptTimeout,
		WriteTimeout:     attemptTimeout,

		ContextTimeoutEnabled:    true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	scheme, rest, _ := strings.Cut(strings.TrimSpace(c.URL), "://")
	scheme, sentinel := strings.CutSuffix(strings.ToLower(scheme), "+sentinel")
	switch {
	case scheme == "rediss" && c.TLS == nil:
		options.TLSConfig = &tls.Config{}
	case scheme == "rediss":
		options.TLSConfig = c.TLS
	case scheme != "redis":
		return nil, badURL("has no known scheme")
	case c.TLS != nil:
		return nil, badURL("does not ask for TLS, but certificates are set")
	}
	if c.Wrap != nil {
		dial := goredis.NewDialer(options.Simple())
		options.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return c.Wrap(conn), err
		}
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, err := url.PathUnescape(rest[:at])
		if err != nil || strings.Contains(rest[:at], ":") {
			return nil, badURL("may hold a user but no password, which has a setting of its own")
		}
		if user != "" && c.Password == "" {
			return nil, badURL("names a user, but no password is set")
		}
		options.Username, rest = user, rest[at+1:]
	}
	return options, locate(options, rest, sentinel)
}

// locate reads the hosts and the path.
func locate(options *goredis.UniversalOptions, rest string, sentinel bool) error {
	if strings.ContainsAny(rest, "?#") {
		return badURL("takes no options")
	}
	hosts, db, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	defaultPort := "6379"
	if sentinel {
		defaultPort = "26379"
		if options.MasterName, db, _ = strings.Cut(db, "/"); options.MasterName == "" {
			return badURL("lacks the name by which the sentinels know the primary")
		}
	} else if strings.Contains(hosts, ",") {
		return badURL("lists several hosts, which only Sentinel can have (Redis Cluster is not supported)")
	}
	if db != "" {
		n, err := strconv.ParseUint(db, 10, 31)
		if err != nil {
			return badURL("has a database that is not a number")
		}
		options.DB = int(n)
	}
	for address := range strings.SplitSeq(hosts, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(address)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" {
			return badURL("lacks a host, or has a port that is not a number")
		}
		options.Addrs = append(options.Addrs, address)
	}
	return nil
}

// redact takes the passwords out of a message. Redis quotes the arguments of a
// command that it does not know, and operators do rename AUTH.
func (c Config) redact(message string) string {
	for _, secret := range []string{c.Password, c.SentinelPassword} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[password]")
		}
	}
	return message
}
