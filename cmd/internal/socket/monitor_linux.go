package socket

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Go's monitor thread also interrupts a goroutine that runs for long. When the process falls
// idle it sleeps until an ordinary system call or the next timer, and a raw call is neither.
// So the first raw call after a rest makes an ordinary one, and a timer runs for as long as they go on.

const monitorEvery = 20 * time.Millisecond

// recent is 2 after any raw call, and falls by one each time that the timer fires.
var recent atomic.Int32

func keepMonitorAwake() {
	if recent.Load() != 2 && recent.Swap(2) == 0 {
		time.AfterFunc(monitorEvery, tick)
		_, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) // it never fails
	}
}

func tick() {
	if recent.Add(-1) > 0 {
		time.AfterFunc(monitorEvery, tick)
	}
}
