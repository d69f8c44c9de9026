// Package node collects from the nodes themselves.
//
// All reading is done by `davit agent read`, which runs in a privileged pod that
// shares the node's processes, and prints one item. The agent starts it as a child,
// and everyone else by exec in a short-lived pod. So nothing raw reaches a pod's log.
package node

import (
	"fmt"
	"strings"
)

// OS identifies a node's operating system, as runtime.GOOS and the label kubernetes.io/os do.
type OS string

// The operating systems of nodes. Only Linux has collectors.
const (
	Linux   OS = "linux"
	Windows OS = "windows"
)

// Paths are the places and names that differ between operating systems.
type Paths struct {
	// Config and Secret are where the agent's ConfigMap and Secret are mounted.
	Config, Secret string
	// State is where the agent keeps its queue.
	State string
	// LogListKey is the setting that lists the node's log files.
	LogListKey string
	// LogRoots are the folders that log files must lie in, unless the installation names others.
	LogRoots []string
}

// Paths returns the paths of an operating system.
func (os OS) Paths() (Paths, error) {
	switch os {
	case Linux:
		return Paths{
			Config: "/config", Secret: "/secret", State: "/state", LogListKey: "DIAGNOSTIC_NODELOGS_LIST_LINUX", LogRoots: []string{"/var/log"},
		}, nil
	case Windows:
		return Paths{
			Config: `C:\config`, Secret: `C:\secret`, State: `C:\state`, LogListKey: "DIAGNOSTIC_NODELOGS_LIST_WINDOWS", LogRoots: []string{`C:\AzureData`, `C:\k`},
		}, nil
	}
	return Paths{}, fmt.Errorf("nodes run linux or windows, not %q", string(os))
}

// logKey is the name of a log file in a bundle: var_log_syslog for /var/log/syslog.
func logKey(path string) string {
	return strings.TrimLeft(strings.NewReplacer("/", "_", `\`, "_", ":", "").Replace(path), "_")
}
