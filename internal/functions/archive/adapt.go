package archive

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// destination says how saved objects are changed for the place where they go.
type destination struct {
	from, to string
	// stopped is a clone in which nothing may run, since its settings still lead to what the original uses.
	stopped bool
	// classes has the new storage class of each old one.
	classes map[string]string
}

func (d destination) isClone() bool { return d.from != d.to }

// leavesOut reports whether a stopped clone lacks a kind, whose objects cannot be stopped or would take traffic.
// Nobody can tell what the controller of a custom resource would start.
func (d destination) leavesOut(k kind) bool {
	cannotBeStopped := slices.Contains([]string{"pods", "daemonsets.apps", "ingresses.networking.k8s.io"}, k.folder())
	return d.stopped && (cannotBeStopped || stageOf(k) == customResources)
}

func (d destination) adapt(k kind, object *unstructured.Unstructured) {
	object.SetAPIVersion(k.apiVersion())
	object.SetKind(k.Kind)
	object.SetNamespace(k.scope(d.to))
	spec := part(object.Object, "spec")
	switch k.folder() {
	case "namespaces":
		object.SetName(d.to)
	case "persistentvolumeclaims":
		d.mapClass(spec)
	case "statefulsets.apps":
		for _, claim := range items(spec, "volumeClaimTemplates") {
			d.mapClass(part(claim, "spec"))
		}
	case "rolebindings.rbac.authorization.k8s.io":
		for _, subject := range items(object.Object, "subjects") {
			if subject["namespace"] == d.from {
				subject["namespace"] = d.to
			}
		}
	case "services":
		if d.isClone() {
			releaseAddresses(spec)
			// With these, the clone would get the original's name in DNS.
			remove(object.Object, []string{"metadata", "annotations"},
				"external-dns.alpha.kubernetes.io/hostname", "external-dns.alpha.kubernetes.io/internal-hostname")
		}
	}
}

func (d destination) mapClass(claim fields) {
	old, _ := claim["storageClassName"].(string)
	if class, isMapped := d.classes[old]; isMapped && claim != nil {
		claim["storageClassName"] = class
	}
}

// releaseAddresses leaves to the original what only one Service can have.
func releaseAddresses(spec fields) {
	for _, key := range []string{"healthCheckNodePort", "externalIPs", "loadBalancerIP"} {
		delete(spec, key)
	}
	for _, port := range items(spec, "ports") {
		delete(port, "nodePort")
	}
}

// The stages of a restore, in their order. Each is whole before the next begins.
const (
	foundations = iota
	rules
	settings
	workloads
	customResources
	traffic
	quotas
	stages
)

func stageOf(k kind) int {
	switch k.folder() {
	case namespaces.folder(), definitions.folder():
		return foundations
	case "limitranges", "networkpolicies.networking.k8s.io", "serviceaccounts", "roles.rbac.authorization.k8s.io":
		return rules
	case "deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps", "replicationcontrollers",
		"pods", "jobs.batch":
		return workloads
	case "ingresses.networking.k8s.io", "cronjobs.batch", "horizontalpodautoscalers.autoscaling":
		return traffic
	case "secretproviderclasses.secrets-store.csi.x-k8s.io", "network-attachment-definitions.k8s.cni.cncf.io",
		"ciliumnetworkpolicies.cilium.io", "networkpolicies.crd.projectcalico.org", "networkpolicies.projectcalico.org":
		// These custom resources start nothing, and a database's pod may need them.
		return settings
	case "resourcequotas":
		// A quota may be below what its namespace had, and it goes on counting a create that a crash has cut off.
		return quotas
	}
	if k.isCustom() {
		return customResources
	}
	return settings
}
