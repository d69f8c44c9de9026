package reference

const (
	collectResume = "Skips the collectors that had finished, and repeats the others."
	collectTested = "The two-node cluster and Azurite"
)

var bundleOutputs = []Output{
	{"runID", "The bundle's run ID."},
	{"location", "Where the bundle lies, such as `s3://bucket/prefix/run-id`."},
}

var diagnostics = Family{
	Title: "Diagnostics",
	Notes: []string{
		"These write one redacted bundle to the action's Profile; see [Diagnostics](diagnostics.md). Give them all the same `runID`, or none, and end with `ExportDiagnostics`. " +
			"A collector that fails, hangs or is denied leaves a warning in the phase and an entry in the manifest. A phase fails only if its arguments, its run ID or the store do.",
	},
	Entries: []Entry{{
		Name: "CollectObjects",
		Notes: []string{
			"Secrets appear by key name only. The selector does not apply to events, Helm releases and kinds that have no namespace.",
			"The usual kinds include Davit's own, with at most 200 Backups of a namespace.",
		},
		Outputs: bundleOutputs, Resume: collectResume, TestedAgainst: collectTested + "; a stand-in for the metrics API",
		Rights: "`list` on each kind. The chart grants the usual ones in target namespaces; add others with `rbac.extraRules`, and nodes with `rbac.extraClusterRules`.",
		Example: `
namespaces: [shop, billing]
resources: [default, clusters.postgresql.cnpg.io]`,
	}, {
		Name:    "CollectLogs",
		Notes:   []string{"It reads init containers and previous runs too."},
		Outputs: bundleOutputs, Resume: collectResume, TestedAgainst: collectTested,
		Rights: "`list` on pods and `get` on `pods/log`.",
		Example: `
selector: app=db
since: 2h`,
	}, {
		Name:    "CollectExec",
		Notes:   []string{"The command runs in each running pod that matches, by plain exec. At the timeout its output so far is kept, but the command is not stopped."},
		Outputs: bundleOutputs, Resume: collectResume, TestedAgainst: collectTested,
		Rights: "`list` on pods and `create` on `pods/exec`.",
		Example: `
selector: app=db
name: disk
command: [df, -h]`,
	}, {
		Name:    "CollectNodes",
		Notes:   []string{"It starts a privileged pod on each Linux node, tainted and cordoned ones too, and removes it afterwards."},
		Outputs: bundleOutputs, Resume: collectResume, TestedAgainst: collectTested + "; those nodes run no systemd, so their journals are empty",
		Rights: "The chart grants them only with `diagnostics.nodeAccess.enabled: true`.",
		Example: `
logFiles: [/var/log/cloud-init.log]`,
	}, {
		Name:    "CollectNetwork",
		Notes:   []string{"Each target is tried directly, and through the proxy of `davit-config` if that applies to it."},
		Outputs: bundleOutputs, Resume: collectResume, TestedAgainst: collectTested,
		Rights: "None.",
		Example: `
checks: ["dns://db.shop.svc", "tls://s3.example.com:443"]`,
	}, {
		Name:  "ExportDiagnostics",
		Notes: []string{"As the deferPhase, it seals what was collected even when an earlier phase fails. Findings do not fail the phase."},
		Outputs: append([]Output{
			{"findings", "How many verdicts the report has."}, {"incomplete", "How many collectors did not get all that there was."},
		}, bundleOutputs...),
		Resume: "Recognises a bundle that it has sealed.", TestedAgainst: collectTested, Rights: "None.",
		Example: `
runID: case-1234`,
	}},
}
