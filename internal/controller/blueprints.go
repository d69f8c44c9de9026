package controller

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/blueprint"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// maxFindings bounds the events of one version of a Blueprint.
const maxFindings = 20

// blueprintReconciler reports a Blueprint's mistakes when it is applied, not on the day that it is needed.
type blueprintReconciler struct {
	*term
	seen map[string]types.UID
}

func (t *term) registerBlueprints(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Blueprint{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(&blueprintReconciler{term: t, seen: map[string]types.UID{}})
}

func (r *blueprintReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var source v1alpha1.Blueprint
	if err := r.cached.Get(ctx, request.NamespacedName, &source); err != nil {
		delete(r.seen, request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if r.seen[source.Name] != source.UID {
		r.seen[source.Name] = source.UID
		r.events.Event(&source, corev1.EventTypeNormal, "Added", "Added blueprint "+source.Name)
	}
	var problems []blueprint.Problem
	for _, name := range slices.Sorted(maps.Keys(source.Actions)) {
		_, found := blueprint.Compile(name, source.Actions[name], r.functions)
		problems = append(problems, found...)
	}
	for _, problem := range problems[:min(len(problems), maxFindings)] {
		r.events.Event(&source, corev1.EventTypeWarning, string(v1alpha1.ReasonInvalidBlueprint), problem.Err.At("%s", problem.Path).Error())
	}
	return reconcile.Result{}, nil
}
