package application

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Holder is something with data, which one action backs up.
type Holder struct {
	// Target is a StatefulSet, a Deployment or a claim.
	Target cr.ObjectReference
	// Blueprint is the one that suits it, or that its annotation names.
	Blueprint string
	// Claims are those that have its data.
	Claims []string
	// Exempt says why it needs no backup, and Obstacle why Davit cannot take one. Both may be empty.
	Exempt, Obstacle string

	// annotations are the target's, if they are meant for this holder.
	annotations map[string]string
	workload    *Workload
	server      *server
	// users name what mounts a claim that is a holder by itself.
	users []string
	// hasOthers says that the workload has more claims than these.
	hasOthers bool
}

// String names it within its namespace.
func (h Holder) String() string { return strings.ToLower(h.Target.Kind) + "/" + h.Target.Name }

// NeedsBackup is false for a holder that is exempt.
func (h Holder) NeedsBackup() bool { return h.Exempt == "" }

// IsVolume reports whether it is backed up as files.
func (h Holder) IsVolume() bool { return h.Blueprint == VolumeBlueprint }

// IsAnnotated reports whether a user has said how it is backed up.
func (h Holder) IsAnnotated() bool {
	given := h.annotations
	return given[davit.BlueprintAnnotation] != "" || given[davit.OptionsAnnotation] != "" ||
		given[davit.SecretsAnnotation] != ""
}

// MayRunClient reports whether the pods of a holder that is no volume have more than a database and its helpers.
func (h Holder) MayRunClient() bool {
	if h.workload == nil || h.IsVolume() {
		return false
	}
	others := slices.DeleteFunc(slices.Clone(h.workload.Pod.Containers), param.IsHelper)
	return len(others) > 1 || (h.server == nil && !blueprints.IsBuiltin(h.Blueprint))
}

// Holders returns all that has data, by namespace and name. Each claim belongs to one holder.
func (c Contents) Holders() []Holder {
	finders := map[string]*finder{}
	in := func(namespace string) *finder {
		if finders[namespace] == nil {
			finders[namespace] = &finder{claims: map[string]*corev1.PersistentVolumeClaim{}}
		}
		return finders[namespace]
	}
	for _, w := range c.Workloads {
		if w.DeletionTimestamp == nil {
			in(w.Namespace).workloads = append(in(w.Namespace).workloads, w)
		}
	}
	for _, claim := range c.Claims {
		if isLasting(claim) {
			in(claim.Namespace).claims[claim.Name] = claim
		}
	}
	for _, pod := range c.Pods {
		in(pod.Namespace).pods = append(in(pod.Namespace).pods, pod)
	}
	var holders []Holder
	for _, f := range finders {
		holders = append(holders, f.find()...)
	}
	slices.SortFunc(holders, func(x, y Holder) int {
		return cmp.Or(cmp.Compare(x.Target.Namespace, y.Target.Namespace), cmp.Compare(x.Target.Name, y.Target.Name),
			cmp.Compare(x.Target.Kind, y.Target.Kind), cmp.Compare(x.Blueprint, y.Blueprint))
	})
	return holders
}

// isLasting is false for a claim that goes with its pod, or with a run.
func isLasting(claim *corev1.PersistentVolumeClaim) bool {
	owner := metav1.GetControllerOfNoCopy(claim)
	isPods := owner != nil && owner.Kind == "Pod"
	return claim.DeletionTimestamp == nil && !isPods && claim.Labels[davit.SetUIDLabel] == ""
}

// finder has the contents of one namespace.
type finder struct {
	workloads []*Workload
	pods      []*corev1.Pod
	// claims are those that no holder has taken yet.
	claims map[string]*corev1.PersistentVolumeClaim
	// users has the workloads that mount each claim.
	users map[string][]string
	// servers has nil for a workload without one.
	servers map[*Workload]*server
	// sharedWith has the database that mounts each claim which others mount too.
	sharedWith map[string]string
	holders    []Holder
}

// find lets the databases take their claims first, since those are not copied as well.
func (f *finder) find() []Holder {
	f.users = map[string][]string{}
	for _, w := range f.workloads {
		for _, claim := range w.claims() {
			f.users[claim] = append(f.users[claim], holderOf(w).String())
		}
	}
	f.servers, f.sharedWith = map[*Workload]*server{}, map[string]string{}
	for _, w := range f.workloads {
		f.servers[w] = serverIn(w.Pod, func(container corev1.Container) bool { return len(w.mountedBy(container)) > 0 })
	}
	isDatabase := map[*Workload]bool{}
	for _, w := range f.workloads {
		isDatabase[w] = f.addDatabase(w)
	}
	for _, w := range f.workloads {
		f.addVolumes(w, isDatabase[w])
	}
	for _, name := range slices.Sorted(maps.Keys(f.claims)) {
		f.addClaim(f.claims[name])
	}
	return f.holders
}

func holderOf(w *Workload) Holder {
	return Holder{
		Target:      cr.ObjectReference{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name},
		Exempt:      exemption(w.Annotations),
		annotations: w.Annotations,
		workload:    w,
	}
}

// exemption takes any value but "false", as a reason.
func exemption(annotations map[string]string) string {
	switch why, isSet := annotations[davit.ExemptAnnotation]; {
	case !isSet || strings.EqualFold(why, "false"):
		return ""
	case why == "" || why == "true":
		return "it has the annotation " + davit.ExemptAnnotation
	default:
		return why
	}
}

func (f *finder) add(h Holder) {
	for _, claim := range h.Claims {
		delete(f.claims, claim)
	}
	f.holders = append(f.holders, h)
}

func (f *finder) addDatabase(w *Workload) bool {
	h := holderOf(w)
	h.server = f.servers[w]
	h.Blueprint = strings.TrimSpace(w.Annotations[davit.BlueprintAnnotation])
	isNamed := h.Blueprint != ""
	// A server that does not run cannot be dumped, and its files are at rest.
	if h.IsVolume() || (!isNamed && (h.server == nil || w.Replicas == 0)) {
		return false
	}
	h.Claims = w.claims()
	if h.server != nil {
		h.Claims = w.mountedBy(h.server.container)
	}
	if !isNamed {
		h.Blueprint = blueprints.Prefix + h.server.name
		h.Exempt = cmp.Or(h.Exempt, f.exemptionOf(h))
	}
	// The dump lacks what the others keep there.
	h.Claims = slices.DeleteFunc(h.Claims, func(claim string) bool {
		if len(f.users[claim]) > 1 && h.NeedsBackup() {
			f.sharedWith[claim] = h.String()
		}
		return len(f.users[claim]) > 1
	})
	f.add(h)
	return true
}

func (f *finder) exemptionOf(database Holder) string {
	// One StatefulSet may start its first pod as the primary, and the others as replicas.
	hasPrimary := slices.ContainsFunc(f.workloads, func(w *Workload) bool {
		other := f.servers[w]
		return other != nil && other.name == database.server.name && !other.isReplica()
	})
	switch {
	case database.server.isReplica() && hasPrimary:
		return "it is a replica of another server"
	case database.server.needsClaim && len(database.Claims) == 0:
		return "it has no claim, so it keeps nothing over a restart"
	}
	return ""
}

// addVolumes takes the claims that only this workload mounts, and that have nothing of their own to say.
func (f *finder) addVolumes(w *Workload, isDatabase bool) {
	h := holderOf(w)
	h.Blueprint = VolumeBlueprint
	if isDatabase {
		h.annotations = nil
	}
	all := w.claims()
	for _, name := range all {
		claim := f.claims[name]
		if claim == nil || len(f.users[name]) > 1 {
			continue
		}
		own := holderOfClaim(claim)
		if h.Exempt != "" || (own.Exempt == "" && own.Obstacle == "" && !own.IsAnnotated()) {
			h.Claims = append(h.Claims, name)
		}
	}
	h.hasOthers = len(h.Claims) < len(all)
	if len(h.Claims) > 0 {
		f.add(h)
	}
}

func holderOfClaim(claim *corev1.PersistentVolumeClaim) Holder {
	h := Holder{
		Target:      cr.ObjectReference{Kind: "PVC", Namespace: claim.Namespace, Name: claim.Name},
		Blueprint:   cmp.Or(strings.TrimSpace(claim.Annotations[davit.BlueprintAnnotation]), VolumeBlueprint),
		Claims:      []string{claim.Name},
		Exempt:      exemption(claim.Annotations),
		annotations: claim.Annotations,
	}
	mode := claim.Spec.VolumeMode
	switch {
	case claim.Status.Phase == corev1.ClaimPending:
		h.Exempt = cmp.Or(h.Exempt, "it has no volume yet")
	case !h.IsVolume():
	case mode != nil && *mode == corev1.PersistentVolumeBlock:
		h.Obstacle = "it is a block device"
	case slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany):
		h.Obstacle = "it lists ReadOnlyMany, so no restore could write to it"
	}
	return h
}

func (f *finder) addClaim(claim *corev1.PersistentVolumeClaim) {
	h := holderOfClaim(claim)
	h.users = f.users[claim.Name]
	if database := f.sharedWith[claim.Name]; database != "" && !h.IsAnnotated() {
		h.Obstacle = "the database " + database + " shares it with others; " +
			"give it the annotation " + davit.OptionsAnnotation + "='{exclude: FOLDER}' for the database's folder"
	}
	mounts := func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
	}
	for _, pod := range f.pods {
		isUsers := pod.Status.Phase == corev1.PodRunning && pod.Labels[davit.SetUIDLabel] == ""
		if !isUsers || len(f.users[claim.Name]) > 0 || !slices.ContainsFunc(pod.Spec.Volumes, mounts) {
			continue
		}
		h.users = append(h.users, "pod/"+pod.Name)
		// A copy of a running database's files may not start.
		if serverIn(pod.Spec, func(corev1.Container) bool { return true }) != nil && !h.IsAnnotated() {
			h.Obstacle = "the database in pod/" + pod.Name + " uses it, and no StatefulSet or Deployment runs that"
		}
	}
	f.add(h)
}
