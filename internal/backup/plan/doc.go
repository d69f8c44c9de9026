// Package plan makes a Schedule's decisions, from the Schedule, its sets, the Backups and the time.
// It keeps nothing in memory, so it decides the same after a restart. Package operator/schedule acts.
//
// A slot is due from its time until the next one. Then it goes one of three ways:
//
//	due ──▶ started    its set exists; the set's name derives from the slot
//	 ├────▶ dropped    it is past startingDeadlineSeconds
//	 └────▶ skipped    the next slot came while it waited
//
// A backup expires when no rule keeps it. Then:
//
//	expired ──▶ held        the Schedule is suspended, has a mistake, or was edited within a day
//	   ├──────▶ refused     its delete would hit a kept backup
//	   ├──────▶ forgotten   a newer backup has written all of its objects
//	   └──────▶ deleted     by one set at a time, the oldest first; a failed try is repeated ever later
//
// With copyTo, each available backup that has no second copy gets a set that makes one. Those tries are
// repeated in the same way. A copy expires by the same rules, counted by itself, and never before its original.
//
// Each of four topics (backup, lost, drill and copy) has at most one fault. A round begins and ends it, and the
// operator's notifier tells it:
//
//	none ──▶ lasting ──▶ lasting, told
//	            │              │
//	            ▼              ▼
//	          ended       ended, told ──▶ none, once its end is told
//
// A lasting fault takes each new cause, and is not told again. A new fault replaces one that has ended.
package plan
