package servers

import (
	"fmt"
	"os"
)

// OpenFiles counts the process's descriptors. It needs Linux, and is 0 elsewhere.
func (p *Process) OpenFiles() int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID()))
	return len(entries)
}
