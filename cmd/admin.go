package cmd

import (
	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/admin"
)

func adminFlag(to *string) cli.Flag {
	return setting{name: "admin-addr", usage: "serve /healthz, /readyz and /metrics on this `HOST:PORT`"}.text(to, "")
}

func startAdmin(c *cli.Context, address string, checks ...admin.Check) (*admin.Server, error) {
	server, err := admin.Start(address, checks...)
	if err != nil {
		return nil, misusef("--admin-addr: %w", err)
	}
	notice(c.App.ErrWriter, "health and metrics are at http://%s", server.Address)
	return server, nil
}
