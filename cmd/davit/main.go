// Command davit is the operator and its command line.
package main

import (
	"context"
	"os"

	"github.com/davit/davit/internal/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}
