package servers

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
)

// natsProgram is built from the version in go.mod, since distributions' are too old.
var natsProgram = sync.OnceValues(func() (string, error) {
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	return strings.TrimSpace(string(path)), err
})

// NATS is one JetStream server or a cluster, set to sync before it acknowledges.
type NATS struct {
	dir   string
	nodes []*NATSNode
}

// NATSNode is one server.
type NATSNode struct {
	Port    int
	name    string
	monitor int
	config  string
	*Process
}

// StartNATS starts so many servers, each with these further lines of configuration.
func StartNATS(nodes int, settings ...string) (_ *NATS, err error) {
	n := &NATS{}
	if n.dir, err = os.MkdirTemp("", "sluice-nats-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.Close())
		}
	}()
	ports, err := FreePorts(3 * nodes)
	if err != nil {
		return nil, err
	}
	var routes []string
	for i := range nodes {
		routes = append(routes, "nats://"+Address(ports[3*i+2]))
	}
	for i := range nodes {
		name := fmt.Sprint("node", i)
		node := &NATSNode{Port: ports[3*i], name: name, monitor: ports[3*i+1], config: filepath.Join(n.dir, name+".conf")}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: always, max_file_store: 1TB}\n%s\n",
			name, Address(node.Port), Address(node.monitor), filepath.Join(n.dir, name), strings.Join(settings, "\n"))
		if nodes > 1 {
			// Clients are not told of other servers, so a test's proxies are their only way in.
			config += fmt.Sprintf("cluster {name: test, listen: %q, no_advertise: true, routes: [%s]}\n", Address(ports[3*i+2]), strings.Join(routes, ", "))
		}
		if err := os.WriteFile(node.config, []byte(config), 0o600); err != nil {
			return nil, err
		}
		n.nodes = append(n.nodes, node)
		if err := node.Start(); err != nil {
			return nil, err
		}
	}
	for _, node := range n.nodes {
		if err := node.await(node.Healthy); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// URL lists every server.
func (n *NATS) URL() string {
	var urls []string
	for _, node := range n.nodes {
		urls = append(urls, "nats://"+Address(node.Port))
	}
	return strings.Join(urls, ",")
}

// Node returns a server, counted from 0.
func (n *NATS) Node(i int) *NATSNode { return n.nodes[i] }

// Leader returns the server that leads a stream, and how many copies the stream has.
func (n *NATS) Leader(stream string) (leader *NATSNode, copies int, err error) {
	for _, node := range n.nodes {
		var report struct {
			Accounts []struct {
				Streams []struct {
					Name    string `json:"name"`
					Cluster struct {
						Leader string `json:"leader"`
					} `json:"cluster"`
					Config struct {
						Copies int `json:"num_replicas"`
					} `json:"config"`
				} `json:"stream_detail"`
			} `json:"account_details"`
		}
		if node.get("/jsz?streams=true&config=true", &report) != nil {
			continue
		}
		for _, account := range report.Accounts {
			for _, s := range account.Streams {
				if s.Name == stream && s.Cluster.Leader == node.name {
					return node, s.Config.Copies, nil
				}
			}
		}
	}
	return nil, 0, fmt.Errorf("no server leads %s", stream)
}

// Close kills the servers and deletes their data.
func (n *NATS) Close() error {
	for _, node := range n.nodes {
		node.Stop()
	}
	return os.RemoveAll(n.dir)
}

// Start starts a stopped server again, on the same port and with the same data.
func (n *NATSNode) Start() error {
	path, err := natsProgram()
	if err != nil {
		return err
	}
	n.Process, err = Start(exec.Command(path, "--config", n.config), n.config+".log", Listening(n.Port))
	return err
}

// Stop kills the server, with no chance to tidy up.
func (n *NATSNode) Stop() {
	if n.Process != nil {
		n.Process.Stop(syscall.SIGKILL)
	}
}

// Healthy returns nil once the server has caught up with the cluster.
func (n *NATSNode) Healthy() error { return n.get("/healthz", &struct{}{}) }

func (n *NATSNode) get(path string, into any) error {
	response, err := http.Get("http://" + Address(n.monitor) + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s of %s: %s", path, n.name, response.Status)
	}
	return json.UnmarshalRead(response.Body, into)
}
