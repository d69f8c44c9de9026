package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// enterNode gives the process the files, and this goroutine the network, of the node's first process.
func enterNode() error {
	runtime.LockOSThread()
	network, err := os.Open("/proc/1/ns/net")
	if err != nil {
		return err
	}
	defer network.Close()
	return errors.Join(unix.Setns(int(network.Fd()), unix.CLONE_NEWNET), unix.Chroot("/proc/1/root"), os.Chdir("/"))
}

// become replaces the process with one of the node's own programs.
func become(command ...string) error {
	const path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	if err := os.Setenv("PATH", path); err != nil {
		return err
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("the node has no %s: %w", command[0], fs.ErrNotExist)
	}
	return unix.Exec(program, command, []string{"PATH=" + path, "LC_ALL=C"})
}
