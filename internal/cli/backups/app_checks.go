package backups

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// checkHolders finds what would come back without its data.
func (a *appRestore) checkHolders() {
	for _, holder := range a.contents.Holders() {
		isEmpty := len(holder.Claims) == 0 && a.isNew(objectName(holder.Target.Kind, holder.Target.Name))
		for _, claim := range holder.Claims {
			isEmpty = isEmpty || a.isNew(objectName(param.KindPVC, claim))
		}
		if !isEmpty || len(coversOf(a.data()).Of(holder)) > 0 {
			continue
		}
		unchosen := coversOf(a.parts[1:]).Of(holder)
		switch {
		case len(unchosen) > 0 && !a.isStopped():
			a.missf("%s would start without its data; add %s to --only", holder, unchosen[0].Action.Object.Name)
		case holder.NeedsBackup() || len(holder.Claims) > 0:
			a.warnf("%s comes back without some or all of its data, which no backup has", holder)
		}
	}
}

// checkClients finds a client that starts with its database, and so before that has its data.
func (a *appRestore) checkClients() {
	for _, holder := range a.contents.Holders() {
		if !a.hasSteps || !holder.MayRunClient() || !slices.Contains(a.databases(a.data()), holder.String()) {
			continue
		}
		if a.isStopped() && len(a.app.only) == 0 {
			a.missf("%s runs more than a database, and must start to get its data; "+
				"if that may reach what the original does, name it in --only", holder)
		} else {
			a.warnf("%s runs more than a database, and all of it starts before its data is back", holder)
		}
	}
}

// coversOf goes by what the parts' backups hold, since a workload may have gained a claim after them.
func coversOf(parts []*part) application.Covers {
	var all davit.Schedule
	actions := &all.Spec.ActionSetTemplate.Spec.Actions
	for _, p := range parts {
		if p.backup == nil {
			continue
		}
		action := p.backup.Spec.Inputs
		if p.isVolume() {
			action.Options = map[string]string{"claim": application.SavedClaims(p.backup)}
		}
		*actions = append(*actions, action)
	}
	return application.CoversOf([]*davit.Schedule{&all})
}

// checkClasses finds the new claims that would get no volume. What the user may not read is left to the restore.
func (a *appRestore) checkClasses(ctx context.Context) {
	mapped := map[string]string{}
	for _, pair := range a.app.classes {
		old, class, _ := strings.Cut(pair, "=")
		mapped[old] = class
	}
	needs := map[string][]string{}
	var saved []string
	for _, claim := range a.contents.Claims {
		class := ptr.Deref(claim.Spec.StorageClassName, "")
		saved = append(saved, class)
		if class = cmp.Or(mapped[class], class); a.isNew(objectName(param.KindPVC, claim.Name)) {
			needs[class] = append(needs[class], claim.Name)
		}
	}
	saved = slices.Compact(slices.Sorted(slices.Values(saved)))
	for _, old := range slices.Sorted(maps.Keys(mapped)) {
		if !slices.Contains(saved, old) {
			a.missf("--storage-class: no saved claim has the class %q; %s", old, suggest.Among(old, saved))
		}
	}
	if len(needs) == 0 {
		return
	}
	client := a.cluster.Client
	classes, classesErr := client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	volumes, err := kubeclient.ListAll[*corev1.PersistentVolume](ctx, client.CoreV1().PersistentVolumes().List, "")
	if classesErr != nil || err != nil {
		return
	}
	for _, class := range classes.Items {
		if class.Provisioner != "kubernetes.io/no-provisioner" {
			delete(needs, class.Name)
		}
	}
	free := map[string]int{}
	for _, volume := range volumes {
		if volume.Status.Phase == corev1.VolumeAvailable {
			free[volume.Spec.StorageClassName]++
		}
	}
	for _, class := range slices.Sorted(maps.Keys(needs)) {
		if free[class] < len(needs[class]) {
			a.missf("nothing provides volumes of the storage class %q, for %s; add --storage-class %s=NEW",
				class, strings.Join(needs[class], ", "), class)
		}
	}
}

// checkPriorities finds a class without which a workload is taken, and each of its pods refused.
func (a *appRestore) checkPriorities(ctx context.Context) {
	for _, w := range a.contents.Workloads {
		class := w.Pod.PriorityClassName
		if class == "" || !a.isNew(objectName(w.Kind, w.Name)) {
			continue
		}
		_, err := a.cluster.Client.SchedulingV1().PriorityClasses().Get(ctx, class, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			a.missf("the PriorityClass %s does not exist; create it", class)
		}
	}
}

// checkRights names the first right that the parts' pods lack. A Role goes with its namespace.
func (a *appRestore) checkRights(ctx context.Context) {
	if len(a.data()) == 0 {
		return
	}
	for _, right := range access.RightsOf(a.target, rbac.PhasesMinimum) {
		if allowed, err := a.engine.Rights.Allowed(ctx, right); err == nil && !allowed {
			a.missf("%v", a.engine.Cluster.Explained(access.Denied(right)))
			return
		}
	}
}
