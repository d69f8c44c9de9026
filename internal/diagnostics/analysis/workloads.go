package analysis

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// counts has the fields by which the kinds of workload say how many pods they have and want.
type counts struct {
	Spec struct {
		Replicas int32 `json:"replicas"`
		Suspend  bool  `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Replicas   int32              `json:"replicas"`
		Scheduled  int32              `json:"currentNumberScheduled"`
		Desired    int32              `json:"desiredNumberScheduled"`
		Active     int32              `json:"active"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (j Judge) ofWorkload(ctx context.Context, object *unstructured.Unstructured) ([]bundle.Finding, error) {
	if OutlineWorkload(object).stopped {
		return j.ofStopped(ctx, object)
	}
	return apply(object, func(c *counts) []bundle.Finding { return j.ofCreation(object, c) })
}

// refusedPod matches the words around the API server's reason, which name a different pod each time.
var refusedPod = regexp.MustCompile(`(?s)^.*?[pP]ods? "[^"]*" is (forbidden|invalid): |^Error creating: `)

func (j Judge) ofCreation(object *unstructured.Unstructured, c *counts) []bundle.Finding {
	message := j.creationFailure(object.GetKind(), c)
	if message == "" {
		return nil
	}
	why := refusedPod.ReplaceAllString(message, "")
	// What a quota was asked for differs between the workloads that it stops.
	cause, _, _ := strings.Cut(why, ", requested: ")
	finding := bundle.Finding{
		Fault: CannotCreatePods, Severity: bundle.Critical,
		Summary:  j.title(fmt.Sprintf("%s %s cannot create pods", object.GetKind(), object.GetName()), why),
		NextStep: "Meet the quota or the admission rule, or create what is missing. Kubernetes tries again by itself.",
		Ties:     bundle.Ties{Cause: cause},
	}
	if owner := metav1.GetControllerOf(object); owner != nil {
		finding.Ties.Follows = []bundle.Link{link(CannotCreatePods, owner.Kind, object.GetNamespace(), owner.Name)}
	}
	return []bundle.Finding{finding}
}

func (j Judge) creationFailure(kind string, c *counts) string {
	ended := false
	for _, condition := range c.Status.Conditions {
		if condition.Status != metav1.ConditionTrue {
			continue
		}
		if condition.Type == "ReplicaFailure" && condition.Reason == "FailedCreate" {
			return condition.Message
		}
		ended = ended || condition.Type == "Complete" || condition.Type == "Failed"
	}
	// These kinds have no such condition, and tell only in events.
	lacksPods := map[string]bool{
		"StatefulSet": c.Status.Replicas < c.Spec.Replicas,
		"DaemonSet":   c.Status.Scheduled < c.Status.Desired,
		"Job":         c.Status.Active == 0 && !ended && !c.Spec.Suspend,
	}
	failed := j.lastEvent(func(e bundle.Moment) bool { return e.Reason == "FailedCreate" })
	created := j.lastEvent(func(e bundle.Moment) bool { return e.Reason == "SuccessfulCreate" })
	if !lacksPods[kind] || created.At.After(failed.At) {
		return ""
	}
	return failed.Message
}

// ofStopped judges a workload that is at zero, and has Davit's mark.
func (j Judge) ofStopped(ctx context.Context, object *unstructured.Unstructured) ([]bundle.Finding, error) {
	marks := object.GetAnnotations()
	count, held := marks[davit.HeldAnnotation]
	if !held {
		count, _, _ = strings.Cut(marks[davit.ScaledFromAnnotation], " ")
	}
	if count == "0" {
		return nil, nil // It had no replicas before either.
	}
	actions, all, err := j.Around.Actions(ctx, object.GetNamespace())
	if slices.ContainsFunc(actions, func(action Action) bool { return action.worksOn(object) }) {
		return nil, nil
	}
	name := object.GetKind() + " " + object.GetName()
	stopper := marks[davit.StoppedByAnnotation]
	scale := fmt.Sprintf("kubectl scale -n %s %s/%s --replicas=%s",
		object.GetNamespace(), strings.ToLower(object.GetKind()), object.GetName(), cmp.Or(count, "COUNT"))
	finding := bundle.Finding{
		Fault: LeftAtZero, Severity: bundle.Critical,
		Summary:  fmt.Sprintf("Davit's action %q left %s at zero replicas.", stopper, name),
		Evidence: []string{"No unfinished ActionSet works on it."},
		NextStep: "The data may be half restored, so run the action again. If the data is whole: " + scale,
		Ties:     bundle.Ties{Explains: []bundle.Link{{Subject: stopOf(subjectOf(object), stopper)}}},
	}
	if !all {
		finding.Evidence = []string{"Not every namespace's ActionSets could be read, so one may still work on it."}
	}
	switch {
	case held:
		finding.Severity = bundle.Warning
		finding.Summary = fmt.Sprintf("A restore holds %s at zero replicas.", name)
		finding.NextStep = "A stopped clone is held on purpose. If a restore has failed, run it again. " +
			"If the data is whole: " + scale
	case workload.Scaler{Action: stopper}.FirstCount(object) == 0:
		finding.Severity = bundle.Warning
		finding.Evidence = append(finding.Evidence, "Something else has set its count since, perhaps on purpose.")
	}
	return []bundle.Finding{finding}, err
}

// stopOf stands for one action's stop of a workload.
func stopOf(stopped bundle.Subject, action string) bundle.Subject {
	stopped.Kind = strings.ToLower(stopped.Kind)
	stopped.Name += "/" + action
	return stopped
}

func (a Action) worksOn(object *unstructured.Unstructured) bool {
	is := func(kind, namespace, name string) bool {
		return strings.EqualFold(kind, object.GetKind()) &&
			namespace == object.GetNamespace() && name == object.GetName()
	}
	hasStopped := func(w v1alpha1.StoppedWorkload) bool { return is(w.Kind, w.Namespace, w.Name) }
	if is(a.target.Kind, a.target.Namespace, a.target.Name) || slices.ContainsFunc(a.stopped, hasStopped) {
		return true
	}
	marks := object.GetAnnotations()
	_, held := marks[davit.HeldAnnotation]
	// An action on another workload may have the name of the one that stopped this.
	_, onWorkload := workload.Kinds[strings.ToLower(a.target.Kind)]
	mayHaveStopped := !onWorkload && a.name == marks[davit.StoppedByAnnotation]
	return slices.Contains(a.namespaces, object.GetNamespace()) && (held && a.restores || mayHaveStopped)
}
