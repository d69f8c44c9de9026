package notice

// davit notify test and the operator talk through annotations of the ConfigMap davit-config-status.
// So the message takes the operator's own way, and only who may edit that ConfigMap can have one sent.
const (
	// TrialAnnotation holds the ID of the message that is asked for. The operator removes it as it answers.
	TrialAnnotation = "davit.dev/notify-test"
	// AnsweredAnnotation holds the ID of the latest that the operator has tried.
	AnsweredAnnotation = "davit.dev/notify-test-answered"
	// ProblemAnnotation says why that one did not arrive. It is empty if it did.
	ProblemAnnotation = "davit.dev/notify-test-problem"
)
