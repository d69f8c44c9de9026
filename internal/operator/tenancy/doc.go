// Package tenancy decides which teams' namespaces this operator serves.
//
// A namespace is enrolled by name or by its labels. Several operators may enrol one, so an operator
// serves it only while it holds its claim. Package claim has the format.
//
//	enrolled --claim taken--> served --no longer enrolled--> draining --idle, or wanted--> claim given up
//	   ^                        |
//	   +------claim lost--------+
//
// Enrolled: the operator waits for the claim. It takes one that is absent or its own at once. It takes
// another's once that operator has not stood behind it for 30 seconds, and until then marks it as wanted.
//
// Served: every reconciler runs. The operator watches the claim, and abandons the runs if it goes.
//
// Draining: only the sets that have started go on. If another operator wants the namespace, they are
// left to it as to a new leader.
//
// A namespace that is being deleted is not served, and its sets lose their finalizers.
//
// The claim keeps locks and retention in one process. That nothing runs twice does not depend on it,
// since each step of a run is a conditional write.
package tenancy
