package cmd

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/demo"
)

func demoCommand() *cli.Command {
	var o stateOptions
	return &cli.Command{
		Name:        "demo",
		Usage:       "walk a real MCP client through a built-in example",
		Description: "Example: sluice demo",
		Flags:       o.flags(),
		Action: func(c *cli.Context) (err error) {
			if _, err := positional(c, 0, 0); err != nil {
				return err
			}
			d := demo.Demo{Out: c.App.Writer}
			if d.Program, err = os.Executable(); err != nil {
				return err
			}
			if d.StateDir, err = o.dir(); err != nil {
				return err
			}
			return d.Run(c.Context)
		},
	}
}
