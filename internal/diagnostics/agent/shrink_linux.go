package agent

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// Shrink gives back the memory that an idle agent does not need. Most of that is the
// program's own file: starting up touches pages of every library, and the kernel maps
// them again if they are needed.
func Shrink() {
	debug.FreeOSMemory()
	self, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without them the agent only stays larger.
	var start, end uintptr
	var readOnly bool
	for line := range strings.Lines(string(mappings)) {
		switch words := strings.Fields(line); {
		case !strings.HasSuffix(words[0], ":"):
			_, err := fmt.Sscanf(words[0], "%x-%x", &start, &end)
			readOnly = err == nil && words[1][1] != 'w' && words[len(words)-1] == self
		// A mapping with anonymous pages was written to, and is no longer as in the file.
		case readOnly && words[0] == "Anonymous:" && words[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
