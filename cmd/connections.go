package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/internal/configfile"
	"github.com/sluice/sluice/cmd/internal/socket"
	"github.com/sluice/sluice/cmd/saved"
	"github.com/sluice/sluice/drivers"
)

// connectionOptions locate the file of named connections.
type connectionOptions struct{ connectionsFile string }

func (o *connectionOptions) flags() []cli.Flag {
	return []cli.Flag{
		setting{name: "connections", usage: "the `FILE` of named connections (default: ~/.config/sluice/connections.yaml)"}.text(&o.connectionsFile, ""),
	}
}

func (o *connectionOptions) file() (saved.File, error) {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		base = "~/.config"
	}
	path, err := absolute(cmp.Or(o.connectionsFile, filepath.Join(base, "sluice", "connections.yaml")))
	return saved.File{Path: path, Environment: fileEnvironment()}, err
}

func fileEnvironment() configfile.Environment {
	home, _ := os.UserHomeDir() // without one, ~ is a name like any other
	return configfile.Environment{Lookup: secret, Home: home}
}

// saved is empty for a user with no file or no home, unless a file was asked for.
func (o *connectionOptions) saved() ([]*drivers.Connection, error) {
	file, err := o.file()
	if err != nil && o.connectionsFile == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	connections, err := file.Read()
	if _, unopened := errors.AsType[*fs.PathError](err); unopened && o.connectionsFile == "" {
		return nil, nil
	}
	return connections, misuse(err)
}

// settings are the process's environment, with the connections that can be laid over it.
func (o *connectionOptions) settings(log *slog.Logger) (drivers.Settings, error) {
	connections, err := o.saved()
	return drivers.Settings{LookupEnv: lookupFor(log), Connections: connections, Loading: loading, Wrap: socket.Wrap}, err
}

func (p *program) connectionCommand() *cli.Command {
	return &cli.Command{
		Name:        "ai",
		Usage:       "save, list and remove named connections",
		Subcommands: []*cli.Command{p.setupCommand(), connectionStatusCommand(), removeConnectionCommand()},
	}
}

type listedConnection struct {
	Name         string `json:"name"`
	Type         string `json:"type"`
	Platform     string `json:"platform"`
	HostIdentity bool   `json:"hostIdentity"`
	RoleClaim    string `json:"roleClaim,omitempty"`
	// Status says whether its variables and files can be read. The engine is not contacted.
	Status string `json:"status"`
	Detail string `json:"detail,omitempty"`
}

func connectionStatusCommand() *cli.Command {
	var o connectionOptions
	var asJSON bool
	return &cli.Command{
		Name:        "status",
		Aliases:     []string{"list"},
		Usage:       "list the named connections, and whether their secrets can be read",
		Description: "No engine is contacted: `sluice doctor CONTRACT` does that.\n\nExample: sluice ai status --json",
		Flags:       append(o.flags(), jsonFlag(&asJSON)),
		Action: func(c *cli.Context) error {
			if _, err := positional(c, 0, 0); err != nil {
				return err
			}
			connections, err := o.saved()
			if err != nil {
				return err
			}
			listed := []listedConnection{}
			for _, connection := range connections {
				listed = append(listed, listConnection(connection))
			}
			if asJSON {
				return printJSON(c.App.Writer, map[string][]listedConnection{"connections": listed})
			}
			return printConnections(c.App.Writer, listed)
		},
	}
}

func listConnection(c *drivers.Connection) listedConnection {
	listed := listedConnection{Name: c.Name, Type: c.Type, Platform: c.Platform, HostIdentity: c.Ambient, Status: statusOK}
	if c.Roles != nil {
		listed.RoleClaim = c.Roles.Claim
	}
	if _, err := (drivers.Settings{Connections: []*drivers.Connection{c}}).Named(c.Name); err != nil {
		listed.Status, listed.Detail = statusFail, err.Error()
	}
	return listed
}

func printConnections(w io.Writer, connections []listedConnection) error {
	if len(connections) == 0 {
		_, err := fmt.Fprintln(w, "There is no named connection. Save one with `sluice ai setup --source TYPE --name ID`.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tTYPE\tROLES BY\tSTATUS")
	for _, c := range connections {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Name, c.Type, cmp.Or(c.RoleClaim, "-"), cmp.Or(c.Detail, c.Status))
	}
	return table.Flush()
}

func removeConnectionCommand() *cli.Command {
	var o connectionOptions
	return &cli.Command{
		Name:        "remove",
		Usage:       "delete a named connection",
		ArgsUsage:   "NAME",
		Description: "A running gateway keeps it until it is restarted.\n\nExample: sluice ai remove postgres-prod",
		Flags:       o.flags(),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 1, 1)
			if err != nil {
				return err
			}
			file, err := o.file()
			if err == nil {
				err = file.Remove(args[0])
			}
			if err == nil {
				_, err = fmt.Fprintf(c.App.Writer, "Removed %s from %s.\n", args[0], file.Path)
			}
			return err
		},
	}
}

// connectionType knows an added engine by its platform.
func (p *program) connectionType(name string) (*drivers.ConnectionType, error) {
	if drivers.FindConnectionType(name) == nil && !slices.ContainsFunc(p.engines, func(e drivers.Engine) bool { return strings.EqualFold(e.Platform, name) }) {
		return nil, misuse(drivers.UnknownType(name))
	}
	return drivers.TypeOrPlatform(name), nil
}
