package socket

import (
	"net"
	"os/exec"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestABusyGoroutineIsInterruptedAfterARest(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// Another process sends, so that nothing here has a timer or makes a system call.
	for what, script := range map[string]string{
		"a long rest":  "sleep 0.2; printf x",
		"a short rest": "sleep 0.2; printf .; sleep 0.01; printf .; sleep 0.01; printf .; sleep 0.01; printf x",
	} {
		near, far := pair(t, func(c net.Conn) net.Conn { return c })
		file, err := far.(*net.TCPConn).File()
		if err != nil {
			t.Fatal(err)
		}
		sender := exec.Command("sh", "-c", script)
		sender.Stdout = file
		if err := sender.Start(); err != nil {
			t.Fatal(err)
		}
		file.Close()
		for c, got := Wrap(near), []byte{0}; got[0] != 'x'; {
			if _, err := c.Read(got); err != nil {
				t.Fatal(err)
			}
		}
		var ran atomic.Bool
		go ran.Store(true)
		for began := time.Now(); !ran.Load() && time.Since(began) < 5*time.Second; {
			continue
		}
		if !ran.Load() {
			t.Errorf("after %s, no other goroutine ran", what)
		}
		if err := sender.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}
