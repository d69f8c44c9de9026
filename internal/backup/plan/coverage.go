package plan

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup/application"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func (r *Round) setCovered() {
	namespace := application.NamespaceOf(r.Schedule)
	switch checked := r.Status.CoverageCheck; {
	case namespace == "" || checked == nil:
		meta.RemoveStatusCondition(&r.Status.Conditions, davit.ConditionCovered)
	case checked.Problem != "":
		r.setCondition(davit.ConditionCovered, metav1.ConditionUnknown, "CheckFailed", checked.Problem)
	case len(checked.Uncovered) > 0:
		r.setFalse(davit.ConditionCovered, "NotCovered", "nothing backs up %s; run davit protect %s",
			strings.Join(checked.Uncovered, ", "), namespace)
	default:
		r.setTrue(davit.ConditionCovered, "AllCovered", "")
	}
}
