//go:build !linux

package agent

import "runtime/debug"

// Shrink gives back the memory that an idle agent does not need.
func Shrink() { debug.FreeOSMemory() }
