package embedded

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"
)

// A connection to the holder begins with one of these bytes, which the holder echoes.
const (
	// serviceWatch carries nothing, and ends when the holder does.
	serviceWatch   = 'w'
	serviceBus     = 'b'
	serviceLimiter = 'l'
)

// maxSocketPath is under the limit of both Linux (108 bytes) and macOS (104).
const maxSocketPath = 100

const handshakeTimeout = 5 * time.Second

// withSocketPath calls use with a path to the socket that is short enough. For
// a deep state directory it leads through a link that exists only meanwhile.
func withSocketPath[T any](d stateDir, use func(path string) (T, error)) (T, error) {
	if path := d.path(runDir, socketFile); len(path) <= maxSocketPath {
		return use(path)
	}
	var none T
	parent := os.TempDir()
	if len(parent) > maxSocketPath/2 {
		parent = "/tmp"
	}
	short, err := os.MkdirTemp(parent, "sluice")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(short)
	if err := os.Symlink(d.path(runDir), filepath.Join(short, runDir)); err != nil {
		return none, err
	}
	return use(filepath.Join(short, runDir, socketFile))
}

// listen is for the holder of the lock, so a socket that is there is a dead holder's.
func listen(d stateDir) (net.Listener, error) {
	if err := os.RemoveAll(d.path(runDir, socketFile)); err != nil {
		return nil, err
	}
	return withSocketPath(d, func(path string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // path may be gone by then
		if err := os.Chmod(path, 0o600); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		return listener, nil
	})
}

func dial(d stateDir, service byte) (net.Conn, error) {
	conn, err := withSocketPath(d, func(path string) (net.Conn, error) {
		return net.DialTimeout("unix", path, handshakeTimeout)
	})
	if err != nil {
		return nil, err
	}
	hello := []byte{service}
	err = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err == nil {
		_, err = conn.Write(hello)
	}
	if err == nil {
		_, err = io.ReadFull(conn, hello)
	}
	if err = errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
