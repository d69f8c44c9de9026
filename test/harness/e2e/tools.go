package e2e

import (
	"path/filepath"
	"runtime"

	"gopkg.in/check.v1"

	"github.com/davit/davit/hack/image"
)

// ToolsImage builds the tools image from the checkout, puts it on every node, and
// returns its name, for the setting toolsImage.
func (k *Cluster) ToolsImage(c *check.C) string {
	programs := filepath.Dir(Build(c, "./cmd/kando"))
	return k.LoadByContent(c, "davit-tools", must(image.Tools(runtime.GOARCH, programs, Tool(c, "static", runtime.GOARCH)))(c))
}
