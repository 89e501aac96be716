package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/cmd/embedded"
	"github.com/sluice/sluice/ledger/control"
)

// controlOptions lead to the control stream: a fleet's, or else the state directory's.
type controlOptions struct {
	stateOptions
	nats natsOptions
	// rotating is set by the one command whose secret is meant to be new.
	rotating bool
}

func (o *controlOptions) flags() []cli.Flag { return append(o.stateOptions.flags(), o.nats.flags()...) }

// read returns the decisions in force. It needs no secret, and makes no state directory.
func (o *controlOptions) read(ctx context.Context, c *cli.Context, prepare func(*control.Reader)) (_ *control.State, err error) {
	config, err := o.config(o.logger(c))
	if err != nil {
		return nil, err
	}
	reader := &control.Reader{}
	if config.Secret != nil {
		if reader.Key, err = control.KeyOf(config.Secret); err != nil {
			return nil, err
		}
	}
	switch {
	case o.nats.remote.URL != "":
		if reader.Bus, err = o.nats.connect(ctx, config.Logger); err != nil {
			return nil, err
		}
		defer reader.Bus.Close()
	case embedded.HoldsControl(config.StateDir):
		store, attachErr := embedded.Attach(ctx, config)
		if attachErr != nil {
			return nil, attachErr
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		reader.Bus = store.Bus()
	default:
		return &control.State{}, nil
	}
	if prepare != nil {
		prepare(reader)
	}
	state, err := reader.Read(ctx)
	return state, untrustedIsMisuse(err)
}

// session runs a command that writes to the control stream.
func (o *controlOptions) session(c *cli.Context, run func(*control.Reader) error) (err error) {
	config, err := o.config(o.logger(c))
	if err != nil {
		return err
	}
	reader := &control.Reader{}
	if o.nats.remote.URL != "" {
		if config.Secret == nil {
			return misusef("control events are signed, so set the fleet's SLUICE_SECRET")
		}
		if reader.Bus, err = o.nats.connect(c.Context, config.Logger); err != nil {
			return err
		}
		defer reader.Bus.Close()
	} else {
		if err := o.checkPlace(c, config); err != nil {
			return err
		}
		node, openErr := embedded.Open(c.Context, config)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, node.Close()) }()
		reader.Bus, config.Secret = node.Bus(), node.Secret()
	}
	if reader.Key, err = control.KeyOf(config.Secret); err != nil {
		return err
	}
	return untrustedIsMisuse(run(reader))
}

// checkPlace looks for signs that a state directory is not the one meant. A decision
// that went to the wrong place would look made, and stop nobody.
func (o *controlOptions) checkPlace(c *cli.Context, config embedded.Config) error {
	if _, err := os.Stat(config.StateDir); err != nil {
		notice(c.App.ErrWriter, "no gateway has used %s yet: for a fleet pass --nats, and otherwise the gateway's --state-dir", config.StateDir)
	}
	if o.rotating || embedded.HoldsControl(config.StateDir) {
		return nil
	}
	// The first event settles whose secret the stream takes, and would lock out a gateway with another.
	other, err := embedded.HasAnotherSecret(config)
	if other {
		return misusef("%s is used with another secret: for a fleet pass --nats, and otherwise set SLUICE_SECRET as the gateway has it, or unset it if the gateway has none", config.StateDir)
	}
	return err
}

// decisionOptions are those of a command that makes one decision.
type decisionOptions struct {
	controlOptions
	reason string
}

func (o *decisionOptions) flags() []cli.Flag {
	return append(o.controlOptions.flags(), &cli.StringFlag{Name: "reason", Usage: "a `TEXT` that is kept with the event", Destination: &o.reason})
}

// decider makes the event that a state calls for, or refuses.
type decider func(*control.Reader, *control.State) (control.Event, error)

// decide writes an event, and says so once every gateway obeys it.
func (o *decisionOptions) decide(c *cli.Context, decision decider) error {
	return o.session(c, func(r *control.Reader) error {
		event, err := o.write(c, r, decision)
		if err != nil {
			return err
		}
		w := c.App.Writer
		if c.Bool("json") {
			w = c.App.ErrWriter
		}
		_, err = fmt.Fprintf(w, "in force at %s: %s %s (event %d)\n", o.place(), event.Action, printable(event.Subject()), event.N)
		return err
	})
}

// write returns once every gateway obeys the event.
func (o *decisionOptions) write(c *cli.Context, r *control.Reader, decision decider) (*control.Event, error) {
	const longestText = 4096
	if len(o.reason) > longestText {
		return nil, misusef("--reason must have at most %d bytes", longestText)
	}
	return r.Write(c.Context, func(state *control.State) (control.Event, error) {
		event, err := decision(r, state)
		if err == nil && len(event.Subject()) > longestText {
			err = misusef("a name must have at most %d bytes", longestText)
		}
		event.By, event.Reason = operator(), o.reason
		return event, err
	})
}

func (o *controlOptions) place() string {
	dir, _ := o.dir() // it has been used
	return cmp.Or(o.nats.remote.URL, dir)
}

// operator is the machine's word for who runs the command. The signature proves only that they hold the secret.
func operator() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // the name alone is still worth having
	return strings.ToValidUTF8(name+"@"+host, "?")
}

func rotateCommand() *cli.Command {
	o := controlOptions{rotating: true}
	return &cli.Command{
		Name:  "rotate-secret",
		Usage: "hand the control stream from SLUICE_OLD_SECRET to SLUICE_SECRET",
		Description: "Run it once, before any gateway gets the new secret. Those that have the old one go on following the stream.\n\n" +
			"Example: SLUICE_OLD_SECRET_FILE=old SLUICE_SECRET_FILE=new sluice rotate-secret --nats nats://nats:4222",
		Flags: o.flags(),
		Action: func(c *cli.Context) error {
			if _, err := positional(c, 0, 0); err != nil {
				return err
			}
			old, err := key("SLUICE_OLD_SECRET")
			if err != nil || old == nil {
				return cmp.Or(err, misusef("set SLUICE_OLD_SECRET to the secret that is being replaced, and SLUICE_SECRET to the new one"))
			}
			oldKey, err := control.KeyOf(old)
			if err != nil {
				return err
			}
			return o.session(c, func(r *control.Reader) error {
				if err := r.Rotate(c.Context, oldKey, operator()); err != nil {
					return err
				}
				_, err := fmt.Fprintf(c.App.Writer, "the control stream at %s takes the new secret: restart each gateway with it\n", o.place())
				return err
			})
		},
	}
}
