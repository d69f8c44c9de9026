// Package notifier tells notifyURL of the Schedules' faults. Package backup/plan has their states.
//
// What is still to be told is in each Schedule's status, so it outlasts a restart. A message is noted there
// once the receiver has taken it. An operator that dies between the two sends it again, with the same ID.
//
// Each namespace has one Notifier with one worker, and all share the Sender. No backup waits for either.
package notifier
