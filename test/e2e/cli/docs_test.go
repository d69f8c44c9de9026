//go:build e2e

package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/testpg"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

func commandsOf(c *check.C, markdown string) (script string) {
	for _, block := range shellBlock.FindAllStringSubmatch(markdown, -1) {
		script += block[1]
	}
	c.Assert(script, check.Not(check.Equals), "")
	return script
}

// The commands run as written, in a copy of the checkout's files, but for the names
// of the two namespaces and of PostgreSQL's image.
func (s *Suite) TestTutorial(c *check.C) {
	home, target := s.op.NewNamespace(c), s.op.NewNamespace(c)
	defer func() { _, _ = s.op.Helm("", "uninstall", "davit", "-n", home, "--ignore-not-found") }()
	script := commandsOf(c, e2e.Read(c, "docs/start/tutorial.md"))
	script = strings.NewReplacer("-n kanister", "-n "+home, "-n default", "-n "+target, "{default}", "{"+target+"}", "default/", target+"/").Replace(script)

	root := c.MkDir()
	for _, folder := range []string{"helm", "blueprints", "examples"} {
		c.Assert(os.CopyFS(filepath.Join(root, folder), os.DirFS(e2e.Path(folder))), check.IsNil)
	}
	c.Assert(os.WriteFile(filepath.Join(root, "examples/postgres/database.yaml"), []byte(testpg.Manifest(c, s.op.Cluster, target)), 0o600), check.IsNil)
	c.Assert(os.Symlink(s.davit, filepath.Join(root, "davit")), check.IsNil)

	profile := s.store.Profile()
	image, tag, _ := strings.Cut(s.op.DavitImage(c), ":")
	cmd := s.op.Inside("env", "IMAGE="+image, "TAG="+tag, "BUCKET="+profile.Location.Bucket, "ENDPOINT="+profile.Location.Endpoint,
		"ID="+profile.Credential.KeyPair.ID, "KEY="+profile.Credential.KeyPair.Secret,
		"bash", "-euc", `cd "$0"; PATH=$0:$PATH; set -x`+"\n"+script, root)
	start(c, cmd).exits(c, 0).prints(c, `store can write, read and delete`, `actionset/monday complete`, `dump.sha256`, `DROP TABLE`, `restored \n-+\n +100000$`,
		`schedule/nightly created`, `^nightly-\S+ .* yes +restored in`)
	c.Check(readFile(c, filepath.Join(root, "monday.yaml")), check.Matches, `(?s).*state: complete.*`)
}
