package sinks

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/forwarder"
	"github.com/sluice/sluice/forwarder/fluid"
	"github.com/sluice/sluice/forwarder/webhook"
)

// fluidPrefix begins the names of the sinks that FLUID's variables configure.
const fluidPrefix = "fluid-"

// fluidSpec names the variable in the sink's errors.
func fluidSpec(name, kind, variable string, values map[string]string, open opener) *Spec {
	return &Spec{Name: fluidPrefix + name, Type: kind, Fluid: true, values: values, open: func(s *Spec, rt Runtime) (forwarder.Route, error) {
		route, err := open(s, rt)
		if err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
		}
		return route, err
	}}
}

// FluidFiles writes one file for each call.
func FluidFiles(root string, rotation fluid.Rotation) *Spec {
	return fluidSpec("files", "files", "FLUID_AUDIT_ROOT", map[string]string{"dir": root}, func(_ *Spec, rt Runtime) (forwarder.Route, error) {
		files, err := fluid.New(root, rotation, rt.Logger)
		if err != nil {
			err = fmt.Errorf("it must be a directory that Sluice can write to: %w", err)
		}
		return forwarder.Route{Receiver: files}, err
	})
}

// FluidWebhook posts each call on its own.
func FluidWebhook(url, authorization string, timeout time.Duration) *Spec {
	values := map[string]string{"url": url, "authorization": authorization}
	s := fluidSpec("webhook", "webhook", "FLUID_MCP_AUDIT_WEBHOOK_URL", values, func(s *Spec, _ Runtime) (forwarder.Route, error) {
		single, err := webhook.NewSingle(s.intake())
		return forwarder.Route{Receiver: single}, err
	})
	s.timeout = timeout
	return s
}

// FluidSQLite mirrors calls to a file, named by an absolute path.
func FluidSQLite(path string) *Spec {
	return fluidSpec("store", "sqlite", "FLUID_STORE_PATH", map[string]string{"path": path}, openSQLite)
}

// FluidPostgres mirrors calls to a database.
func FluidPostgres(dsn string) *Spec {
	return fluidSpec("store", "postgres", "FLUID_STORE_DSN", map[string]string{"dsn": dsn}, openPostgres)
}
