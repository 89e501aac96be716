package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// RedisPassword is what every Redis and sentinel here asks for.
const RedisPassword = "sluice-test-redis-password"

// Redis is a throwaway Redis server or sentinel. A server keeps across a restart
// only what SAVE has written.
type Redis struct {
	Port     int
	dir      string
	sentinel bool
	process  *Process
}

// StartRedis starts a server. Each setting is a line of redis.conf.
func StartRedis(settings ...string) (*Redis, error) {
	return startRedis(false, append([]string{`save ""`, "masterauth " + RedisPassword, "repl-diskless-sync-delay 0"}, settings...))
}

func startRedis(sentinel bool, settings []string) (*Redis, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sluice-redis-")
	if err != nil {
		return nil, err
	}
	r := &Redis{Port: port, dir: dir, sentinel: sentinel}
	config := fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nrequirepass %s\n%s\n", port, dir, RedisPassword, strings.Join(settings, "\n"))
	if err = os.WriteFile(filepath.Join(dir, "redis.conf"), []byte(config), 0o600); err == nil {
		err = r.Start()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Start starts a stopped server again, on the same port.
func (r *Redis) Start() (err error) {
	cmd := exec.Command("redis-server", filepath.Join(r.dir, "redis.conf"))
	if r.sentinel {
		cmd.Args = append(cmd.Args, "--sentinel")
	}
	r.process, err = Start(cmd, filepath.Join(r.dir, "log"), func() error {
		if err := Listening(r.Port)(); err != nil {
			return err
		}
		_, err := r.Do("PING")
		return err
	})
	return err
}

// Stop kills the server, as a crash would.
func (r *Redis) Stop() {
	if r.process != nil {
		r.process.Stop(syscall.SIGKILL)
	}
}

// Close stops the server and deletes its data.
func (r *Redis) Close() error {
	r.Stop()
	return os.RemoveAll(r.dir)
}

// Process is the running server.
func (r *Redis) Process() *Process { return r.process }

// URL is the server's address as Sluice takes it.
func (r *Redis) URL() string { return "redis://" + Address(r.Port) }

// Do runs one command on a connection of its own, and returns the reply as text.
func (r *Redis) Do(command ...any) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: Address(r.Port), Password: RedisPassword, Protocol: 2, ReadTimeout: patience})
	defer client.Close()
	reply, err := client.Do(context.Background(), command...).Result()
	return fmt.Sprint(reply), err
}

// RedisSentinel is a primary, its replica, and one sentinel that promotes the
// replica about a second after the primary has stopped.
type RedisSentinel struct {
	Primary, Replica, Sentinel *Redis
}

// StartRedisSentinel returns once a failover is possible.
func StartRedisSentinel() (*RedisSentinel, error) {
	s := &RedisSentinel{}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *RedisSentinel) start() (err error) {
	if s.Primary, err = StartRedis(); err != nil {
		return err
	}
	if s.Replica, err = StartRedis(fmt.Sprint("replicaof 127.0.0.1 ", s.Primary.Port)); err != nil {
		return err
	}
	// A sentinel looks for replicas when it starts, and then only every ten seconds.
	if err := s.Replica.awaitReply("master_link_status:up", "INFO", "replication"); err != nil {
		return err
	}
	s.Sentinel, err = startRedis(true, []string{
		fmt.Sprintf("sentinel monitor sluice 127.0.0.1 %d 1", s.Primary.Port),
		"sentinel auth-pass sluice " + RedisPassword,
		"sentinel down-after-milliseconds sluice 1000",
		"sentinel failover-timeout sluice 5000",
	})
	if err != nil {
		return err
	}
	return s.Sentinel.awaitReply("master-link-status ok", "SENTINEL", "REPLICAS", "sluice")
}

func (r *Redis) awaitReply(want string, command ...any) error {
	return r.process.await(func() error {
		reply, err := r.Do(command...)
		if err == nil && !strings.Contains(reply, want) {
			return fmt.Errorf("%v does not show %q: %s", command, want, reply)
		}
		return err
	})
}

// URL is the sentinel's address and the primary's name as Sluice takes them.
func (s *RedisSentinel) URL() string {
	return "redis+sentinel://" + Address(s.Sentinel.Port) + "/sluice"
}

// Close stops all three.
func (s *RedisSentinel) Close() (err error) {
	for _, r := range []*Redis{s.Sentinel, s.Replica, s.Primary} {
		if r != nil {
			err = errors.Join(err, r.Close())
		}
	}
	return err
}
