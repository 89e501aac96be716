package cmd

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/gateway/identity"
)

func (p *program) callCommand() *cli.Command {
	var o gatewayOptions
	return &cli.Command{
		Name:      "call",
		Usage:     "make one governed, recorded call and print its JSON",
		ArgsUsage: "PATH TOOL [JSON]",
		Description: "It exits 1 on a refusal, which it prints too.\n\n" +
			`Example: sluice call orders.fluid.yaml query '{"metric":"revenue"}' --as tenant_id=north`,
		Flags: o.flags(),
		Action: func(c *cli.Context) (err error) {
			args, err := positional(c, 2, 3)
			if err != nil {
				return err
			}
			caller, err := o.caller()
			if err != nil {
				return err
			}
			if caller == nil {
				caller = identity.Declaration{}.Caller()
			}
			s, err := p.open(c, &o, args[0], nil)
			if err != nil {
				return err
			}
			result := s.gateway.Service().CallTool(c.Context, gateway.Request{
				Caller: caller, Origin: gateway.Origin{Client: "sluice call"}, Name: args[1], Arguments: []byte(args[2]),
			})
			_, err = fmt.Fprintf(c.App.Writer, "%s\n", result.Text)
			if err = errors.Join(err, s.close()); err == nil && result.IsError {
				return errReported
			}
			return err
		},
	}
}
