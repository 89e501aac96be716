package duckdb

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// executable is this very program, even once an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// usage is the process's private memory in bytes: in use, and mapped.
func usage() (used, mapped int64, err error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, 0, err
	}
	var resident, shared, data, other int64
	_, err = fmt.Sscan(string(text), &other, &resident, &shared, &other, &other, &data)
	page := int64(os.Getpagesize())
	return (resident - shared) * page, data * page, err
}

func memoryInUse() int64 {
	used, _, _ := usage() // confineMemory has shown that it can be read
	return used
}

// confineMemory has the kernel back up the child's own checks. Its limit counts
// what is mapped and never touched, so at the cap itself it would fail ordinary work.
func confineMemory(limit int64) error {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // where allowed, a full machine loses a child and not the gateway
	_, mapped, err := usage()
	var data syscall.Rlimit
	if err := errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_DATA, &data)); err != nil {
		return err
	}
	data.Cur = min(data.Cur, uint64(mapped+3*limit))
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &data)
}
