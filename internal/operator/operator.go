package operator

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/bombsimon/logrusr/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/base/version"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/operator/metrics"
	"github.com/davit/davit/internal/operator/settings"
	"github.com/davit/davit/internal/runtime/function"
)

// operator holds what lasts as long as the process. What lasts as long as the lease is in leader.go.
type operator struct {
	Options
	functions function.Catalog
	cluster   *kubeclient.Cluster
	metadata  metadata.Interface
	log       *logging.Log
	settings  *config.Live
	queue     *engine.Queue
	metrics   *metrics.Metrics
}

// Run runs the operator until ctx ends. Runs under way are left for the next leader.
func Run(ctx context.Context, api *rest.Config, options Options, functions function.Catalog, logs io.Writer) error {
	limitGarbage()
	o, err := newOperator(api, options, functions, logs)
	if err != nil {
		return err
	}
	health, err := o.serveHealth(ctx)
	if err != nil {
		return err
	}
	defer health.close()
	o.log.WithField("Namespace", o.Namespace).Info("Starting Davit " + version.Version)

	err = o.run(ctx, health)
	if ctx.Err() != nil {
		return nil // The error only says that the operator was asked to stop.
	}
	return err
}

func (o *operator) run(ctx context.Context, health *health) error {
	o.findClusterName(ctx)
	if err := o.findServiceAccount(ctx); err != nil {
		return err
	}
	if err := o.awaitCRDs(ctx); err != nil {
		return err
	}
	health.ready.Store(true)
	for ctx.Err() == nil {
		if err := o.withLease(ctx, o.lead); err != nil {
			return err
		}
	}
	return nil
}

func newOperator(api *rest.Config, options Options, functions function.Catalog, logs io.Writer) (*operator, error) {
	log := logging.New(logs, options.LogFields)
	libraryLog := logrusr.New(log.Entry)
	klog.SetLogger(libraryLog)
	ctrllog.SetLogger(libraryLog)

	api = rest.CopyConfig(api)
	api.UserAgent = "davit/" + version.Version
	if api.Proxy == nil {
		// Otherwise a proxy variable in the pod would catch the API server's traffic.
		api.Proxy = http.ProxyURL(nil)
	}
	cluster, err := kubeclient.New(api, options.Namespace)
	if err != nil {
		return nil, err
	}
	cluster.ServiceAccount = options.ServiceAccount
	cluster.TokensForAll = !options.SecurePodDefaults
	metadataClient, err := metadata.NewForConfig(cluster.REST)
	if err != nil {
		return nil, err
	}
	live, err := config.NewLive(options.Defaults, directHosts(api.Host))
	if err != nil {
		return nil, err
	}
	settings.ApplyLogLevel(log, live.Snapshot())
	queue := engine.NewSharedQueue(options.Namespace, func() int { return live.Snapshot().MaxConcurrentPhases })
	return &operator{
		Options:   options,
		functions: functions,
		cluster:   cluster,
		metadata:  metadataClient,
		log:       log,
		settings:  live,
		queue:     queue,
		metrics:   metrics.New(ctrlmetrics.Registry, queue),
	}, nil
}

// findClusterName fills in Kanister's log field cluster_name, unless the environment has set it.
// The field is optional, so a denied or slow request leaves it out.
func (o *operator) findClusterName(ctx context.Context) {
	if o.LogFields["cluster_name"] != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	namespace, err := o.cluster.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	if err == nil {
		o.log = o.log.With(map[string]string{"cluster_name": string(namespace.UID)})
	}
}

// findServiceAccount reads the account from the operator's pod, unless the environment has named it.
func (o *operator) findServiceAccount(ctx context.Context) error {
	if o.ServiceAccount != "" || o.PodName == "" {
		return nil
	}
	pod, err := access.Retry(ctx, func() (*corev1.Pod, error) {
		return o.cluster.Client.CoreV1().Pods(o.Namespace).Get(ctx, o.PodName, metav1.GetOptions{})
	})
	if err != nil {
		return fmt.Errorf("find the operator's service account, as POD_SERVICE_ACCOUNT is not set: %w", err)
	}
	o.cluster.ServiceAccount = pod.Spec.ServiceAccountName
	return nil
}
