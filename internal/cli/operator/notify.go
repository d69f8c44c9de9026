package operator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/davit/davit/internal/backup/notice"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/session"
)

const (
	// trialPatience covers a change of leader, the turn behind other messages, and the POST itself.
	trialPatience = time.Minute
	trialPoll     = 250 * time.Millisecond
)

type notifyOptions struct {
	*session.Session
}

// NewNotifyCommand returns davit notify.
func NewNotifyCommand(s *session.Session) *cobra.Command {
	const example = "  davit notify test -n kanister"
	o := &notifyOptions{Session: s}
	cmd := &cobra.Command{Use: "notify", Short: "Try the notifications of faults", Example: example}
	cmd.AddCommand(&cobra.Command{
		Use:   "test",
		Short: "Have the operator send a test message",
		Long: `Have the operator post one message to notifyURL, and exit 1 unless the receiver
takes it. The operator sends it as it would a fault's, so this also tries its
proxy, its certificates and its network. It is not repeated.`,
		Example: example,
		Args:    cobra.NoArgs,
		RunE:    session.Run(o.run),
	})
	return cmd
}

func (o *notifyOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	if err := cluster.RequireOperator(ctx); err != nil {
		return err
	}
	if home := cluster.OperatorNamespace(ctx); home != cluster.Namespace {
		return fmt.Errorf("notifications are set for the whole operator; its admin can try them with -n %s", home)
	}
	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	receiver, err := receiverInForce(ctx, cluster)
	if err == nil {
		err = askForTrial(ctx, cluster)
	}
	switch {
	case err == nil:
		o.Out.Linef("%s took the operator's test message.", receiver)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the operator has not answered within %s; run davit doctor -n %s",
			trialPatience, cluster.Namespace)
	}
	return err
}

// receiverInForce returns the masked URL, once the operator has seen an edit that was made a moment ago.
func receiverInForce(ctx context.Context, cluster *connect.Cluster) (string, error) {
	var report *config.Report
	err := wait.PollUntilContextCancel(ctx, trialPoll, true, func(ctx context.Context) (seen bool, err error) {
		stored := config.Read(ctx, cluster.Client.CoreV1(), cluster.Namespace)
		report, err = cluster.Settings(ctx)
		// Someone who may not read the settings tries those in force.
		return err == nil && (stored.Err != nil || report.Latest() == stored.Source), err
	})
	if err != nil {
		return "", err
	}
	if report.IsRejected() {
		return "", fmt.Errorf("the operator has rejected %s: %s", report.Rejected.Source, report.Rejected.Cause)
	}
	if receiver := report.Value(config.NotifyKey); receiver != "" {
		return receiver, nil
	}
	unset := fmt.Sprintf("%s is not set; put it into the Secret %s in namespace %q",
		config.NotifyKey, config.Name, cluster.Namespace)
	if report.Hidden != nil {
		unset += ", which hides the ConfigMap"
	}
	return "", errors.New(strings.Join(append([]string{unset}, report.Warnings...), "\n"))
}

// askForTrial asks whenever no request is there, since a new report or another's request may replace this one.
func askForTrial(ctx context.Context, cluster *connect.Cluster) error {
	id := strings.ToLower(rand.Text())
	request := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, notice.TrialAnnotation, id)
	configMaps := cluster.Client.CoreV1().ConfigMaps(cluster.Namespace)
	return wait.PollUntilContextCancel(ctx, trialPoll, true, func(ctx context.Context) (bool, error) {
		published, err := configMaps.Get(ctx, config.ReportName, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if published.Annotations[notice.AnsweredAnnotation] == id {
			if problem := published.Annotations[notice.ProblemAnnotation]; problem != "" {
				return false, errors.New("the test message did not arrive: " + problem)
			}
			return true, nil
		}
		if published.Annotations[notice.TrialAnnotation] == "" {
			_, err = configMaps.Patch(ctx, config.ReportName, types.MergePatchType, request, metav1.PatchOptions{})
		}
		return false, err
	})
}
