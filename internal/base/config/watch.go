package config

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/kubewatch"
)

// Read returns davit-config as it is now. The Secret wins as a whole, even an empty one.
func Read(ctx context.Context, client corev1client.CoreV1Interface, namespace string) Object {
	unreadable := func(kind, resource string, err error) Object {
		return Object{Source: Source{Kind: kind}, Err: access.Explain(err, access.Right{Verb: "get", Resource: resource, Namespace: namespace}, Name)}
	}
	secret, secretErr := access.Retry(ctx, func() (*corev1.Secret, error) {
		return client.Secrets(namespace).Get(ctx, Name, metav1.GetOptions{})
	})
	if secretErr != nil && !apierrors.IsNotFound(secretErr) {
		return unreadable(FromSecret, "secrets", secretErr)
	}
	configMap, err := access.Retry(ctx, func() (*corev1.ConfigMap, error) {
		return client.ConfigMaps(namespace).Get(ctx, Name, metav1.GetOptions{})
	})
	switch {
	case secretErr == nil:
		object := Object{Source: Source{FromSecret, secret.ResourceVersion}, UID: secret.UID, Values: withBytes(nil, secret.Data)}
		if err == nil {
			object.Hidden = &Source{FromConfigMap, configMap.ResourceVersion}
		}
		return object
	case err == nil:
		// kubectl puts a file that is not UTF-8 into binaryData. Ignoring it would hide the mistake.
		return Object{Source: Source{FromConfigMap, configMap.ResourceVersion}, UID: configMap.UID, Values: withBytes(configMap.Data, configMap.BinaryData)}
	case apierrors.IsNotFound(err):
		return Object{Source: Source{Kind: FromDefaults}}
	}
	return unreadable(FromConfigMap, "configmaps", err)
}

func withBytes(values map[string]string, data map[string][]byte) map[string]string {
	if values == nil {
		values = make(map[string]string, len(data))
	}
	for key, value := range data {
		values[key] = string(value)
	}
	return values
}

// Same reports whether two reads saw the same thing.
func (o Object) Same(other Object) bool {
	sameHidden := (o.Hidden == nil) == (other.Hidden == nil) && (o.Hidden == nil || *o.Hidden == *other.Hidden)
	return o.Source == other.Source && sameHidden && (o.Err == nil) == (other.Err == nil)
}

// retryInterval is also how often the objects are polled when they cannot be watched.
const retryInterval = time.Second

// Watch calls changed for each state of davit-config that follows last, until ctx
// ends. Changes in quick succession may arrive as one.
func Watch(ctx context.Context, client corev1client.CoreV1Interface, namespace string, last Object, changed func(Object)) {
	stale := make(chan struct{}, 1)
	poke := func() {
		select {
		case stale <- struct{}{}:
		default:
		}
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watchers.Go(func() { Follow(ctx, Name, client.Secrets(namespace).Watch, poke) })
	watchers.Go(func() { Follow(ctx, Name, client.ConfigMaps(namespace).Watch, poke) })
	for {
		if last.Err != nil {
			time.AfterFunc(retryInterval, poke)
		}
		select {
		case <-ctx.Done():
			return
		case <-stale:
		}
		if object := Read(ctx, client, namespace); ctx.Err() == nil && !object.Same(last) {
			last = object
			changed(object)
		}
	}
}

// Follow only says when to read an object again, so no event can be missed or come out of order.
func Follow(
	ctx context.Context, name string, open func(context.Context, metav1.ListOptions) (watch.Interface, error),
	poke func(),
) {
	loop := kubewatch.Loop{
		Open: open,
		// It may start from any version. With an older etcd, the API server ends
		// a watch for the latest after three seconds, unless its cache happens to be current.
		Options: metav1.SingleObject(metav1.ObjectMeta{Name: name, ResourceVersion: "0"}),
		Pause:   func(time.Duration) time.Duration { return retryInterval },
	}
	for events := range loop.Watches(ctx) {
		poke()
		for range events {
			poke()
		}
	}
}
