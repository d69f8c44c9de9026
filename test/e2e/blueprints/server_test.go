//go:build e2e

package blueprints_test

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"gopkg.in/check.v1"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

// driver is what the contract needs to know of one kind of server.
type driver struct {
	// blueprint is a folder of blueprints/, or else a Blueprint in the operator's namespace.
	blueprint string
	image     string
	// user is the server's UID, and its group.
	user int
	port int
	// container holds more fields of the container "server", as YAML. The claim is at /data,
	// and an emptyDir at /tmp. The Secret "login" has the keys password and appPassword.
	container string
	// options are for the backup, and restoreOptions for the restore. In each, ${CLAIM} is the server's claim.
	options, restoreOptions map[string]string
	// secret is a key under which each action but the drill gets the Secret "login". Most Blueprints need none.
	secret string

	// restic says that the backup is in a repository, whose password the drill needs too.
	restic bool
	// format is a script that root runs in each new volume.
	format string

	// shell runs the scripts below. Unset, it is bash.
	shell string
	// client is an image for a second container, which runs the scripts where the server's image has no shell.
	// Its variables are the keys of the Secret "login".
	client string

	// ready exits 0 once the server answers.
	ready string
	// fill writes awkward data, and makes the application's account.
	fill string
	// change changes, adds and drops things.
	change string
	// describe prints the server's complete description of itself.
	describe string
	// useAsApp logs in as the application, reads and writes. It leaves no change that describe shows.
	useAsApp string
	// sample is a part of what describe prints after fill.
	sample string
}

// server is a driver's StatefulSet, with a Profile and a prefix in the store to itself.
type server struct {
	driver
	suite   *Suite
	name    string
	profile location.Profile
	// folder is where the first node has the claim's files.
	folder string
}

// start returns a new, empty server that answers.
func (s *Suite) start(c *check.C, d driver) *server {
	s.started++
	db := &server{
		driver: d, suite: s, name: fmt.Sprintf("%s-%d", path.Base(d.blueprint), s.started), profile: s.store.Profile(),
	}
	s.servers = append(s.servers, db)
	s.op.ApplyIn(c, s.op.Namespace, teststore.Manifest(s.op.Namespace, db.name, db.profile))
	db.create(c)
	return db
}

// encrypt gives the server's Profile a key.
func (db *server) encrypt(c *check.C) {
	op := db.suite.op
	op.ApplyIn(c, op.Namespace, teststore.KeyedManifest(op.Namespace, db.name, db.profile, teststore.NewKeys(c)))
}

func (db *server) pod() string   { return db.name + "-0" }
func (db *server) claim() string { return "data-" + db.pod() }

// containerOf returns, as JSON, a container that passes the namespace's rules.
func containerOf(c *check.C, name, image, more string) string {
	var container map[string]any
	teststore.NoError(c, yaml.Unmarshal([]byte(more), &container))
	own := fmt.Sprintf(`
name: %s
image: %q
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: "2", memory: 2Gi}}
volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
`, name, image)
	var fields map[string]any
	teststore.NoError(c, yaml.Unmarshal([]byte(own), &fields))
	maps.Copy(fields, container)
	text, err := yaml.YAMLToJSON([]byte(e2e.YAML(fields)))
	teststore.NoError(c, err)
	return string(text)
}

func (db *server) create(c *check.C) {
	op := db.suite.op
	db.folder = db.suite.claim(c, db.claim(), db.user)
	if db.format != "" {
		op.On(c, op.Nodes(c)[0], "sh", "-ec", "cd "+db.folder+"; "+db.format)
	}
	containers := containerOf(c, "server", db.image, db.container)
	if db.client != "" {
		containers += ", " + containerOf(c, "client", db.client, `
command: [sleep, "86400"]
envFrom: [{secretRef: {name: login}}]`)
	}
	op.ApplyIn(c, op.Target, fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: %[1]s}, ports: [{port: %[2]d}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  serviceName: %[1]s
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: %[3]d
        runAsGroup: %[3]d
        fsGroup: %[3]d
        seccompProfile: {type: RuntimeDefault}
      tolerations: [{key: dedicated, value: databases}]
      containers: [%[4]s]
      volumes: [{name: tmp, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}
`, db.name, cmp.Or(db.port, 1), db.user, containers))
	db.awaitReady(c)
}

// replace destroys the server and its volume, and starts an empty one under the same name.
func (db *server) replace(c *check.C) {
	op := db.suite.op
	op.Kubectl(c, "delete", "-n", op.Target, "statefulset/"+db.name)
	op.Kubectl(c, "delete", "-n", op.Target, "--ignore-not-found", "pod/"+db.pod(), "persistentvolumeclaim/"+db.claim())
	op.On(c, op.Nodes(c)[0], "rm", "-rf", db.folder)
	db.create(c)
}

func (db *server) awaitReady(c *check.C) {
	op := db.suite.op
	e2e.Eventually(c, db.name+" to answer", func() error {
		if _, err := db.try(db.ready); err != nil {
			log, _ := op.TryKubectl("logs", "-n", op.Target, db.pod(), "-c", "server", "--tail=20")
			return fmt.Errorf("%w\n%s", err, log)
		}
		return nil
	})
}

// try runs a script beside the server, and returns what it prints.
func (db *server) try(script string) (string, error) {
	op, container := db.suite.op, "server"
	if db.client != "" {
		container = "client"
	}
	return op.TryKubectl("exec", "-n", op.Target, db.pod(), "-c", container, "--",
		cmp.Or(db.shell, "bash"), "-euo", "pipefail", "-c", script)
}

// run is try for a script that must succeed. It first waits for a server that a Blueprint has restarted.
func (db *server) run(c *check.C, script string) string {
	db.awaitReady(c)
	printed, err := db.try(script)
	teststore.NoError(c, err)
	return printed
}

// act starts an action, with the artifacts of an earlier set if one is given. A drill gets no target.
func (db *server) act(c *check.C, action string, from *e2e.Set, edits ...e2e.Edit) *e2e.Set {
	op := db.suite.op
	own := func(set *v1alpha1.ActionSet) {
		spec := &set.Spec.Actions[0]
		spec.Name, spec.Profile = action, &v1alpha1.ObjectReference{Name: db.name, Namespace: op.Namespace}
		if from != nil {
			spec.Artifacts = from.Status.DeepCopy().Actions[0].Artifacts
		}
		if action != "drill" {
			spec.Object = v1alpha1.ObjectReference{Kind: "StatefulSet", Name: db.name, Namespace: op.Target}
		}
	}
	all := []e2e.Edit{own}
	for key, value := range map[string]map[string]string{"backup": db.options, "restore": db.restoreOptions}[action] {
		all = append(all, option(key, strings.ReplaceAll(value, "${CLAIM}", db.claim())))
	}
	if db.secret != "" && (action != "drill" || db.restic) {
		all = append(all, withSecret(db.secret, "login"))
	}
	name := db.blueprint
	if slices.Contains(blueprints.Names(), blueprints.Prefix+name) {
		name = blueprints.Prefix + name
	}
	return op.Start(c, name, append(all, edits...)...)
}

// objects is the server's prefix in the store.
func (db *server) objects(c *check.C) teststore.Objects { return db.suite.store.Direct(c, db.profile) }

func option(key, value string) e2e.Edit {
	return func(set *v1alpha1.ActionSet) {
		spec := &set.Spec.Actions[0]
		if spec.Options == nil {
			spec.Options = map[string]string{}
		}
		spec.Options[key] = value
	}
}

// withSecret gives the action a Secret of its target's namespace.
func withSecret(key, name string) e2e.Edit {
	return func(set *v1alpha1.ActionSet) {
		spec := &set.Spec.Actions[0]
		if spec.Secrets == nil {
			spec.Secrets = map[string]v1alpha1.ObjectReference{}
		}
		namespace := cmp.Or(spec.Object.Namespace, spec.Object.Name)
		spec.Secrets[key] = v1alpha1.ObjectReference{Name: name, Namespace: namespace}
	}
}
