package cmd

import (
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/embedded"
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
	auditValues                      bool
	runID, fluidRoot                 string
	retentionDays, maxDays, maxTotal float64
}

func (o *auditOptions) flags() []cli.Flag {
	return category("Audit",
		setting{name: "audit-values", usage: "keep the values of filters in records"}.toggle(&o.auditValues),
		setting{name: "archive-retention-days", usage: "delete archived records after this long; 0 keeps them for good"}.decimal(&o.retentionDays, 0),
		setting{"run-id", "FLUID_RUN_ID", "the runId of each record"}.text(&o.runID, ""),
		setting{"audit-root", "FLUID_AUDIT_ROOT", "also write one file for each call to this `DIR`, as FLUID does"}.text(&o.fluidRoot, ""),
		setting{"audit-max-age-days", "FLUID_AUDIT_MAX_AGE_DAYS", "delete those files after this long; 0 keeps them"}.decimal(&o.maxDays, 30),
		setting{"audit-max-total-mb", "FLUID_AUDIT_MAX_TOTAL_MB", "delete the oldest of those files past this size; 0 keeps them"}.decimal(&o.maxTotal, 256),
	)
}

func (o *auditOptions) addTo(config *embedded.Config) (err error) {
	config.Retention = days(o.retentionDays)
	config.FluidRotation.MaxAge = days(o.maxDays)
	config.FluidRotation.MaxBytes = int64(min(o.maxTotal, 1<<40) * (1 << 20))
	if o.fluidRoot != "" {
		config.FluidRoot, err = absolute(o.fluidRoot)
	}
	return err
}

func days(n float64) time.Duration {
	const longest = 100_000 // more would overflow
	return time.Duration(min(n, longest) * float64(24*time.Hour))
}
