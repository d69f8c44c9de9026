package node

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
)

func Test(t *testing.T) { check.TestingT(t) }

type NodeSuite struct{}

var _ = check.Suite(&NodeSuite{})

func (*NodeSuite) TestLogFilesStayInsideTheirRoots(c *check.C) {
	base := c.MkDir()
	in := func(name string) string { return base + "/" + name }
	c.Assert(errors.Join(
		os.MkdirAll(in("log/sub"), 0o700), os.Mkdir(in("log-other"), 0o700),
		os.WriteFile(in("log/sub/app.log"), []byte("inside\n"), 0o600), os.WriteFile(in("log-other/x"), []byte("outside\n"), 0o600),
		os.Symlink(in("log/sub/app.log"), in("log/absolute")), os.Symlink("../log-other/x", in("log/out")), os.Symlink(in("log-other"), in("log/folder")),
	), check.IsNil)
	for name, want := range map[string]string{
		"log/sub/app.log": "inside\n", "log/absolute": "inside\n",
		"log/out": ".*symbolic link that leads out.*", "log/folder/x": ".*symbolic link that leads out.*",
		"log-other/x": ".*no file under the allowed roots.*", "log/../log-other/x": ".*no file under the allowed roots.*",
		"log/sub": ".*no regular file.*", "log/none": ".*no such file.*",
	} {
		var got strings.Builder
		if err := copyLog(&got, in(name), 1024, []string{in("log")}); err != nil {
			got.WriteString(err.Error())
		}
		c.Check(got.String(), check.Matches, want, check.Commentf(name))
	}
}

func (*NodeSuite) TestALongLogStartsAtAWholeLine(c *check.C) {
	file := filepath.Join(c.MkDir(), "app.log")
	c.Assert(os.WriteFile(file, []byte("password="+strings.Repeat("x", keyMargin+100)+"\nlast\n"), 0o600), check.IsNil)
	var got strings.Builder
	c.Check(copyLog(&got, file, 10, []string{filepath.Dir(file)}), check.IsNil)
	c.Check(got.String(), check.Equals, "last\n")
}

func (*NodeSuite) TestPathsDependOnTheSystem(c *check.C) {
	linux, _ := Linux.Paths()
	windows, _ := Windows.Paths()
	c.Check(linux.LogListKey+" "+windows.LogListKey, check.Equals, "DIAGNOSTIC_NODELOGS_LIST_LINUX DIAGNOSTIC_NODELOGS_LIST_WINDOWS")
	_, err := OS("darwin").Paths()
	c.Check(err, check.ErrorMatches, `nodes run linux or windows, not "darwin"`)
	c.Check(logKey("/var/log/cloud-init.log"), check.Equals, "var_log_cloud-init.log")
}

func (*NodeSuite) TestPodsTolerateEveryTaintAndHaveNoToken(c *check.C) {
	spec := Pods{}.pod("n1").Spec
	c.Check(spec.Tolerations, check.DeepEquals, []corev1.Toleration{{Operator: corev1.TolerationOpExists}})
	c.Check(*spec.AutomountServiceAccountToken, check.Equals, false)
}
