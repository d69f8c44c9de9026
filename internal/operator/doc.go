// Package operator wires the reconcilers together, and runs them while this
// replica holds the lease. Each reconciler has a folder of its own:
//
//	actionset  starts, stops, holds and expires ActionSets
//	blueprint  reports the mistakes in a Blueprint
//	inventory  keeps the list of Backups
//	schedule   creates and prunes the sets of a Schedule
//	settings   puts davit-config in force
//	sweep      removes pods and Secrets that no run needs
//
// # Namespaces
//
// Each namespace that is served has a space: its own cache, reconcilers and workers. So no key
// needs a namespace, and no decision can see another team's objects. The operator's own
// namespace always has one. Package tenancy opens and closes those of teams.
//
// # Leadership
//
// A replica is in one of four states:
//
//	starting --CRDs served--> standby --lease acquired--> leading --signal--> stopping
//	                             ^                           |
//	                             +--------lease lost---------+
//
// Starting: it serves its probes, and waits for the CRDs. It is not ready yet.
//
// Standby: it is ready, and tries to acquire the lease. It has no cache and does not act.
//
// Leading: it builds new spaces, with new caches and new reconcilers. Nothing
// that it knew of runs as an earlier leader is used again.
//
// The lease counts as lost 12 seconds after its last renewal. Another replica may take
// it after 15. On a loss, every run is abandoned at once, and its commands go on for the
// next leader to attach to. Should two replicas still act together, only one can
// store a run's next step, since each write is conditional on the set's version.
//
// Stopping: the reconcilers stop, then the runs. The lease is renewed until they
// have, and is then released, so that a standby need not wait for it to expire.
package operator
