// Package actionset reconciles ActionSets. It hands each unfinished set to the
// engine, stores the run in the set's status, and deletes finished sets at their TTL.
// A reconcile never waits for a phase: each run has a goroutine of its own.
//
// # A set as the reconciler sees it
//
//	new --------> running ------> cleaned up ------> deleted
//	 |             ^   |
//	 +--> held ----+   +--> (the operator stops) --> running, in the next leader
//
// New: the set has no status, or the state pending.
//
// Held: the set must wait, and its status says why. It may be a copy of a set that
// has run, the CRDs may be too old to store a run, or no davit-config has been usable yet.
// A team's set also waits for room at the gate.
// Otherwise only old CRDs hold a set that has started, or that is cancelled or being deleted.
//
// Running: a goroutine of this process has the set. The reconciler only passes on a
// cancellation or a deletion. When the goroutine ends, the set is reconciled again,
// and gets a new one unless it is cleaned up.
//
// Cleaned up: the set is complete or failed, and its finalizer is gone. The cache keeps
// only a summary of it, and it costs no request until its TTL ends.
//
// # Writes
//
// Each write of a status, and the deletion at the TTL, is conditional on the version
// of the set that was read. So a stale cache, or a former leader, changes nothing.
package actionset
