package servers

import (
	"context"
	"strings"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Link is a way to a server that can be cut or delayed.
type Link struct {
	Port  int
	proxy *toxiproxy.Proxy
}

// StartLink leads to a loopback port.
func StartLink(to int) (*Link, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	owner := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l := &Link{Port: port, proxy: toxiproxy.NewProxy(owner, Address(to), Address(port), Address(to))}
	return l, l.proxy.Start()
}

// Cut closes the link's connections, and refuses new ones.
func (l *Link) Cut() { l.proxy.Stop() }

// Delay holds each reply for 150 to 450 ms.
func (l *Link) Delay() error {
	return l.add(`{"type":"latency","stream":"downstream","attributes":{"latency":300,"jitter":150}}`)
}

// Mute lets requests through and drops their replies, with no sign to either end.
func (l *Link) Mute() error {
	return l.add(`{"type":"timeout","stream":"downstream","attributes":{"timeout":0}}`)
}

func (l *Link) add(toxic string) error {
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	return err
}

// Heal undoes all of those.
func (l *Link) Heal() error {
	l.proxy.Toxics.ResetToxics(context.Background())
	if l.proxy.Enabled {
		return nil
	}
	return l.proxy.Start()
}
