package fetch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/remote"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/functions/backups"
	"github.com/davit/davit/internal/runtime/pod"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	pollPause = 300 * time.Millisecond
	// closePatience is how long Close waits to see the pod go.
	closePatience = 30 * time.Second
	// keepSet leaves the set for a while, as a trace of who read what.
	keepSet = time.Hour
)

// Pod is a running pod that can read the parts for which it was opened.
type Pod struct {
	cluster         *connect.Cluster
	dialer          *remote.Dialer
	set             *cr.ActionSet
	namespace, name string
	// snapshots are in the order in which the pod numbers them.
	snapshots []cr.Receipt

	stopRenewing context.CancelFunc
	renewer      sync.WaitGroup
}

// Open starts a pod and waits until it runs. It tells note what it waits for. The caller must close the pod.
func Open(
	ctx context.Context, cluster *connect.Cluster, b *davit.Backup, parts []Part, how Access, note func(text string),
) (*Pod, error) {
	action, err := how.Action("open", b)
	if err != nil {
		return nil, err
	}
	p := &Pod{cluster: cluster, namespace: cmp.Or(action.Options[backup.PodNamespaceOption], cluster.Namespace)}
	for _, part := range parts {
		if part.IsVolume() {
			p.snapshots = append(p.snapshots, part.Receipt)
		}
	}
	if len(p.snapshots) > 0 {
		// Receipts always encode.
		text, _ := json.Marshal(p.snapshots)
		action.Options[snapshotsOption] = string(text)
	}
	p.dialer, err = cluster.Dialer()
	if err != nil {
		return nil, err
	}
	err = cluster.RequireOperator(ctx)
	if err != nil {
		return nil, err
	}
	set := NewSet(cluster.Namespace, "open-", keepSet, action)
	set.Spec.ServiceAccountName = cluster.InheritAccount(ctx, b.Spec.ServiceAccountName)
	backup.NameBackups(set, b)
	// Ctrl-C must not leave a set of which this program has not heard.
	p.set, err = cluster.Sets(set.Namespace).Create(context.WithoutCancel(ctx), set, metav1.CreateOptions{})
	if err != nil {
		return nil, connect.Explain(err, cluster.Namespace)
	}
	err = p.await(ctx, note)
	if err != nil {
		return nil, errors.Join(err, p.Close(ctx))
	}
	renewing, stop := context.WithCancel(ctx)
	p.stopRenewing = stop
	p.renewer.Go(func() { p.renew(renewing) })
	return p, nil
}

// look returns the set and its pods as they are now. The set is nil if it is gone.
func (p *Pod) look(ctx context.Context) (*cr.ActionSet, []corev1.Pod, error) {
	set, err := access.Retry(ctx, func() (*cr.ActionSet, error) {
		return p.cluster.Sets(p.set.Namespace).Get(ctx, p.set.Name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		set, err = nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	own := metav1.ListOptions{LabelSelector: davit.SetUIDLabel + "=" + string(p.set.UID)}
	pods, err := access.Retry(ctx, func() (*corev1.PodList, error) {
		return p.cluster.Client.CoreV1().Pods(p.namespace).List(ctx, own)
	})
	if err != nil {
		return set, nil, err
	}
	return set, pods.Items, nil
}

func (p *Pod) await(ctx context.Context, note func(string)) error {
	noted := ""
	err := wait.PollUntilContextCancel(ctx, pollPause, true, func(ctx context.Context) (bool, error) {
		set, pods, err := p.look(ctx)
		switch {
		case err != nil:
			return false, err
		case set == nil:
			return false, fmt.Errorf("the set %s was deleted before its pod ran", p.set.Name)
		case backup.IsFinished(set):
			return false, errors.New(Failure(set, 0))
		case len(pods) > 0 && slices.ContainsFunc(pods[0].Status.ContainerStatuses, isMainRunning):
			p.name = pods[0].Name
			return true, nil
		}
		cause := obstacle(set, pods)
		if cause != "" && cause != noted {
			noted = cause
			note(cause)
		}
		return false, nil
	})
	return cmp.Or(context.Cause(ctx), err)
}

func isMainRunning(status corev1.ContainerStatus) bool {
	return status.Name == pod.MainContainer && status.State.Running != nil
}

// obstacle says what keeps the pod from running, if that is more than the usual start.
func obstacle(set *cr.ActionSet, pods []corev1.Pod) string {
	if set.Status != nil && len(set.Status.Actions) > 0 && set.Status.Actions[0].Waiting != nil {
		return set.Status.Actions[0].Waiting.Message
	}
	for _, waiting := range pods {
		for _, condition := range waiting.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return condition.Message
			}
		}
		for _, status := range slices.Concat(waiting.Status.InitContainerStatuses, waiting.Status.ContainerStatuses) {
			if status.State.Waiting != nil && status.State.Waiting.Message != "" {
				return status.State.Waiting.Message
			}
		}
	}
	return ""
}

// renew keeps the pod until ctx ends. Three renewals in a row may fail.
func (p *Pod) renew(ctx context.Context) {
	const pause = backups.Idle / 5
	ticker := time.NewTicker(pause)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		try, cancel := context.WithTimeout(ctx, pause)
		// If the pod ends for want of renewals, the transfer itself fails.
		_ = p.run(try, backups.RenewCommand(), io.Discard)
		cancel()
	}
}

// Close ends the pod and waits until it is gone, also after ctx has ended.
func (p *Pod) Close(ctx context.Context) error {
	if p.stopRenewing != nil {
		p.stopRenewing()
		p.renewer.Wait()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closePatience)
	defer cancel()
	err := p.end(ctx)
	if err == nil {
		err = wait.PollUntilContextCancel(ctx, pollPause, true, func(ctx context.Context) (bool, error) {
			set, pods, err := p.look(ctx)
			return (set == nil || backup.IsFinished(set)) && len(pods) == 0, err
		})
	}
	if err != nil {
		return fmt.Errorf("the pod of the set %s was not seen to go, but ends by itself: %w", p.set.Name, err)
	}
	return nil
}

// end lets a running pod exit, so that its set completes. Otherwise it cancels the set.
func (p *Pod) end(ctx context.Context) error {
	if p.name != "" {
		try, cancel := context.WithTimeout(ctx, closePatience/3)
		defer cancel()
		err := p.run(try, backups.ReleaseCommand(), io.Discard)
		// The container's end can overtake the command that causes it.
		_, ran := errors.AsType[*commandError](err)
		if err == nil || ran {
			return nil
		}
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"cancel":true}}`, p.set.UID)
	_, err := p.cluster.Sets(p.set.Namespace).Patch(ctx, p.set.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// commandError is the failure of a command that ran.
type commandError struct {
	code  int
	lines []string
}

func (e *commandError) Error() string {
	text := strings.Join(e.lines, "\n")
	const killed = 137
	switch {
	case e.code == killed:
		return "the command in the pod was killed; the pod ran out of memory, or was ended"
	case text == "":
		return fmt.Sprintf("the command in the pod ended with exit code %d", e.code)
	case strings.Contains(text, "wrong password"):
		return text + "\nName the Secret that has the repository's password with --password-secret."
	}
	return text
}

// run returns nil only if the command has exited 0, and all that it printed is written.
func (p *Pod) run(ctx context.Context, command []string, stdout io.Writer) error {
	request := remote.Request{Namespace: p.namespace, Pod: p.name, Container: pod.MainContainer, Command: command}
	conn, err := p.dialer.Dial(ctx, request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("exec in pod %s/%s: %w", p.namespace, p.name, err))
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var said complaints
	err = conn.Stream(stdout, &said)
	exit, exited := errors.AsType[*remote.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exited:
		return &commandError{code: exit.Code, lines: said.lines}
	}
	return err
}

// complaints keeps the last lines of a command's stderr that are meant for people.
type complaints struct {
	partial []byte
	lines   []string
}

func (c *complaints) Write(text []byte) (int, error) {
	const keptLines, longestLine = 5, 2 << 10
	for piece := range bytes.Lines(text) {
		c.partial = append(c.partial, piece[:min(len(piece), longestLine-len(c.partial))]...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			continue
		}
		line := strings.TrimSpace(string(c.partial))
		c.partial = c.partial[:0]
		if line != "" && !strings.HasPrefix(line, "###") && !strings.HasPrefix(line, "davit-restic: ") {
			c.lines = append(c.lines[max(0, len(c.lines)-keptLines+1):], strings.TrimPrefix(line, "Error: "))
		}
	}
	return len(text), nil
}
