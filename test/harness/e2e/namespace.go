package e2e

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	// processLabel holds the PID of the test process that made a namespace.
	processLabel = "davit.dev/e2e-process"
	// releaseLabel marks a namespace that holds a release of the same name.
	releaseLabel = "davit.dev/e2e-release"
)

// NewNamespace makes a namespace that lasts until the package's tests end.
func (k *Cluster) NewNamespace(c *check.C) string {
	name := freshName()
	k.makeNamespace(c, name, map[string]string{})
	return name
}

func freshName() string { return "e2e-" + rand.String(6) }

func (k *Cluster) makeNamespace(c *check.C, name string, labels map[string]string) (remove func() error) {
	labels[processLabel] = strconv.Itoa(os.Getpid())
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	// A namespace of a fixed name may still be terminating after an earlier run.
	Eventually(c, "a new namespace "+name, func() error { return k.Client.Create(ctx, namespace) })
	remove = atExit(c, func() error { return k.removeNamespace(namespace) })
	// Pods are refused until this exists, and the controller manager may be slow to make it.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}}
	fatalIf(c, client.IgnoreAlreadyExists(k.Client.Create(ctx, account)))
	return remove
}

func (k *Cluster) removeNamespace(namespace *corev1.Namespace) error {
	name := namespace.Name
	if namespace.Labels[releaseLabel] != "" {
		if _, err := k.Helm("", "uninstall", name, "-n", name, "--ignore-not-found", "--no-hooks"); err != nil {
			return err
		}
		nodes := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name + "-nodes"}}
		if err := client.IgnoreNotFound(k.Client.Delete(ctx, nodes)); err != nil {
			return err
		}
	}
	var sets v1alpha1.ActionSetList
	if err := k.Client.List(ctx, &sets, client.InNamespace(name)); err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	var problems []error
	for _, set := range sets.Items {
		if len(set.Finalizers) > 0 {
			problems = append(problems, client.IgnoreNotFound(k.Client.Patch(ctx, &set, merge(`{"metadata":{"finalizers":null}}`))))
		}
	}
	return errors.Join(append(problems,
		k.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(name), client.GracePeriodSeconds(1)),
		client.IgnoreNotFound(k.Client.Delete(ctx, namespace)))...)
}

// removeAbandoned removes what test processes left when they were killed.
func (k *Cluster) removeAbandoned() error {
	lock, err := lockFile(k.folder+"/sweep.lock", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	var namespaces corev1.NamespaceList
	problems := []error{k.Client.List(ctx, &namespaces, client.HasLabels{processLabel})}
	for _, namespace := range namespaces.Items {
		pid, _ := strconv.Atoi(namespace.Labels[processLabel])
		if namespace.DeletionTimestamp == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			problems = append(problems, k.removeNamespace(&namespace))
		}
	}
	return errors.Join(problems...)
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

// ApplyIn applies each document of a YAML text, in the given namespace unless it
// names its own. It returns the objects' names, which generateName may have chosen.
func (k *Cluster) ApplyIn(c *check.C, namespace, manifest string) []string {
	var names []string
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		object := &unstructured.Unstructured{}
		err := documents.Decode(object)
		if errors.Is(err, io.EOF) {
			return names
		}
		if err != nil {
			c.Fatalf("%v in:\n%s", err, manifest)
		}
		if len(object.Object) == 0 {
			continue
		}
		if object.GetNamespace() == "" && must(k.Client.IsObjectNamespaced(object))(c) {
			object.SetNamespace(namespace)
		}
		if object.GetName() == "" {
			fatalIf(c, k.Client.Create(ctx, object, client.FieldValidation("Strict")))
		} else {
			fatalIf(c, k.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("e2e"), client.ForceOwnership))
		}
		names = append(names, object.GetName())
	}
}

// AwaitPod waits until a pod is ready, and returns it.
func (k *Cluster) AwaitPod(c *check.C, namespace, name string) *corev1.Pod {
	var pod *corev1.Pod
	Eventually(c, "pod "+name+" to be ready", func() (err error) {
		if pod, err = k.Clientset.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return Unless(isReady(pod), "its status is %s", YAML(pod.Status))
	})
	return pod
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// ReserveNamespace returns the name of a namespace that the test has Davit create. It is removed like any other.
func (k *Cluster) ReserveNamespace(c *check.C) string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: freshName()}}
	atExit(c, func() error { return k.removeNamespace(namespace) })
	return namespace.Name
}
