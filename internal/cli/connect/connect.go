// Package connect takes a command line to its cluster.
package connect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/version"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Patience is how long a cluster may take to answer the first request.
const Patience = 5 * time.Second

// Cluster is a cluster that has answered. Its Namespace is that of -n, or else of the context.
type Cluster struct {
	*kubeclient.Cluster
	kinds, schedules rest.Interface
	parameters       runtime.ParameterCodec
	// lease is the Namespace's davit-operator: that of its own operator, or a claim. leaseErr says why it is nil.
	lease    *coordinationv1.Lease
	leaseErr error
	// leaseRead guards both.
	leaseRead sync.Once
}

// Connect fails within seconds if the cluster does not answer.
func (f *Flags) Connect(ctx context.Context) (*Cluster, error) {
	restConfig, namespace, err := f.Config()
	if err != nil {
		return nil, err
	}
	restConfig.UserAgent = "davit-cli/" + version.Version
	cluster, err := newCluster(restConfig, namespace)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if err := cluster.greet(ctx); err != nil {
		return nil, err
	}
	return cluster, nil
}

func newCluster(restConfig *rest.Config, namespace string) (*Cluster, error) {
	clients, err := kubeclient.New(restConfig, namespace)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), davit.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(clients.REST)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	kinds, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	config.GroupVersion = &davit.GroupVersion
	schedules, err := rest.RESTClientFor(config)
	return &Cluster{Cluster: clients, kinds: kinds, schedules: schedules, parameters: runtime.NewParameterCodec(scheme)}, err
}

func (c *Cluster) greet(ctx context.Context) error {
	quick, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	err := c.Client.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(quick).Error()
	if c.REST.ExecProvider != nil && quick.Err() != nil && ctx.Err() == nil {
		// The time may have gone into a login in the browser, which is cached now.
		again, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		err = c.Client.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(again).Error()
	}
	switch {
	case err == nil || apierrors.IsForbidden(err):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials; log in again, or choose another context", c.REST.Host)
	case quick.Err() != nil:
		err = fmt.Errorf("no answer in %s", Patience)
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w; check the network, and the context in your kubeconfig", c.REST.Host, err)
}

// Kind is a client for one of Davit's kinds in one namespace.
type Kind[T Object, L runtime.Object] = gentype.ClientWithList[T, L]

// Object is an object of one of Davit's kinds.
type Object interface {
	runtime.Object
	metav1.Object
}

// Sets returns a client for the ActionSets of a namespace; "" means all.
func (c *Cluster) Sets(namespace string) *Kind[*v1alpha1.ActionSet, *v1alpha1.ActionSetList] {
	return gentype.NewClientWithList("actionsets", c.kinds, c.parameters, namespace, fresh[v1alpha1.ActionSet], fresh[v1alpha1.ActionSetList])
}

// Blueprints returns a client for the Blueprints of a namespace.
func (c *Cluster) Blueprints(namespace string) *Kind[*v1alpha1.Blueprint, *v1alpha1.BlueprintList] {
	return gentype.NewClientWithList("blueprints", c.kinds, c.parameters, namespace, fresh[v1alpha1.Blueprint], fresh[v1alpha1.BlueprintList])
}

// Profiles returns a client for the Profiles of a namespace.
func (c *Cluster) Profiles(namespace string) *Kind[*v1alpha1.Profile, *v1alpha1.ProfileList] {
	return gentype.NewClientWithList("profiles", c.kinds, c.parameters, namespace, fresh[v1alpha1.Profile], fresh[v1alpha1.ProfileList])
}

// Schedules returns a client for the Schedules of the cluster's Namespace.
func (c *Cluster) Schedules() *Kind[*davit.Schedule, *davit.ScheduleList] {
	return c.SchedulesIn(c.Namespace)
}

// SchedulesIn returns a client for the Schedules of a namespace; "" means all.
func (c *Cluster) SchedulesIn(namespace string) *Kind[*davit.Schedule, *davit.ScheduleList] {
	return gentype.NewClientWithList("schedules", c.schedules, c.parameters, namespace,
		fresh[davit.Schedule], fresh[davit.ScheduleList])
}

// Backups returns a client for the Backups of a namespace; "" means all.
func (c *Cluster) Backups(namespace string) *Kind[*davit.Backup, *davit.BackupList] {
	return gentype.NewClientWithList("backups", c.schedules, c.parameters, namespace,
		fresh[davit.Backup], fresh[davit.BackupList])
}

// LogPages returns a client for the LogPages of a namespace.
func (c *Cluster) LogPages(namespace string) *Kind[*davit.LogPage, *davit.LogPageList] {
	return gentype.NewClientWithList("logpages", c.schedules, c.parameters, namespace,
		fresh[davit.LogPage], fresh[davit.LogPageList])
}

func fresh[T any]() *T { return new(T) }

// Explain adds the fix to an error from a client of Davit's kinds.
func Explain(err error, namespace string) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok || !apierrors.IsNotFound(err):
		return err
	case apierrors.IsUnexpectedServerError(err) || status.ErrStatus.Details == nil || status.ErrStatus.Details.Kind == "":
		return fmt.Errorf("this cluster lacks Davit's CRDs: %w; install the chart, or use davit run --embedded", err)
	case status.ErrStatus.Details.Kind == "namespaces":
		return fmt.Errorf("%w; choose another with -n", err)
	}
	return fmt.Errorf("%w in namespace %q; check the name, and -n", err, namespace)
}
