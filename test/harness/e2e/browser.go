package e2e

import (
	"os/exec"
	"path/filepath"

	"gopkg.in/check.v1"
)

// Browse returns a command that runs a Playwright script of the checkout. Its first argument is Chromium's path.
// It runs from Inside, so the browser can reach nothing else.
func (k *Cluster) Browse(c *check.C, script string, args ...string) *exec.Cmd {
	Tool(c, "apt", "chromium=chromium")
	chromium := must(exec.LookPath("chromium"))(c)
	driver := Tool(c, "npm", "playwright-core", "playwright-core@1.64.1")
	cmd := k.Inside(append([]string{"node", Path(script), chromium}, args...)...)
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+filepath.Join(driver, "../../lib/node_modules"))
	return cmd
}
