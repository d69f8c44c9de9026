//go:build !linux

package node

import "errors"

var errNotLinux = errors.New("only Linux nodes have collectors")

func enterNode() error       { return errNotLinux }
func become(...string) error { return errNotLinux }
