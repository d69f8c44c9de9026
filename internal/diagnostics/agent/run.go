package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/node"
	"github.com/davit/davit/internal/store/location"
)

// podSelector is how the chart marks the agents.
const podSelector = "app.kubernetes.io/name=davit,app.kubernetes.io/component=agent"

// Runner does one node's share of runs.
type Runner struct {
	// Cluster's namespace is the agent's own.
	Cluster *kubeclient.Cluster
	// Fleet tells this cluster's agents from those of another that share the store.
	Fleet string
	Node  string
	Pod   string
	UID   types.UID
	Paths node.Paths
	Read  node.Reader
	Log   *logrus.Entry
}

type run struct {
	*Runner
	*settings
	id, address string
	log         *logrus.Entry
}

// Run does a run, or what is left of it, and reports how that went in the log and as
// an event of its pod. Its error holds no secret.
func (n *Runner) Run(ctx context.Context, id string) error {
	r := &run{Runner: n, id: id, log: n.Log.WithField(fieldRunID, id)}
	err := r.execute(ctx)
	if err == nil {
		// Tools that drive Periscope look for this line.
		r.log.WithField("Location", r.address).Info("Completed Periscope run " + id)
		r.announce(ctx, corev1.EventTypeNormal, "RunCompleted", fmt.Sprintf("Node %s finished its share of %s", r.Node, r.address))
		return nil
	}
	text := err.Error()
	if r.settings != nil {
		text = r.scrubber.Text(text)
	}
	if bundle.IsRefusal(err) {
		r.log.WithField("error", text).Warn("Refused a run")
		r.announce(ctx, corev1.EventTypeWarning, "RunRefused", text)
		return ErrRefused
	}
	r.log.WithField("error", text).Error("Failed a run")
	r.announce(ctx, corev1.EventTypeWarning, "RunFailed", fmt.Sprintf("Run %s will be tried again: %s", id, text))
	return errors.New(text)
}

func (r *run) execute(ctx context.Context) (err error) {
	if err := bundle.ValidateRunID(r.id); err != nil {
		return err
	}
	if r.settings, err = readSettings(r.Paths); err != nil {
		return err
	}
	store, err := r.openStore(ctx)
	if err != nil {
		return err
	}
	folder, err := bundle.At(store, r.id)
	if err != nil {
		return err
	}
	whole, err := r.join(ctx, folder)
	if err != nil {
		return err
	}
	r.log.WithField("Elected", whole != nil).Info("Starting Periscope run " + r.id)
	if err := r.collectNode(ctx, folder.Member(r.Node)); err != nil || whole == nil {
		return err
	}
	return r.collectCluster(ctx, whole)
}

func (r *run) fleet() string { return fmt.Sprintf("agent %s/%s on ", r.Cluster.Namespace, r.Fleet) }
func (r *run) owner() string { return r.fleet() + r.Node }

// join holds the election: the first agent to claim the run's folder gets the bundle.
func (r *run) join(ctx context.Context, folder bundle.Folder) (*bundle.Bundle, error) {
	whole, err := folder.Claim(ctx, r.owner())
	switch {
	case errors.Is(err, bundle.ErrClaimed):
		holder, unread := folder.Holder(ctx)
		if unread == nil && strings.HasPrefix(holder.Owner, r.fleet()) {
			return nil, nil
		} else if unread != nil && !errors.Is(unread, location.ErrNotFound) {
			return nil, unread
		}
	case errors.Is(err, bundle.ErrSealed):
		// A node that began in time may finish its own folder. No other adds to the run.
		own := folder.Member(r.Node)
		holder, unread := own.Holder(ctx)
		if unread == nil && holder.Owner == r.owner() {
			if _, unread = own.Manifest(ctx); errors.Is(unread, location.ErrNotFound) {
				return nil, nil
			}
		}
		if unread != nil && !errors.Is(unread, location.ErrNotFound) {
			return nil, unread
		}
	}
	return whole, err
}

func (r *run) step() bundle.Step {
	return bundle.Step{ID: "agent", Scrubber: r.scrubber, Timeout: r.timeout, OnPart: func(part *bundle.Part) {
		if !part.State.Whole() {
			r.log.WithFields(logrus.Fields{"Collector": part.Name, "State": part.State, "error": part.Error}).Warn("A collector did not get all")
		}
	}}
}

func (r *run) collectCluster(ctx context.Context, whole *bundle.Bundle) error {
	source := collect.New(r.Cluster)
	job := diagnostics.Job{Step: r.step(), Cluster: source, Namespaces: r.namespaces()}
	job.Plan = func(ctx context.Context) []bundle.Collector {
		collectors := []bundle.Collector{
			{Name: "settings", Collect: r.report},
			{Name: "agents", Collect: func(ctx context.Context, out *bundle.Output) error { return r.awaitAgents(ctx, out, whole.Folder) }},
			source.Objects(collect.Scope{}, "nodes"),
		}
		resources := []string{collect.Events, collect.Helm}
		if !r.connected {
			resources = []string{collect.Events}
			// Without a namespace, these two take all namespaces.
			collectors = append(collectors, source.NodeMetrics(), source.PodMetrics(collect.Scope{}), source.Objects(collect.Scope{}, "poddisruptionbudgets.policy"))
		}
		scopes, _ := diagnostics.Scopes(job.Namespaces, "") // readSettings has checked the names.
		collectors = append(collectors, source.Resources(ctx, scopes, resources)...)
		for _, entry := range r.objects {
			collectors = append(collectors, source.Objects(entry.Scope, entry.resource))
		}
		for _, domain := range r.meshes {
			collectors = append(collectors, source.Domain(ctx, domain)...)
		}
		for _, namespace := range r.logNamespaces {
			collectors = append(collectors, source.Logs(collect.Scope{Namespace: namespace}, collect.LogLimits{}))
		}
		return collectors
	}
	if _, err := job.Run(ctx, whole); err != nil {
		return err
	}
	_, err := diagnostics.Export(ctx, whole)
	return err
}

// awaitAgents waits for the manifest of each node that has an agent. Each kubelet shows
// a new run ID in its own time.
func (r *run) awaitAgents(ctx context.Context, out *bundle.Output, folder bundle.Folder) error {
	pods, err := access.Retry(ctx, func() (*corev1.PodList, error) {
		return r.Cluster.Client.CoreV1().Pods(r.Cluster.Namespace).List(ctx, metav1.ListOptions{LabelSelector: podSelector})
	})
	if err != nil {
		return collect.Classify(err)
	}
	var awaited []string
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != "" {
			awaited = append(awaited, pod.Spec.NodeName)
		}
	}
	for {
		var late []string
		for _, name := range awaited {
			if _, err := folder.Member(name).Manifest(ctx); err != nil {
				late = append(late, name)
			}
		}
		if awaited = late; len(awaited) == 0 || access.Sleep(ctx, time.Second) != nil {
			break
		}
	}
	for _, name := range awaited {
		out.Gap(bundle.Path(name), "left out", errors.New("the node's agent had not finished; see its log and its pod's events"))
	}
	return nil
}

// announce is best effort, since the API server may be what is broken.
func (r *run) announce(ctx context.Context, kind, reason, message string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now := metav1.Now()
	_, err := r.Cluster.Client.CoreV1().Events(r.Cluster.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: r.Pod + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: r.Cluster.Namespace, Name: r.Pod, UID: r.UID},
		Type:           kind, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: corev1.EventSource{Component: "davit-agent", Host: r.Node},
	}, metav1.CreateOptions{})
	if err != nil {
		r.log.WithError(err).Warn("Could not record an event")
	}
}
