// Command davit is the operator and its command line.
package main

import (
	"os"

	"github.com/davit/davit/internal/cli"
)

func main() {
	if err := cli.New().Execute(); err != nil {
		os.Exit(1)
	}
}
