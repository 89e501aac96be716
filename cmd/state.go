package cmd

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/embedded"
	"github.com/sluice/sluice/cmd/sinks"
)

// stateOptions locate the state directory, which holds the ledger and the keys of embedded mode.
type stateOptions struct {
	logOptions
	stateDir string
}

func (o *stateOptions) flags() []cli.Flag {
	return append(o.logOptions.flags(),
		setting{name: "state-dir", usage: "the `DIR` of the ledger and keys (default: ~/.local/state/sluice)"}.text(&o.stateDir, ""))
}

func (o *stateOptions) dir() (string, error) {
	if o.stateDir != "" {
		return absolute(o.stateDir)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "sluice"), nil
	}
	dir, err := absolute("~/.local/state/sluice")
	if err != nil {
		return "", misusef("%w: pass --state-dir", err)
	}
	return dir, nil
}

func (o *stateOptions) config(log *slog.Logger) (config embedded.Config, err error) {
	config.Version, config.Logger = version(), log
	if config.StateDir, err = o.dir(); err != nil {
		return config, err
	}
	config.Secret, err = key("SLUICE_SECRET")
	return config, err
}

// key reads a secret from which keys are derived. It is nil when unset.
func key(name string) ([]byte, error) {
	const shortest = 32
	value, _, err := secret(name)
	if err != nil || value == "" {
		return nil, err
	}
	if len(value) < shortest {
		return nil, misusef("%s must have at least %d bytes; make one with `openssl rand -hex 32`", name, shortest)
	}
	return []byte(value), nil
}

// auditOptions say what is recorded, and where besides the archive.
type auditOptions struct {
	sinkOptions
	auditValues bool
	runID       string
}

func (o *auditOptions) flags() []cli.Flag {
	return append(o.sinkOptions.flags("forward-config"), category("Audit",
		setting{name: "audit-values", usage: "keep the values of filters in records"}.toggle(&o.auditValues),
		setting{"run-id", "FLUID_RUN_ID", "the runId of each record"}.text(&o.runID, ""),
	)...)
}

// addTo opens the sinks. The state directory's archive stays the one that the
// stream is trimmed for, so a disk sink is a second copy.
func (o *auditOptions) addTo(config *embedded.Config) error {
	config.Retention = days(o.retentionDays)
	specs, err := o.specs()
	if err != nil {
		return err
	}
	specs = slices.DeleteFunc(specs, func(s *sinks.Spec) bool { return isDisk(s) && s.Dir() == embedded.ArchiveDir(config.StateDir) })
	routes, err := openRoutes(specs, sinks.Runtime{Retention: config.Retention, Logger: config.Logger})
	for i, route := range routes {
		route.Variant = specs[i].Variant()
		config.Sinks = append(config.Sinks, embedded.Sink{Route: route, OwnCalls: specs[i].Fluid})
	}
	return err
}

func days(n float64) time.Duration {
	const longest = 100_000 // more would overflow
	return time.Duration(min(n, longest) * float64(24*time.Hour))
}
