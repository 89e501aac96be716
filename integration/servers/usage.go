package servers

import (
	"time"

	"github.com/prometheus/procfs"
)

// These read /proc, so they are zero on other systems than Linux.

// OpenFiles counts the process's descriptors.
func (p *Process) OpenFiles() int {
	process, _ := procfs.NewProc(p.PID())
	count, _ := process.FileDescriptorsLen()
	return count
}

// CPU is the time that the process has spent on processors.
func (p *Process) CPU() time.Duration {
	return time.Duration(p.stat().CPUTime() * float64(time.Second))
}

// Resident is the process's memory in bytes.
func (p *Process) Resident() int { return p.stat().ResidentMemory() }

func (p *Process) stat() procfs.ProcStat {
	process, _ := procfs.NewProc(p.PID())
	stat, _ := process.Stat()
	return stat
}
