// Package embedded runs the ledger and the limiter with nothing else installed.
//
// Processes that share a state directory share both. The one that holds the
// directory's lock runs the NATS server, the limiter and the forwarder. The
// others reach it through a Unix socket, and one of them takes over when it goes.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/fluid"
	"github.com/sluice/sluice/ledger"
	"github.com/sluice/sluice/limiter"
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
	// FluidRoot, if set, gets a copy of this process's data_access records in
	// FLUID's layout. FluidRotation is applied to it at the start and every hour.
	FluidRoot     string
	FluidRotation fluid.Rotation
	Logger        *slog.Logger
}

// Node is a Store with a writer of its own and the shared limiter.
type Node struct {
	*Store
	secret, pseudonymKey []byte
	writer               *ledger.Writer
	close                func() error
}

// Open joins a state directory. The context bounds only the opening.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	dir, err := openStateDir(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	n := &Node{}
	if err := n.loadKeys(dir, cfg); err != nil {
		return nil, err
	}
	root, err := prepareFluidRoot(cfg.FluidRoot)
	if err != nil {
		return nil, fmt.Errorf("FLUID_AUDIT_ROOT must be a directory that Sluice can write to: %w", err)
	}
	if n.Store, err = attach(ctx, dir, cfg); err != nil {
		return nil, err
	}
	n.writer, err = ledger.NewWriter(ledger.WriterConfig{
		Log: n.bus, Secret: n.secret, Version: cfg.Version, Patience: takeoverWait / 2, Logger: n.logger,
	})
	if err != nil {
		return nil, errors.Join(err, n.Store.Close())
	}

	sinks := []string{archiveSink}
	life, stop := context.WithCancel(context.Background())
	var rotating sync.WaitGroup
	n.close = sync.OnceValue(func() error {
		// A guest waits too, so that a command's records can be read once it has exited.
		err := n.writer.Close()
		for _, sink := range sinks {
			if err == nil && n.member.term.Load().holder == nil {
				err = forwarder.Await(context.Background(), n.bus, sink)
			}
		}
		stop()
		rotating.Wait()
		return errors.Join(err, n.Store.Close())
	})
	if root != "" {
		if err := (fluidRoots{dir}).register(n.writer.ID(), root); err != nil {
			return nil, errors.Join(err, n.Close())
		}
		sinks = append(sinks, fluidSink)
		rotating.Go(func() { keepRotating(life, root, cfg.FluidRotation, n.logger) })
	}
	return n, nil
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
	return dir.rememberKey(key)
}

// prepareFluidRoot returns an absolute path, since the holder may have another working directory.
func prepareFluidRoot(root string) (string, error) {
	if root == "" {
		return "", nil
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	probe, err := os.CreateTemp(root, ".sluice")
	if err != nil {
		return "", err
	}
	if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil {
		return "", err
	}
	return filepath.Abs(root)
}

// keepRotating runs beside the calls, because a full directory takes seconds to
// list. The first pass is finished even by a process that exits at once.
func keepRotating(life context.Context, root string, rotation fluid.Rotation, logger *slog.Logger) {
	for ctx := context.WithoutCancel(life); ; ctx = life {
		deleted, err := rotation.Apply(ctx, root, time.Now())
		if deleted > 0 {
			logger.Info("rotated audit files", "root", root, "deleted", deleted)
		}
		if err != nil && ctx.Err() == nil {
			logger.Warn("audit files could not be rotated", "root", root, "error", err)
		}
		select {
		case <-life.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}

// Ledger is this process's writer. Close closes it.
func (n *Node) Ledger() *ledger.Writer { return n.writer }

// Limiter is shared by all the processes on the state directory.
func (n *Node) Limiter() limiter.Limiter { return sharedLimiter{n.member} }

// Secret is the root secret, for ledger.DeriveKey.
func (n *Node) Secret() []byte { return n.secret }

// PseudonymKey is the key from which pseudonyms are made.
func (n *Node) PseudonymKey() []byte { return n.pseudonymKey }

// Close stops the writer, waits until its records are archived, and leaves the
// state directory.
func (n *Node) Close() error { return n.close() }
