// Package blueprint reports a Blueprint's mistakes as events when it is applied,
// long before the day that it is needed. It changes nothing.
package blueprint

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/engine/lint"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// maxFindings bounds the events for one version of a Blueprint.
const maxFindings = 20

var eventOfSeverity = map[lint.Severity]struct{ kind, reason string }{
	lint.Error:   {corev1.EventTypeWarning, string(v1alpha1.ReasonInvalidBlueprint)},
	lint.Warning: {corev1.EventTypeWarning, "SuspectBlueprint"},
	lint.Note:    {corev1.EventTypeNormal, "BlueprintAdvice"},
}

// Reconciler checks each new version of a Blueprint.
type Reconciler struct {
	Client    client.Reader
	Functions function.Catalog
	Events    record.EventRecorder

	// checked has the version of each Blueprint that was last checked, by name.
	// It needs no lock, since the reconciler has one worker.
	checked map[string]version
}

type version struct {
	uid        types.UID
	generation int64
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var blueprint v1alpha1.Blueprint
	if err := r.Client.Get(ctx, request.NamespacedName, &blueprint); err != nil {
		delete(r.checked, request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	earlier, current := r.checked[blueprint.Name], version{blueprint.UID, blueprint.Generation}
	if earlier == current {
		return reconcile.Result{}, nil
	}
	if r.checked == nil {
		r.checked = map[string]version{}
	}
	r.checked[blueprint.Name] = current
	if earlier.uid != current.uid {
		// This event is Kanister's.
		r.Events.Event(&blueprint, corev1.EventTypeNormal, "Added", "Added blueprint "+blueprint.Name)
	}
	findings := lint.Blueprint(&blueprint, r.Functions)
	for _, finding := range findings[:min(len(findings), maxFindings)] {
		event := eventOfSeverity[finding.Severity]
		r.Events.Event(&blueprint, event.kind, event.reason, finding.String())
	}
	return reconcile.Result{}, nil
}
