//go:build e2e && full

package application_test

import (
	"slices"
	"strings"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// awaitAction returns once a phase of the action has begun.
func awaitAction(c *check.C, set *e2e.Set, id string) v1alpha1.ActionStatus {
	var own v1alpha1.ActionStatus
	set.Await(c, "at "+id, func() bool {
		i := slices.IndexFunc(set.Status.Actions, func(action v1alpha1.ActionStatus) bool { return action.ID == id })
		own = set.Status.Actions[i]
		return own.Phases[0].Attempt > 0
	})
	return own
}

func (s *Suite) TestTheOperatorIsKilledInEachStage(c *check.C) {
	shop := s.newShop(c)
	name, data := shop.Namespace, shop.Data(c)
	s.davit(c, 0, "protect %s --profile store --yes", name)
	s.davit(c, 0, "schedule trigger %s --drill", name)
	s.op.Kubectl(c, "delete", "namespace", name)
	s.op.Kubectl(c, "delete", "crd", shop.Vaults)
	has(c, s.davit(c, 0, "restore %s --dry-run", name), `objects builtin/objects \S+ \S+ \S+ \S+ restored in`)
	_, err := s.op.TryKubectl("get", "namespace", name)
	c.Check(err, check.ErrorMatches, "(?s).*NotFound.*")

	set := s.detach(c, "restore %s --yes", name)
	for _, id := range []string{"prepare", "web", "start", "db", "finish"} {
		c.Check(awaitAction(c, set, id).Reason, check.Equals, v1alpha1.Reason(""), check.Commentf("%s has ended", id))
		s.op.Kill(c)
	}
	set.WaitComplete(c).WaitClean(c)
	shop.CheckWhole(c, data)
	shop.Upgrade(c, "replicas=0,mode=second")
}

func (s *Suite) TestOverTheLiveApplication(c *check.C) {
	shop := s.newShop(c)
	name, data := shop.Namespace, shop.Data(c)
	s.davit(c, 0, "protect %s --profile store --yes --volumes live", name)
	time.Sleep(time.Second)
	mistake := time.Now().Format(time.RFC3339)
	shop.SQL(c, "shop", "DELETE FROM orders WHERE id > 10")
	shop.Run(c, "deployment/web", "echo later >/uploads/later")
	shop.Upgrade(c, "replicas=2,mode=second")
	s.op.Kubectl(c, "patch", "-n", name, "secret/login", "-p", `{"stringData": {"new": "planted-new"}}`)
	s.op.Kubectl(c, "create", "-n", name, "configmap", "extra")
	s.davit(c, 0, "schedule trigger %s", name)
	restore := "restore " + name + " --before " + mistake

	c.Log("--only takes an object and a part, and nothing else")
	has(c, s.davit(c, 1, "%s --only configmap/setings", restore), `did you mean "configmap/settings"`, "The parts are")
	has(c, s.davit(c, 0, "%s --only cm/settings,db --yes", restore), "1 different", `- mode: second \+ mode: first`)
	c.Check(shop.SQL(c, "shop", "SELECT count(*) FROM orders"), check.Equals, "20000\n")
	shop.SQL(c, "shop", "DELETE FROM orders")
	c.Check(shop.Get(c, "configmap/settings", "{.data.mode}"), check.Equals, "first")
	c.Check(shop.Get(c, "deployment/web", "{.spec.replicas}"), check.Equals, "2")

	c.Log("a restore that is cancelled leaves the clients stopped, and no backup is taken of that")
	set := s.detach(c, "%s --yes", restore)
	awaitAction(c, set, "web")
	has(c, s.davit(c, 1, "%s --yes", restore), "still runs")
	set.Cancel(c)
	set.WaitFailed(c)
	c.Check(shop.Get(c, "deployment/web", "{.spec.replicas}"), check.Equals, "0")
	has(c, s.davit(c, 1, "schedule trigger %s", name), "could hold half an application")
	has(c, s.davit(c, 1, "protect %s --yes", name), "may be incomplete")

	has(c, s.davit(c, 1, "%s --only objects,db --yes", restore), "an earlier restore has not completed")
	has(c, s.davit(c, 1, "status"), name+" statefulset/db failing")

	c.Log("a retry holds a Schedule that has been resumed, and no second one runs beside it")
	s.davit(c, 0, "schedule resume %s", name)
	retry := s.detach(c, "retry %s", set.Name)
	has(c, s.davit(c, 1, "schedule trigger %s", name), "could hold half an application")
	has(c, s.davit(c, 1, "retry %s", set.Name), "the restore "+retry.Name+" still runs")
	retry.Cancel(c)
	retry.WaitFailed(c)

	c.Log("it can be run again")
	has(c, s.davit(c, 0, "%s --yes", restore), "kept secret/login", `- new: '\*\*\*'`, "A live database keeps")
	shop.CheckWhole(c, data)
	c.Check(shop.Get(c, "configmap/extra", "{.metadata.name}"), check.Equals, "extra")
	s.awaitSchedule(c, name, "{.status.restored}", "^restore-")
	shop.Upgrade(c, "replicas=3,mode=third")
}

func (s *Suite) TestACloneLeavesItsSourceAlone(c *check.C) {
	shop := s.newShop(c)
	name, saved := shop.Namespace, shop.Data(c)
	for _, server := range []string{"db", "cache"} {
		s.op.Kubectl(c, "annotate", "-n", name, "statefulset/"+server,
			"davit.dev/options={host: "+server+"."+name+".svc}")
	}
	s.davit(c, 0, "protect %s --profile store --yes", name)
	shop.SQL(c, "shop", "DELETE FROM orders WHERE id > 10")
	shop.Run(c, "statefulset/cache", "redis-cli -e set session later-session")
	const kinds = "configmaps,secrets,services,cronjobs,ingresses,rolebindings,pvc,statefulsets,deployments,pods"
	const versions = "{.items[*].metadata.resourceVersion}"
	data, before := shop.Data(c), shop.Get(c, kinds, versions)

	clone := shop.In(s.op.ReserveNamespace(c))
	printed := s.davit(c, 0, "restore %s --yes --to-namespace %s", name, clone.Namespace)
	has(c, printed, "left out ingress/web", "db does not get these.*option host", "--start")
	c.Check(clone.Get(c, "deployments,statefulsets,cronjobs,ingresses",
		"{.items[*].spec.replicas} {..suspend} {..number}"),
		check.Equals, "0 1 1 true ")
	c.Check(clone.SQL(c, "shop", "SELECT count(*) FROM orders"), check.Equals, "20000\n")

	s.op.Kubectl(c, "set", "env", "-n", clone.Namespace, "deployment/web", "MAIL=off")
	s.davit(c, 0, "%s --yes", printed[strings.LastIndex(printed, "davit restore")+len("davit "):])
	c.Check(clone.Get(c, "deployment/web", "{..env[1].value}"), check.Equals, "off")
	clone.CheckWhole(c, saved)
	c.Check(shop.Data(c), check.Equals, data)
	c.Check(shop.Get(c, kinds, versions), check.Equals, before)
}
