package application

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func parse[T any](c *check.C, text string) *T {
	object := new(T)
	c.Assert(yaml.UnmarshalStrict([]byte(text), object), check.IsNil, check.Commentf("%s", text))
	return object
}

// workloadOf has one container with some more fields, which mounts the claims.
func workloadOf(c *check.C, name, container string, claims ...string) *Workload {
	var mounts, volumes []string
	for _, claim := range claims {
		mounts = append(mounts, fmt.Sprintf("{name: %s, mountPath: /%[1]s}", claim))
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", claim))
	}
	return OfDeployment(parse[appsv1.Deployment](c, fmt.Sprintf(`{metadata: {namespace: shop, name: %s},
  spec: {template: {spec: {containers: [{%s, volumeMounts: [%s]}], volumes: [%s]}}}}`,
		name, container, strings.Join(mounts, ","), strings.Join(volumes, ","))))
}

func contentsOf(c *check.C, claims string, workloads ...*Workload) Contents {
	contents := Contents{Workloads: workloads}
	for name := range strings.FieldsSeq(claims) {
		claim := parse[corev1.PersistentVolumeClaim](c, "metadata: {namespace: shop, name: "+name+"}")
		contents.Claims = append(contents.Claims, claim)
	}
	return contents
}

func describe(contents Contents) string {
	var lines []string
	for _, h := range contents.Holders() {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(h, " ", h.Blueprint, h.Claims, " ", h.Exempt, h.Obstacle)))
	}
	return strings.Join(lines, "; ")
}

func (*Suite) TestADatabaseIsKnownByItsImage(c *check.C) {
	for container, want := range map[string]string{
		"image: postgres:17": "postgres",
		"image: registry.test:5000/bitnami/postgresql@sha256:": "postgres",
		"image: rhel9/postgresql-16":                           "postgres",
		"image: mysql, args: [--skip-log-bin]":                 "mysql",
		"image: mariadb, command: [bash, /start.sh]":           "mariadb",
		"image: mongo:8":                                       "mongodb",
		"image: valkey/valkey":                                 "redis",
		"image: postgrest/postgrest":                           "volume",
		"image: mongo-express":                                 "volume",
		"image: oliver006/redis_exporter":                      "volume",
		"image: postgres, command: [sleep, infinity]":          "volume",
		"image: redis, args: [s.conf, --sentinel]":             "volume",
	} {
		found := describe(contentsOf(c, "data", workloadOf(c, "a", container, "data")))
		c.Check(found, check.Equals, "deployment/a builtin/"+want+"[data]", check.Commentf("%s", container))
	}
}

func (*Suite) TestWhatIsLeftOutSaysWhy(c *check.C) {
	c.Check(describe(contentsOf(c, "", workloadOf(c, "a", "image: redis"))), check.Matches, ".*it has no claim.*")
	replica := workloadOf(c, "a", "image: redis, args: [--replicaof, b]", "data")
	c.Check(describe(contentsOf(c, "data", replica)), check.Equals, "deployment/a builtin/redis[data]")
	primary := workloadOf(c, "b", "image: redis", "own")
	c.Check(describe(contentsOf(c, "data own", replica, primary)), check.Matches, ".*it is a replica.*; .*own\\]")
	c.Check(describe(contentsOf(c, "own", primary, workloadOf(c, "web", "image: web", "own"))), check.Matches,
		`.*; pvc/own builtin/volume\[own\] the database deployment/b shares it.*`)

	contents := contentsOf(c, "block files pending", workloadOf(c, "a", "image: web", "block", "files"))
	contents.Claims[0].Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	contents.Claims[2].Status.Phase = corev1.ClaimPending
	c.Check(describe(contents), check.Equals, "deployment/a builtin/volume[files]; "+
		"pvc/block builtin/volume[block] it is a block device; "+
		"pvc/pending builtin/volume[pending] it has no volume yet")
	action, err := contents.Holders()[0].Action(cr.ActionSpec{})
	c.Assert(err, check.IsNil)
	c.Check(action.Options, check.DeepEquals, map[string]string{"claim": "files"})

	contents = contentsOf(c, "data")
	contents.Pods = []*corev1.Pod{{Spec: workloadOf(c, "a", "image: postgres", "data").Pod}}
	contents.Pods[0].Namespace, contents.Pods[0].Status.Phase = "shop", corev1.PodRunning
	c.Check(describe(contents), check.Matches, ".*no StatefulSet or Deployment runs that")
}

func (*Suite) TestADatabaseThatDavitHasStoppedIsStillOne(c *check.C) {
	const stopped = `{metadata: {namespace: shop, name: db, annotations: {%s}}, spec: {replicas: 0,
  volumeClaimTemplates: [{metadata: {name: data}}],
  template: {spec: {containers: [{image: postgres, volumeMounts: [{name: data, mountPath: /d}]}]}}}}`
	for annotations, want := range map[string]string{
		`davit.dev/held: "1"`: "postgres",
		`davit.dev/stopped-by: restore, davit.dev/scaled-from: 1 by phase a`: "postgres",
		"": "volume",
	} {
		w := OfStatefulSet(parse[appsv1.StatefulSet](c, fmt.Sprintf(stopped, annotations)))
		c.Check(describe(contentsOf(c, "data-db-0", w)), check.Equals, "statefulset/db builtin/"+want+"[data-db-0]")
	}
}

func (*Suite) TestAnnotationsAreReadAsTyped(c *check.C) {
	read := func(key, value string) (cr.ActionSpec, error) {
		w := workloadOf(c, "a", "image: postgres")
		w.Annotations = map[string]string{key: value}
		return contentsOf(c, "", w).Holders()[0].Action(cr.ActionSpec{})
	}
	action, err := read(davit.OptionsAnnotation, "database: 1.10\r\nuser: no\r\nport: 010\n")
	c.Assert(err, check.IsNil)
	c.Check(action.Options, check.DeepEquals, map[string]string{"database": "1.10", "user": "no", "port": "010"})
	for _, mistake := range []string{
		"database=shop", "{a: [b]}", "{a: 1, a: 2}", "{database:shop}", "a: b\n---\nc: d",
	} {
		_, err = read(davit.OptionsAnnotation, mistake)
		c.Check(err, check.ErrorMatches, "deployment/a: .*write it like.*", check.Commentf("%s", mistake))
	}
	_, err = read(davit.SecretsAnnotation, "{postgres: kanister/store}")
	c.Check(err, check.ErrorMatches, ".*of its own namespace")
}

func (*Suite) TestEachClaimHasOneHolderWhichItsActionCovers(c *check.C) {
	random := rand.New(rand.NewPCG(1, 2))
	names := strings.Fields("a b c d e")
	for range 500 {
		var workloads []*Workload
		for i := range random.IntN(4) {
			claims := slices.DeleteFunc(slices.Clone(names), func(string) bool { return random.IntN(3) > 0 })
			image := []string{"image: web", "image: web", "image: postgres"}[random.IntN(3)]
			workloads = append(workloads, workloadOf(c, fmt.Sprint("w", i), image, claims...))
		}
		contents := contentsOf(c, strings.Join(names, " "), workloads...)
		var schedule davit.Schedule
		dumped, copied := map[string]bool{}, map[string]int{}
		for _, holder := range contents.Holders() {
			c.Assert(CoversOf([]*davit.Schedule{&schedule}).Of(holder), check.HasLen, 0)
			action, err := holder.Action(cr.ActionSpec{})
			c.Assert(err, check.IsNil)
			schedule.Spec.ActionSetTemplate.Spec.Actions = append(schedule.Spec.ActionSetTemplate.Spec.Actions, action)
			c.Assert(CoversOf([]*davit.Schedule{&schedule}).Of(holder), check.HasLen, 1)
			for _, claim := range holder.Claims {
				dumped[claim] = dumped[claim] || !holder.IsVolume()
				if holder.IsVolume() {
					copied[claim]++
				}
			}
		}
		for _, claim := range names {
			isRight := (dumped[claim] && copied[claim] == 0) || (!dumped[claim] && copied[claim] == 1)
			c.Assert(isRight, check.Equals, true, check.Commentf("%s in %s", claim, describe(contents)))
		}
	}
}

func (*Suite) TestADatabaseThatRunsAgainIsDumped(c *check.C) {
	holder := contentsOf(c, "data", workloadOf(c, "a", "image: postgres", "data")).Holders()[0]
	for earlier, want := range map[string]string{VolumeBlueprint: "builtin/postgres", "own": "own"} {
		action, err := holder.Action(cr.ActionSpec{Blueprint: earlier})
		c.Assert(err, check.IsNil)
		c.Check(action.Blueprint, check.Equals, want)
	}
}

func (*Suite) TestAClientBesideADatabaseIsNoticed(c *check.C) {
	for image, want := range map[string]bool{"postgres-exporter": false, "web": true} {
		w := workloadOf(c, "a", "image: postgres")
		w.Pod.Containers = append(w.Pod.Containers, corev1.Container{Image: image})
		c.Check(contentsOf(c, "", w).Holders()[0].MayRunClient(), check.Equals, want)
	}
}
