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

// Private is the part of Resident that is not mapped from a file, as the program itself is.
func (p *Process) Private() int {
	process, _ := procfs.NewProc(p.PID())
	status, _ := process.NewStatus()
	return int(status.RssAnon)
}

func (p *Process) stat() procfs.ProcStat {
	process, _ := procfs.NewProc(p.PID())
	stat, _ := process.Stat()
	return stat
}

// PID is that of the server's first process.
func (p *Postgres) PID() int { return p.process.PID() }

// Spent is time on processors: in a program's own code, and in the kernel on its behalf.
type Spent struct{ User, Kernel time.Duration }

// SpentBy counts a process and, if asked, its living children.
func SpentBy(pid int, children bool) (spent Spent) {
	const tick = 10 * time.Millisecond
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && (stat.PID == pid || children && stat.PPID == pid) {
			spent.User += time.Duration(stat.UTime) * tick
			spent.Kernel += time.Duration(stat.STime) * tick
		}
	}
	return spent
}

// Stolen is how long a virtual machine's processors have waited for its host, all together.
func Stolen() time.Duration {
	system, _ := procfs.NewDefaultFS()
	stat, _ := system.Stat()
	return time.Duration(stat.CPUTotal.Steal * float64(time.Second))
}
