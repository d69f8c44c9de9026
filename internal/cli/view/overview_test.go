package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup/application"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type OverviewSuite struct{}

var _ = check.Suite(&OverviewSuite{})

// protectedStock has the claims a and b, a Schedule for both, and two backups of each: those of the sets 2 and 1.
func protectedStock() Stock {
	stock := Stock{
		Schedules: []*davit.Schedule{{ObjectMeta: metav1.ObjectMeta{Namespace: "kanister", Name: "shop"}}},
		InScope:   func(string) bool { return true }, Now: time.Now(),
		Suggest: func(_ string, args ...string) string { return strings.Join(args, " ") },
	}
	actions := &stock.Schedules[0].Spec.ActionSetTemplate.Spec.Actions
	for _, claim := range []string{"a", "b"} {
		stock.Contents.Claims = append(stock.Contents.Claims,
			&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: claim}})
		*actions = append(*actions, cr.ActionSpec{
			Blueprint: application.VolumeBlueprint,
			Object:    cr.ObjectReference{Kind: "PVC", Namespace: "shop", Name: claim},
		})
		for _, set := range []string{"2", "1"} {
			b := &davit.Backup{ObjectMeta: metav1.ObjectMeta{Namespace: "kanister", Name: claim + set}}
			b.Spec.Subject = davit.Subject{Blueprint: application.VolumeBlueprint, Target: "pvc/shop/" + claim}
			b.Spec.Origin = davit.BackupOrigin{Schedule: "shop", Set: set}
			b.Status.State = davit.BackupAvailable
			application.SetSavedClaims(b, claim)
			stock.Backups = append(stock.Backups, b)
		}
	}
	return stock
}

func (*OverviewSuite) TestEachTroubleShowsOnItsOwnPart(c *check.C) {
	fault := func(s *Stock, reason davit.Health) {
		s.Schedules[0].Status.Faults = []davit.Fault{{Reason: reason}}
		s.Schedules[0].Status.LastFailure = &davit.Outcome{ActionSet: "2"}
	}
	for name, row := range map[string]struct {
		change func(*Stock)
		want   string
	}{
		"all is well": {func(*Stock) {}, "a protected a2, b protected b2"},
		"no Schedule": {func(s *Stock) { s.Schedules = nil }, "a unprotected a2, b unprotected b2"},
		"no backup":   {func(s *Stock) { s.Backups = s.Backups[:2] }, "b unprotected , a protected a2"},
		"suspended":   {func(s *Stock) { s.Schedules[0].Spec.Suspend = true }, "a unprotected a2, b unprotected b2"},
		"lost":        {func(s *Stock) { s.Backups[2].Status.State = davit.BackupLost }, "b lost b1, a protected a2"},
		"late":        {func(s *Stock) { fault(s, davit.HealthBackupLate) }, "a late a2, b late b2"},
		"no operator": {func(s *Stock) {
			s.Schedules[0].Status.NextRunTime = &metav1.Time{Time: s.Now.Add(-time.Hour)}
		}, "a late a2, b late b2"},
		"one action failed": {func(s *Stock) {
			fault(s, davit.HealthBackupFailed)
			s.Backups[2].Status.State = davit.BackupFailed
		}, "b failing b1, a protected a2"},
		"a deferPhase failed": {func(s *Stock) { fault(s, davit.HealthBackupFailed) }, "a failing a2, b failing b2"},
		"one drill failed": {func(s *Stock) {
			fault(s, davit.HealthDrillFailed)
			s.Backups[3].Status.Proof = &davit.Proof{Result: davit.ProofFailed}
		}, "b failing b2, a protected a2"},
		"one copy failed": {func(s *Stock) {
			fault(s, davit.HealthCopyFailed)
			s.Backups[1].Spec.CopyOf = &davit.Original{Backup: "a2"}
		}, "b failing b2, a protected a2"},
		"a fault has ended": {func(s *Stock) {
			fault(s, davit.HealthBackupFailed)
			s.Schedules[0].Status.Faults[0].Ended = &metav1.Time{}
		}, "a protected a2, b protected b2"},
		"a restore has failed": {func(s *Stock) {
			s.Schedules[0].Annotations = map[string]string{davit.RestoreAnnotation: "restore-1"}
		}, "a failing a2, b failing b2"},
		"a target is gone": {
			func(s *Stock) { s.Contents.Claims = s.Contents.Claims[:1] }, "b failing b2, a protected a2",
		},
		"exempt, and gone": {func(s *Stock) {
			s.Schedules, s.Contents.Claims = nil, s.Contents.Claims[:1]
			s.Contents.Claims[0].Annotations = map[string]string{davit.ExemptAnnotation: "scratch"}
		}, "b gone b2, a exempt "},
	} {
		stock := protectedStock()
		row.change(&stock)
		var found []string
		for _, item := range OverviewOf(stock).Items {
			last := cmp.Or(item.LastBackup, &LastBackup{})
			found = append(found, fmt.Sprint(strings.TrimPrefix(item.Name, "pvc/"), " ", item.State, " ", last.Name))
		}
		c.Check(strings.Join(found, ", "), check.Equals, row.want, check.Commentf("%s", name))
	}
}

func (*OverviewSuite) TestAClaimIsUnprotectedUntilABackupHasIt(c *check.C) {
	stock := protectedStock()
	web := &application.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Kind: "Deployment"}
	for _, claim := range []string{"a", "b"} {
		volume := corev1.Volume{Name: claim}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}
		web.Pod.Volumes = append(web.Pod.Volumes, volume)
	}
	stock.Contents.Workloads = []*application.Workload{web}
	stock.Schedules[0].Spec.ActionSetTemplate.Spec.Actions = []cr.ActionSpec{{
		Blueprint: application.VolumeBlueprint,
		Object:    cr.ObjectReference{Kind: "Deployment", Namespace: "shop", Name: "web"},
	}}
	stock.Backups = stock.Backups[:2]
	for _, b := range stock.Backups {
		b.Spec.Subject.Target = "deployment/shop/web"
	}
	item := OverviewOf(stock).Items[0]
	c.Check(item.State, check.Equals, Unprotected)
	c.Check(item.Why, check.Equals, "no backup has its claim b yet")
	c.Check(item.Next, check.Equals, "schedule trigger shop")

	application.SetSavedClaims(stock.Backups[0], "a,b")
	c.Check(OverviewOf(stock).Items[0].State, check.Equals, Protected)
	stock.Backups[0].Status.State = davit.BackupFailed
	c.Check(OverviewOf(stock).Items[0].State, check.Equals, Unprotected)
}

func (*OverviewSuite) TestASearchForTheProtectedFindsNoOthers(c *check.C) {
	stock := protectedStock()
	stock.Backups = stock.Backups[:2]
	overview := OverviewOf(stock)
	c.Check(overview.Troubled(), check.Equals, 1)
	for query, want := range map[string]int{"": 2, "SHOP": 2, "protected": 1, "unprotected pvc/b": 1, "pvc/a late": 0} {
		c.Check(overview.Search(query).Items, check.HasLen, want, check.Commentf("%s", query))
	}
}
