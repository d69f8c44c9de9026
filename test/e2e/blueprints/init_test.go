//go:build e2e && full

package blueprints_test

import (
	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
)

func (s *Suite) TestTheStartThatInitWrites(c *check.C) {
	s.op.ApplyIn(c, s.op.Namespace, s.op.Davit(c, 0, "blueprints", "init", "own", "-f", "-"))
	image := s.op.Image(c, e2e.ImageSpec{Name: "busybox:1.37", Root: e2e.BusyboxRoot(c)})
	claim := map[string]string{"claim": "${CLAIM}"}
	s.contract(c, driver{
		blueprint: "own", image: image, user: 1234, container: `command: [sleep, "86400"]`,
		options: claim, restoreOptions: claim,
		shell: "sh", ready: "true",
		fill: `cd /data; mkdir 'a folder'; head -c 200000 /dev/urandom >rows; echo 1 >'a folder/naïve $name'
			: >.empty; ln -s rows link; chmod 640 rows`,
		change: `cd /data; rm -r 'a folder'; echo 2 >>rows; echo 3 >later`,
		describe: `cd /data; find . -mindepth 1 -exec stat -c '%N %F %u:%g %a' {} + | sort
			find . -type f -exec sha256sum {} + | sort`,
		useAsApp: `cd /data; cat rows >copy; rm copy`,
		sample:   "$name",
	})
}
