package archive

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/runtime/workload"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// fields is an object, or a part of one, of any kind.
type fields = map[string]any

// part returns the fields at a path without copying them, or nil.
func part(of fields, path ...string) fields {
	found, _, _ := unstructured.NestedFieldNoCopy(of, path...)
	nested, _ := found.(fields)
	return nested
}

// items returns the list of parts at a path without copying them.
func items(of fields, path ...string) []fields {
	found, _, _ := unstructured.NestedFieldNoCopy(of, path...)
	list, _ := found.([]any)
	var parts []fields
	for _, item := range list {
		if nested, ok := item.(fields); ok {
			parts = append(parts, nested)
		}
	}
	return parts
}

// remove deletes keys from the part at a path, and then that part if it is empty.
func remove(from fields, path []string, keys ...string) {
	nested := part(from, path...)
	for _, key := range keys {
		delete(nested, key)
	}
	if nested != nil && len(nested) == 0 {
		unstructured.RemoveNestedField(from, path...)
	}
}

// isWorthSaving is false for what a controller makes again, and for what must not run again.
func isWorthSaving(k kind, object *unstructured.Unstructured) bool {
	isPod := func(owner metav1.OwnerReference) bool { return owner.APIVersion == "v1" && owner.Kind == "Pod" }
	isOfARun := object.GetLabels()[davit.SetUIDLabel] != ""
	if object.GetDeletionTimestamp() != nil || isOfARun || slices.ContainsFunc(object.GetOwnerReferences(), isPod) {
		return false
	}
	isControlled := metav1.GetControllerOf(object) != nil
	switch k.folder() {
	case "replicasets.apps", "controllerrevisions.apps", "endpointslices.discovery.k8s.io":
		return !isControlled
	case "pods":
		phase := part(object.Object, "status")["phase"]
		return !isControlled && phase != "Succeeded" && phase != "Failed"
	case "jobs.batch":
		hasEnded := func(condition fields) bool {
			return condition["status"] == "True" && (condition["type"] == "Complete" || condition["type"] == "Failed")
		}
		return !isControlled && !slices.ContainsFunc(items(object.Object, "status", "conditions"), hasEnded)
	case "endpoints":
		isControllers := func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == "kube-controller-manager"
		}
		return !slices.ContainsFunc(object.GetManagedFields(), isControllers) &&
			object.GetLabels()["endpoints.kubernetes.io/managed-by"] == ""
	case "secrets":
		return object.Object["type"] != "kubernetes.io/service-account-token"
	case "configmaps":
		return object.GetName() != "kube-root-ca.crt"
	}
	return true
}

var annotationsOfOneCluster = []string{
	"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
	"volume.beta.kubernetes.io/storage-provisioner", "volume.kubernetes.io/storage-provisioner",
	"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-resizer",
	davit.ScaledFromAnnotation, davit.StoppedByAnnotation, davit.CreatedByAnnotation, davit.HeldAnnotation,
}

// clean takes from an object what belongs to the cluster that it was read from.
func clean(k kind, object *unstructured.Unstructured) {
	// Another backup may have stopped the workload just now.
	workload.ShowFirstCount(object, object.GetAnnotations()[davit.StoppedByAnnotation])
	spec := part(object.Object, "spec")
	switch k.folder() {
	case "services":
		cleanService(object, spec)
	case "persistentvolumeclaims":
		remove(object.Object, []string{"spec"}, "volumeName", "dataSource", "dataSourceRef")
	case "jobs.batch":
		cleanJob(object.Object, spec)
	case "pods":
		cleanPod(spec)
	case "namespaces":
		delete(object.Object, "spec")
		remove(object.Object, []string{"metadata", "labels"}, "kubernetes.io/metadata.name")
	}
	// The items of a list have neither.
	object.SetAPIVersion(k.apiVersion())
	object.SetKind(k.Kind)
	delete(object.Object, "status")
	keepManagersOfApply(object)
	remove(object.Object, []string{"metadata", "annotations"}, annotationsOfOneCluster...)
	remove(object.Object, []string{"metadata"},
		"namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "finalizers")
	for _, owner := range items(object.Object, "metadata", "ownerReferences") {
		delete(owner, "uid")
	}
}

// keepManagersOfApply keeps who owns each field only if a tool applies the object on the server, as Helm 4 does.
// Its next change would otherwise be in conflict with the restore.
func keepManagersOfApply(object *unstructured.Unstructured) {
	managers := slices.DeleteFunc(items(object.Object, "metadata", "managedFields"), func(entry fields) bool {
		return entry["subresource"] == "status"
	})
	unstructured.RemoveNestedField(object.Object, "metadata", "managedFields")
	if !slices.ContainsFunc(managers, func(entry fields) bool { return entry["operation"] == "Apply" }) {
		return
	}
	kept := make([]any, len(managers))
	for i, entry := range managers {
		kept[i] = entry
	}
	part(object.Object, "metadata")["managedFields"] = kept
}

func cleanService(service *unstructured.Unstructured, spec fields) {
	if spec["clusterIP"] != "None" {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	// A field that the API server has filled in has no manager.
	isUsers := func(path ...string) bool {
		return slices.ContainsFunc(items(service.Object, "metadata", "managedFields"), func(entry fields) bool {
			return part(entry, append([]string{"fieldsV1", "f:spec"}, path...)...) != nil
		})
	}
	if !isUsers("f:healthCheckNodePort") {
		delete(spec, "healthCheckNodePort")
	}
	for _, port := range items(spec, "ports") {
		key := fmt.Sprintf(`k:{"port":%d,"protocol":%q}`, port["port"], port["protocol"])
		if !isUsers("f:ports", key, "f:nodePort") {
			delete(port, "nodePort")
		}
	}
}

// cleanJob removes what has the Job's UID in it.
func cleanJob(job, spec fields) {
	if spec["manualSelector"] == true {
		return
	}
	delete(spec, "selector")
	for _, path := range [][]string{{"metadata", "labels"}, {"spec", "template", "metadata", "labels"}} {
		remove(job, path, "controller-uid", "batch.kubernetes.io/controller-uid")
	}
}

// cleanPod removes what the scheduler and admission have added, and will add again.
func cleanPod(spec fields) {
	for _, key := range []string{"nodeName", "priority", "ephemeralContainers"} {
		delete(spec, key)
	}
	dropToken := func(of fields, key string) {
		list, _ := of[key].([]any)
		of[key] = slices.DeleteFunc(list, func(item any) bool {
			entry, _ := item.(fields)
			return strings.HasPrefix(fmt.Sprint(entry["name"]), "kube-api-access-")
		})
		if list, _ := of[key].([]any); len(list) == 0 {
			delete(of, key)
		}
	}
	dropToken(spec, "volumes")
	for _, container := range slices.Concat(items(spec, "containers"), items(spec, "initContainers")) {
		dropToken(container, "volumeMounts")
	}
}
