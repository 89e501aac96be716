//go:build !linux

package socket

import "net"

// Wrap changes nothing, since only Linux lets a program make system calls by number.
func Wrap(c net.Conn) net.Conn { return c }
