package cmd

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/contracts"
)

type bundleOptions struct {
	contractOptions
	format, out string
	epoch       int
}

func bundleCommand() *cli.Command {
	var o bundleOptions
	return &cli.Command{
		Name:        "bundle",
		Usage:       "write a contract with its fragments and overlay as one document",
		ArgsUsage:   "[CONTRACT]",
		Description: "The default is ./contract.fluid.yaml. The contract is not validated.\n\nExample: sluice bundle orders.fluid.yaml --env prod -o orders.json",
		Flags: append(o.flags(),
			&cli.StringFlag{Name: "format", Aliases: []string{"f"}, Usage: "yaml, json or tgz (default: by --out, else yaml)", Destination: &o.format},
			&cli.StringFlag{Name: "out", Aliases: []string{"o"}, Usage: "the `FILE` to write (default: stdout; a tgz goes beside the contract)", Destination: &o.out},
			setting{"source-date-epoch", "SOURCE_DATE_EPOCH", "the time of a tgz's entries"}.number(&o.epoch, 0),
		),
		Action: func(c *cli.Context) error {
			args, err := positional(c, 0, 1)
			if err != nil {
				return err
			}
			path, err := absolute(cmp.Or(args[0], "contract.fluid.yaml"))
			if err != nil {
				return err
			}
			return o.bundle(c, path)
		},
	}
}

func (o *bundleOptions) bundle(c *cli.Context, path string) error {
	format := cmp.Or(o.format, formatOf(o.out))
	bundled, err := contracts.Bundle(path, contracts.BundleOptions{Options: o.reading(c), Format: format, SourceDateEpoch: int64(o.epoch)})
	if errors.Is(err, contracts.ErrNoContract) || errors.Is(err, contracts.ErrUnresolvedRef) {
		return misuse(err)
	} else if err != nil {
		return err
	}
	out := o.out
	if out == "" && format == "tgz" {
		out = filepath.Join(filepath.Dir(path), url.PathEscape(cmp.Or(bundled.ContractID, "contract"))+".fluid.bundle.tgz")
	}
	if out == "" || out == "-" {
		_, err = c.App.Writer.Write(bundled.Data)
		return err
	}
	if out, err = absolute(out); err != nil {
		return err
	} else if out == path {
		return misusef("--out is the contract itself, which would lose its comments and fragments: name another file")
	}
	if err := renameio.WriteFile(out, bundled.Data, 0o644); err != nil {
		return err
	}
	notice(c.App.ErrWriter, "%s", strings.TrimSpace("wrote "+out+" "+bundled.Digest))
	return nil
}

func formatOf(path string) string {
	switch name := strings.ToLower(path); {
	case strings.HasSuffix(name, ".json"):
		return "json"
	case strings.HasSuffix(name, ".tgz"), strings.HasSuffix(name, ".tar.gz"):
		return "tgz"
	default:
		return "yaml"
	}
}
