package e2e

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNetwork opens a socket in another network namespace, where it then stays.
func inNetwork[T any](path string, open func() (T, error)) (socket T, err error) {
	namespace, err := os.Open(path)
	if err != nil {
		return socket, fmt.Errorf("this test needs CLUSTER_DRIVER=local: %w", err)
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread is never unlocked, so it ends with the goroutine and runs nothing else.
		runtime.LockOSThread()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}
