package notifier

import (
	"context"
	"fmt"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/davit/davit/internal/backup/notice"
	"github.com/davit/davit/internal/base/config"
)

// Tester answers davit notify test.
type Tester struct {
	Namespace  string
	ConfigMaps corev1client.ConfigMapInterface
	Sender     *Sender
	Log        *logrus.Entry

	// A new report wipes the annotations, and the command then asks again. It gets the same answer.
	lastID, lastProblem string
}

// Run answers until ctx ends.
func (t *Tester) Run(ctx context.Context) {
	config.Follow(ctx, config.ReportName, t.ConfigMaps.Watch, func() {
		if err := t.answer(ctx); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			t.Log.WithError(err).Warn("Could not answer davit notify test")
		}
	})
}

func (t *Tester) answer(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		published, err := t.ConfigMaps.Get(ctx, config.ReportName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		id := published.Annotations[notice.TrialAnnotation]
		if id == "" {
			return nil
		}
		if id != t.lastID {
			t.lastID = id
			t.lastProblem = ""
			if err := t.Sender.send(ctx, notice.OfTrial(t.Namespace, fmt.Sprintf("%.64s", id))); err != nil {
				t.lastProblem = err.Error()
			}
		}
		delete(published.Annotations, notice.TrialAnnotation)
		published.Annotations[notice.AnsweredAnnotation] = id
		published.Annotations[notice.ProblemAnnotation] = t.lastProblem
		_, err = t.ConfigMaps.Update(ctx, published, metav1.UpdateOptions{})
		return err
	})
}
