package cmd

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballast is never written to, so it takes no memory. It only counts as live.
var ballast []byte //nolint:unused // being there is its use

// paceCollector lets the heap grow between collections by 16 MB plus half of
// what is live. Go's own pace doubles it: a small catalog under load would be
// collected a hundred times a second, and a large one would take twice its size.
func paceCollector() {
	runtime.MemProfileRate = 0 // nothing here reads the profile
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 32<<20)
		debug.SetGCPercent(50)
	}
}
