// Command kanctl is Kanister's command line, for the scripts that use it.
package main

import (
	"context"
	"os"

	"github.com/davit/davit/internal/cli/kanctl"
)

func main() {
	os.Exit(kanctl.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
