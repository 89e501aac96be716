package duckdb

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// memoryInUse is the peak so far, which is all that macOS tells without cgo.
func memoryInUse() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return usage.Maxrss
}

// confineMemory has nothing to add: macOS applies no limit to mapped memory.
func confineMemory(int64) error { return nil }
