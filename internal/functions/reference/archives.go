package reference

var archives = Family{
	Title: "A namespace's objects",
	Notes: []string{
		"Both run in the operator. " +
			"The page of the Blueprint `builtin/objects` says what is saved, and how it comes back.",
	},
	Entries: []Entry{{
		Name:   "BackupObjects",
		Rights: "`list` on each chosen kind; `get` on the namespace, and on the CRDs of its custom resources",
		Resume: "It is repeated.", TestedAgainst: "A real cluster and MinIO",
		Outputs: []Output{
			{"path", "The archive's path."}, {"sha256", "Its checksum."}, {"count", "How many objects it has."},
		},
		Example: `
namespace: "{{ .Namespace.Name }}"
exclude: [secrets]`,
	}, {
		Name:   "RestoreObjects",
		Rights: "`get`, `list`, `create`, `update` and `patch` on each kind in the archive",
		Resume: "It goes on with the objects that are missing.", TestedAgainst: "A real cluster and MinIO",
		Outputs: []Output{
			{"namespace", "Where the objects are."}, {"count", "How many of the archive's the call has dealt with."},
			{"judged", "With `dryRun`, how many of those the API server could judge."},
		},
		Example: `
path: "{{ .ArtifactsIn.objects.KeyValue.path }}"
sha256: "{{ .ArtifactsIn.objects.KeyValue.sha256 }}"`,
	}},
}
