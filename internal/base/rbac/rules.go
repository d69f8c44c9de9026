package rbac

// Operator is what the operator itself needs.
var Operator = Role{Template: "davit.operatorRules", Where: "Own namespace", Rules: []Rule{
	allow(kanister, "actionsets", "get list watch create update patch delete"),
	allow(kanister, "blueprints profiles", "get list watch"),
	allow(davit, "schedules", "get list watch"),
	allow(davit, "backups", "get list watch create patch delete"),
	allow(davit, "schedules/status backups/status", "update"),
	allow(davit, "logpages", "list create patch"),
	allow(core, "secrets configmaps", "get list watch"),
	allow(core, "configmaps", "create"),
	allow(core, "configmaps", "update").on("davit-config-status"),
	allow(core, "events", "create patch").alsoIn("events.k8s.io"),
	allow(coordination, "leases", "create"),
	allow(coordination, "leases", "get update").on(LeaseName),
}}

// Phases is what templates and functions need, in each namespace where phases run.
var Phases = Role{Template: "davit.targetRules", Where: "Own and target namespaces", Rules: []Rule{
	allow(core, "pods", "get list watch create delete"),
	allow(core, "pods/exec", "get create"),
	allow(core, "secrets", "get list create delete"),
	// A Role's rule on namespaces covers only the namespace that holds the Role.
	allow(core, "pods/log configmaps namespaces", "get"),
	allow(kanister, "profiles", "get"),
	allow(core, "persistentvolumeclaims", "get list watch create"),
	allow(core, "replicationcontrollers", "get list"),
	allow(apps, "replicasets", "get list"),
	allow(apps, "statefulsets deployments", "get list watch update"),
	allow("apps.openshift.io", "deploymentconfigs", "get list watch update"),
	allow(snapshots, "volumesnapshots", "get watch create delete"),

	// CollectObjects reads these by default.
	allow(core, "events services configmaps", "list"),
	allow(apps, "daemonsets", "list"),
	allow("batch", "jobs", "list"),
	allow("policy", "poddisruptionbudgets", "list"),
	allow(metrics, "pods", "list"),
	allow(kanister, "actionsets blueprints profiles", "list"),
	allow(davit, "schedules backups", "list"),
}}

// CRDs lets the operator apply its own CRDs. Server-side apply names what it
// creates, so even create can be limited by name.
var CRDs = Role{Template: "davit.crdRules", Where: "Cluster, with `controller.updateCRDs`", Rules: []Rule{
	allow("apiextensions.k8s.io", "customresourcedefinitions", "create patch").on(
		"actionsets.cr.kanister.io",
		"blueprints.cr.kanister.io",
		"profiles.cr.kanister.io",
		"schedules.davit.dev",
		"backups.davit.dev",
		"logpages.davit.dev",
	),
}}

// Serving is what the operator needs in a team's namespace. It reads no Secret and starts no pod there:
// the team's account does, which the chart lets it impersonate.
var Serving = Role{
	Template: "davit.servingRules",
	Where:    "Each of `tenants.namespaces`, or the cluster with `tenants.selector`",
	Rules: []Rule{
		allow(kanister, "actionsets", "get list watch create patch delete"),
		allow(kanister, "blueprints", "list watch"),
		allow(davit, "schedules", "get list watch"),
		allow(davit, "backups", "get list watch create patch delete"),
		allow(davit, "schedules/status backups/status", "update"),
		allow(davit, "logpages", "list create patch"),
		allow(core, "events", "create patch"),
		allow(coordination, "leases", "create"),
		allow(coordination, "leases", "get watch update delete").on(LeaseName),
	},
}

// restore has the verbs with which RestoreObjects writes.
const restore = "create update patch"

// Roles lists every role of the chart, in the order of the manual.
var Roles = []Role{
	Phases,
	Operator,
	CRDs,
	Serving,
	{Template: "davit.enrolmentRules", Where: "Cluster, with `tenants`", Rules: []Rule{
		allow(core, "namespaces", "get list watch"),
		// A namespace that leaves the list loses its Role before the operator has given up its claim.
		allow(coordination, "leases", "get list update delete").on(LeaseName),
		// A namespace that is being deleted loses its Roles before its sets have lost their finalizers.
		allow(kanister, "actionsets", "get list patch"),
	}},
	{Template: "davit.teamAccountRules", Where: "A team's account, besides the first rows", Rules: []Rule{
		allow(kanister, "blueprints", "get"),
		// The rest are for a namespace's objects.
		// Whoever has the role edit can act as the account, so it writes no more.
		allow("*", "*", "get list"),
		allow(core, "configmaps persistentvolumeclaims pods replicationcontrollers secrets serviceaccounts services",
			restore),
		allow(apps, "daemonsets deployments replicasets statefulsets", restore),
		allow("autoscaling", "horizontalpodautoscalers", restore),
		allow("batch", "cronjobs jobs", restore),
		allow("networking.k8s.io", "ingresses networkpolicies", restore),
		allow("policy", "poddisruptionbudgets", restore),
		allow(kanister, "blueprints profiles", restore),
	}},
	{Template: "davit.teamClusterRules", Where: "A team's account, in the cluster", Rules: []Rule{
		allow("apiextensions.k8s.io", "customresourcedefinitions", "get"),
	}},
	{Template: "davit.allObjectsRules", Where: "Cluster, with `rbac.allNamespaces`", Rules: []Rule{
		allow("*", "*", "get list create update patch"),
		allow("rbac.authorization.k8s.io", "roles clusterroles", "bind escalate"),
	}},
	{Template: "davit.viewRules", Where: "`view`, `edit` and `admin`, with `tenants`", Rules: []Rule{
		allow(kanister, "actionsets blueprints profiles", "get list watch"),
		allow(davit, "schedules backups logpages", "get list watch"),
		allow(coordination, "leases", "get").on(LeaseName),
	}},
	{Template: "davit.editRules", Where: "`edit` and `admin`, with `tenants`", Rules: []Rule{
		allow(kanister, "actionsets blueprints profiles", "create update patch delete deletecollection"),
		allow(davit, "schedules backups", "create update patch delete deletecollection"),
		// The commands that import, adopt and prune write it.
		allow(davit, "schedules/status backups/status", "update patch"),
	}},
	{Template: "davit.snapshotContentRules", Where: "Cluster, with `rbac.volumeSnapshotContents`", Rules: []Rule{
		allow(snapshots, "volumesnapshotclasses", "get"),
		allow(snapshots, "volumesnapshotcontents", "get create delete"),
	}},
	{Template: "davit.nodePodRules", Where: "Node namespace, with `diagnostics.nodeAccess.enabled`", Rules: []Rule{
		allow(core, "pods", "get list create delete deletecollection"),
		allow(core, "pods/exec", "get create"),
	}},
	{Template: "davit.nodeReadRules", Where: "Cluster, with `diagnostics.nodeAccess.enabled`", Rules: []Rule{
		allow(core, "nodes", "get list").alsoIn(metrics),
	}},
	{Template: "davit.agentRules", Where: "The diagnostics agent's account, in its namespace", Rules: []Rule{
		allow(core, "events", "create"),
		// These two are for DIAGNOSTIC_PROFILE.
		allow(core, "secrets", "get"),
		allow(kanister, "profiles", "get"),
	}},
	{Template: "davit.agentClusterRules", Where: "The diagnostics agent's account, in the cluster", Rules: []Rule{
		allow(core, "namespaces nodes pods pods/log events services persistentvolumeclaims", "get list"),
		allow(apps, "deployments statefulsets daemonsets replicasets", "get list"),
		allow("batch", "jobs cronjobs", "get list"),
		allow("policy", "poddisruptionbudgets", "get list"),
		allow(metrics, "nodes pods", "list"),
		allow(kanister, "actionsets", "get list"),
		// The rest are for SMI and OSM in COLLECTOR_LIST.
		allow("access.smi-spec.io", "traffictargets", "list"),
		allow("specs.smi-spec.io", "httproutegroups tcproutes udproutes", "list"),
		allow("split.smi-spec.io", "trafficsplits", "list"),
		allow("config.openservicemesh.io", "meshconfigs meshrootcertificates", "list"),
		allow("policy.openservicemesh.io", "egresses ingressbackends retries upstreamtrafficsettings", "list"),
	}},
}

// A role that a user wrote, perhaps for Kanister, may grant less than the chart does.
// These are the rights that it cannot do without, which davit doctor checks.
var (
	// OperatorMinimum is needed in the operator's own namespace.
	OperatorMinimum = []Rule{
		allow(kanister, "actionsets", "get list watch update patch"),
		allow(davit, "backups", "get list watch create patch delete"),
		allow(davit, "backups/status", "update"),
		allow(davit, "logpages", "list create patch"),
		allow(kanister, "blueprints", "get list watch"),
		allow(kanister, "profiles", "get"),
		allow(core, "secrets configmaps", "get watch").on("davit-config"),
		allow(core, "events", "create"),
		allow(coordination, "leases", "get update").on(LeaseName),
	}
	// TeamMinimum is what a team's account needs besides PhasesMinimum.
	TeamMinimum = []Rule{allow(kanister, "blueprints profiles", "get")}
	// PhasesMinimum is needed in each namespace where phases run.
	PhasesMinimum = []Rule{
		allow(core, "pods", "get list create delete"),
		allow(core, "pods/exec", "create"),
		allow(core, "pods/log", "get"),
		allow(core, "secrets", "get create delete"),
		allow(core, "configmaps", "get"),
		allow(apps, "statefulsets deployments", "get"),
		allow(apps, "replicasets", "list"),
		allow(core, "persistentvolumeclaims", "get"),
	}
)
