package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/rbac"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// How the chart marks the operator.
const (
	OperatorSelector = "app.kubernetes.io/name=davit,app.kubernetes.io/component=operator"
)

// ErrNoOperator means that nothing would run an ActionSet in the namespace.
var ErrNoOperator = errors.New("no Davit operator runs")

// OperatorPods lists the operator's pods in a namespace; "" means all.
func (c *Cluster) OperatorPods(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: OperatorSelector})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// Leader names the replica that holds the operator's lease, or is empty.
func (c *Cluster) Leader(ctx context.Context) (string, error) {
	lease, err := c.Client.CoordinationV1().Leases(c.Namespace).Get(ctx, rbac.LeaseName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil || lease.Spec.HolderIdentity == nil:
		return "", err
	}
	return *lease.Spec.HolderIdentity, nil
}

// RequireOperator returns ErrNoOperator if it can tell that none serves the namespace.
// Someone who may not look is given the benefit of the doubt.
func (c *Cluster) RequireOperator(ctx context.Context) error {
	home := c.OperatorNamespace(ctx)
	pods, err := c.OperatorPods(ctx, home)
	lease, leaseErr := c.readLease(ctx)
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsForbidden(leaseErr) || len(pods) > 0:
		return nil
	case err != nil:
		return err
	case leaseErr == nil && isHeldOutsideCluster(lease):
		return nil
	}
	fix := "pass a served namespace with -n, enrol this one in the chart's tenants, or use davit run --embedded"
	if namespaces := c.operatorNamespaces(ctx); len(namespaces) > 0 {
		fix = "pass -n with a namespace that has one: " + strings.Join(namespaces, ", ") +
			"; or enrol this one in the chart's tenants"
	}
	return fmt.Errorf("%w in namespace %q; %s", ErrNoOperator, home, fix)
}

// isHeldOutsideCluster recognises an operator without a pod by the capitals in its random name.
func isHeldOutsideCluster(lease *coordinationv1.Lease) bool {
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	return holder != strings.ToLower(holder)
}

// Settings reads the report that the operator publishes on its settings.
func (c *Cluster) Settings(ctx context.Context) (*config.Report, error) {
	home := c.OperatorNamespace(ctx)
	published, err := c.Client.CoreV1().ConfigMaps(home).Get(ctx, config.ReportName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the operator in namespace %q has not published its settings yet; run davit doctor if that lasts", home)
	}
	if err != nil {
		return nil, err
	}
	report := &config.Report{}
	if err := json.Unmarshal([]byte(published.Data[config.ReportKey]), report); err != nil {
		return nil, fmt.Errorf("the ConfigMap %s holds no report: %w; restart the operator, which writes it anew", config.ReportName, err)
	}
	if report.Version != config.ReportVersion {
		return nil, fmt.Errorf("the operator reports its settings in format %d, and this program reads %d; use the operator's release", report.Version, config.ReportVersion)
	}
	return report, nil
}

// NotReady says why a pod is not ready, or is empty.
func NotReady(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return ""
		}
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	return "it is " + string(pod.Status.Phase) + ", and its readiness probe has not passed"
}

// Images returns the operator's settings kandoImage and toolsImage, as far as the user may learn them.
func (c *Cluster) Images(ctx context.Context) map[string]string {
	images := map[string]string{}
	if lease := c.Claim(ctx); lease != nil {
		images["kandoImage"] = lease.Annotations[davit.KandoImageAnnotation]
		images["toolsImage"] = lease.Annotations[davit.ToolsImageAnnotation]
	}
	if report, err := c.Settings(ctx); err == nil {
		for _, setting := range report.Settings {
			if strings.HasSuffix(setting.Key, "Image") {
				images[setting.Key] = setting.Value
			}
		}
	}
	return images
}
