//go:build e2e && full

package blueprints_test

import (
	"gopkg.in/check.v1"
)

func volumeDriver(s *Suite) driver {
	const own = `cd /data; own() { find . -mindepth 1 -path ./lost+found -prune -o "$@"; }; `
	return driver{
		blueprint: "volume", secret: "restic", restic: true,
		image: s.tools, user: 1000, container: `command: [sleep, "86400"]`,
		// This is how mkfs and the kubelet's fsGroup leave a volume.
		format: `mkdir -m 700 lost+found; touch lost+found/1; chown 0:1000 .; chmod 2775 .`,
		ready:  `true`,
		fill: own + `mkdir -p 'a folder/deep' shut; head -c 300000 /dev/urandom >rows; chmod 640 rows
			ln rows 'a folder/same'; ln -s rows link; truncate -s 50M sparse; : >empty
			echo x >'a folder/naïve $name*'; echo y >$'new\nline'; echo z >shut/in; chmod 555 shut`,
		change: own + `mv rows renamed; rm -r 'a folder'; echo later >'a folder'; echo more >>sparse`,
		describe: own + `own -exec stat -c '%N %F %u:%g %a %h' {} + | sort
			own -type f -exec sha256sum {} + | sort; stat -c '%u %a' lost+found; stat -c %b sparse`,
		useAsApp: own + `cat rows >probe; rm probe`,
		sample:   "naïve $name*",
	}
}

func (s *Suite) TestVolume(c *check.C) {
	d := volumeDriver(s)
	// The password is the Profile's.
	d.secret = ""
	s.contract(c, d)
}

func (s *Suite) TestVolumeOfTheRelease(c *check.C) {
	d := volumeDriver(s)
	// The release's Blueprint cannot pass a folder of root's.
	d.format = "mkdir lost+found"
	s.released(c, d)
}
