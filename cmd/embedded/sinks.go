package embedded

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/sluice/sluice/forwarder"
)

// Sink is a destination that one process is configured with.
//
// The holder may have another configuration or none, so each process delivers
// to its own sinks, and no credential is handed over or stored. A sink's progress
// is shared: whichever process has the sink next goes on from there.
type Sink struct {
	forwarder.Route
	// OwnCalls limits it to the records of processes that have this sink, where
	// others get those of the whole state directory.
	OwnCalls bool
}

// ownersOf has a file for each writer that wants its records in a sink.
func (d stateDir) ownersOf(s Sink, writer string) string {
	return d.path(ownersDir, s.Name+"."+s.Variant+"."+writer)
}

func (n *Node) startSinks(ctx context.Context, sinks []Sink) (err error) {
	var routes []forwarder.Route
	for _, s := range sinks {
		if wants := s.Wants; s.OwnCalls {
			isOwner := n.dir.ownerCheck(s)
			s.Wants = func(e *forwarder.Entry) bool { return wants(e) && isOwner(string(e.Writer)) }
		}
		routes = append(routes, s.Route)
	}
	n.forwarder, err = forwarder.Start(ctx, forwarder.Config{Bus: n.bus, Logger: n.logger, ArchiveDir: n.ArchiveDir(), Routes: routes})
	return err
}

// ownerCheck remembers its last answer, since a writer's records come in runs.
func (d stateDir) ownerCheck(s Sink) func(writer string) bool {
	var last string
	var isOwner bool
	return func(writer string) bool {
		if writer != last {
			_, err := os.Stat(d.ownersOf(s, writer))
			last, isOwner = writer, !errors.Is(err, fs.ErrNotExist)
		}
		return isOwner
	}
}

// claimSinks comes before the writer's first call.
func (n *Node) claimSinks(sinks []Sink) error {
	for _, s := range sinks {
		if !s.OwnCalls {
			continue
		}
		path := n.dir.ownersOf(s, n.writer.ID())
		if err := writeDurably(path, ""); err != nil {
			return err
		}
		n.claims = append(n.claims, path)
	}
	return nil
}

// stopSinks leaves the claims in place if a sink still lacks records.
func (n *Node) stopSinks() error {
	if n.forwarder == nil {
		return nil
	}
	var errs []error
	if n.forwarder.Drain() {
		for _, path := range n.claims {
			errs = append(errs, os.Remove(path))
		}
	}
	return errors.Join(append(errs, n.forwarder.Close())...)
}
