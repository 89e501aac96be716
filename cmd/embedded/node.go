// Package embedded runs the ledger and the limiter with nothing else installed.
//
// Processes that share a state directory share both. The one that holds the
// directory's lock runs the NATS server, the limiter and the archive. The
// others reach it through a Unix socket, and one of them takes over when it goes.
package embedded

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/limiter"
	"github.com/sluice/sluice/limiter/pace"
)

// Config configures Open and Attach.
type Config struct {
	// StateDir is made if it is missing.
	StateDir string
	// Secret and PseudonymKey, when empty, are kept in the state directory.
	Secret, PseudonymKey []byte
	// Version is Sluice's, for the ledger.
	Version string
	// Retention, if positive, is how long the archive keeps records while this
	// process is the holder.
	Retention time.Duration
	// Sinks are delivered to by this process, which closes them.
	Sinks  []Sink
	Logger *slog.Logger
}

// Node is a Store with a writer of its own and the shared limiter.
type Node struct {
	*Store
	secret, pseudonymKey []byte
	keyInUse             *flock.Flock
	writer               *ledger.Writer
	// forwarder is nil without sinks, and claims are this writer's files in ownersDir.
	forwarder *forwarder.Forwarder
	claims    []string
	close     func() error
}

// Open joins a state directory. The context bounds only the opening.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{}
	dir, err := openStateDir(cfg.StateDir)
	if err == nil {
		err = n.loadKeys(dir, cfg)
	}
	if err == nil {
		if n.Store, err = attach(ctx, dir, cfg); err != nil {
			err = errors.Join(err, n.keyInUse.Close())
		}
	}
	if err != nil {
		for _, sink := range cfg.Sinks {
			err = errors.Join(err, sink.Close())
		}
		return nil, err
	}
	n.close = sync.OnceValue(n.leave)
	// A new sink begins before this writer's first record.
	if len(cfg.Sinks) > 0 {
		err = n.startSinks(ctx, cfg.Sinks)
	}
	if err == nil {
		n.writer, err = ledger.NewWriter(ledger.WriterConfig{
			Log: n.bus, Secret: n.secret, Version: cfg.Version, Patience: takeoverWait / 2, Pace: new(pace.Pace), Logger: n.logger,
		})
	}
	if err == nil {
		err = n.claimSinks(cfg.Sinks)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) leave() (err error) {
	if n.writer != nil {
		err = n.writer.Close()
	}
	// A guest waits too, so that a command's records can be read once it has exited.
	if err == nil && n.member.term.Load().holder == nil {
		err = n.Archived(context.Background())
	}
	return errors.Join(err, n.stopSinks(), n.Store.Close(), n.keyInUse.Close())
}

func (n *Node) loadKeys(dir stateDir, cfg Config) (err error) {
	if n.secret, err = dir.secret(cfg.Secret, secretFile); err != nil {
		return err
	}
	key, err := ledger.PublicKeyOf(n.secret)
	if err != nil {
		return err
	}
	if n.pseudonymKey, err = dir.secret(cfg.PseudonymKey, pseudonymFile); err != nil {
		return err
	}
	n.keyInUse, err = dir.rememberKey(key)
	return err
}

// Ledger is this process's writer. Close closes it.
func (n *Node) Ledger() *ledger.Writer { return n.writer }

// Limiter is shared by all the processes on the state directory.
func (n *Node) Limiter() limiter.Limiter { return sharedLimiter{n.member} }

// Secret is the root secret, for ledger.DeriveKey.
func (n *Node) Secret() []byte { return n.secret }

// PseudonymKey is the key from which pseudonyms are made.
func (n *Node) PseudonymKey() []byte { return n.pseudonymKey }

// Forwarder delivers to this process's sinks. It is nil without any.
func (n *Node) Forwarder() *forwarder.Forwarder { return n.forwarder }

// Close stops the writer, waits until its records are archived, and leaves the
// state directory.
func (n *Node) Close() error { return n.close() }
