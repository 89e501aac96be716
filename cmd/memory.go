package cmd

import (
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

const ballastBytes = 32 << 20

// ballast is never written to, so it takes no memory. It only counts as live.
var ballast []byte

// paceCollector lets the heap grow between collections by 16 MB plus half of
// what is live. Go's own pace doubles it: a small catalog under load would be
// collected a hundred times a second, and a large one would take twice its size.
func paceCollector() {
	runtime.MemProfileRate = 0 // nothing here reads the profile
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, ballastBytes)
		// Go clears all of it if any part of the heap there was used before. A failure only costs that memory.
		_ = unix.Madvise(ballast, unix.MADV_DONTNEED)
		debug.SetGCPercent(50)
	}
}
