//go:build e2e && full

package blueprints_test

import (
	"os"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

// The server's image has no shell, like the vendor's. The images have the names that the Blueprints ask for.
func etcdDriver(c *check.C, s *Suite) driver {
	path := e2e.Tool(c, "conda", "etcd", "etcd=3.4")
	server, err := os.ReadFile(path)
	teststore.NoError(c, err)
	client, err := os.ReadFile(path + "ctl")
	teststore.NoError(c, err)
	files := map[string]string{"/usr/local/bin/etcdctl": string(client)}
	clientImage := s.op.Image(c, e2e.ImageSpec{Root: e2e.BusyboxRoot(c), Files: files})
	files["/usr/local/bin/etcd"] = string(server)
	s.op.Image(c, e2e.ImageSpec{Name: "busybox:1.37", Root: e2e.BusyboxRoot(c)})

	const ctl = `ctl() { etcdctl --user=root --password="$password" "$@"; }; `
	return driver{
		blueprint: "etcd", user: 1001, port: 2379, client: clientImage, shell: "sh",
		image: s.op.Image(c, e2e.ImageSpec{Name: "quay.io/coreos/etcd:v3.5.21", Files: files}),
		container: `
command: [etcd, --name=first, "--data-dir=/data/my db", --bcrypt-cost=4,
  --heartbeat-interval=20, --election-timeout=200,
  "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://localhost:2379"]
env: [{name: ETCD_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]`,
		ready: ctl + `ctl get ready`,
		fill: ctl + `ctl put 'app/a key' 'naïve value'; printf 'a\0b\n' | ctl put binary; ctl put gone 1; ctl del gone
			ctl put leased 1 --lease="$(ctl lease grant 86400 | cut -d ' ' -f 2)"
			ctl role add writer; ctl role grant-permission writer readwrite app/ --prefix
			ctl user add app --new-user-password="$appPassword"; ctl user grant-role app writer
			ctl user add root --new-user-password="$password"; ctl auth enable`,
		change: ctl + `ctl del 'app/a key'; ctl put later 1; ctl role delete writer`,
		describe: ctl + `ctl get '' --prefix --write-out=fields | sed '1,/"Key"/{/"Key"/!d;}'
			ctl get 'app/a key'; ctl lease list
			for user in $(ctl user list); do ctl user get $user; done
			for role in $(ctl role list); do ctl role get $role; done`,
		useAsApp: `app() { etcdctl --user=app --password="$appPassword" "$@"; }
			app put app/probe 1; app del app/probe`,
		sample: "naïve value",
	}
}

func (s *Suite) TestEtcd(c *check.C) { s.contract(c, etcdDriver(c, s)) }

func (s *Suite) TestEtcdBackupOfTheRelease(c *check.C) {
	d := etcdDriver(c, s)
	d.secret = "etcd"
	s.released(c, d)
}
