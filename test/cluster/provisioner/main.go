// Command provisioner gives the local cluster the storage class "standard", which kind has too.
// A volume is a folder, and is tied to the node of its first pod, as a disk is to its zone.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	class = "standard"
	name  = "davit.dev/folders"
	// retryPause is how often each object is looked at again, which repeats what has failed.
	retryPause = 5 * time.Second
)

type provisioner struct {
	client kubernetes.Interface
	root   string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: KUBECONFIG=FILE provisioner FOLDER")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	p := provisioner{kubernetes.NewForConfigOrDie(config), os.Args[1]}
	_, err = p.client.StorageV1().StorageClasses().Create(context.Background(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: name,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		log.Fatal(err)
	}
	factory := informers.NewSharedInformerFactory(p.client, retryPause)
	follow(factory.Core().V1().PersistentVolumeClaims().Informer(), p.provide)
	follow(factory.Core().V1().PersistentVolumes().Informer(), p.remove)
	factory.Start(nil)
	select {}
}

func follow[T any](informer cache.SharedIndexInformer, handle func(T) error) {
	changed := func(object any) {
		if err := handle(object.(T)); err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			log.Print(err)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) },
	})
	if err != nil {
		log.Fatal(err)
	}
}

func (p provisioner) provide(claim *corev1.PersistentVolumeClaim) error {
	node := claim.Annotations["volume.kubernetes.io/selected-node"]
	isOurs := claim.Annotations["volume.kubernetes.io/storage-provisioner"] == name
	if !isOurs || node == "" || claim.Spec.VolumeName != "" {
		return nil
	}
	volume := "pvc-" + string(claim.UID)
	folder := filepath.Join(p.root, volume)
	// The kubelet applies no fsGroup to a hostPath.
	if err := errors.Join(os.MkdirAll(folder, 0o777), os.Chmod(folder, 0o777)); err != nil {
		return err
	}
	source := corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}}
	ref := &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	onNode := []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
	}
	_, err := p.client.CoreV1().PersistentVolumes().Create(context.Background(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volume, Annotations: map[string]string{provisionedBy: name}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              *claim.Spec.StorageClassName,
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        source,
			ClaimRef:                      ref,
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: onNode}},
			}},
		},
	}, metav1.CreateOptions{})
	return err
}

const provisionedBy = "pv.kubernetes.io/provisioned-by"

func (p provisioner) remove(volume *corev1.PersistentVolume) error {
	if volume.Annotations[provisionedBy] != name || volume.Status.Phase != corev1.VolumeReleased {
		return nil
	}
	if err := os.RemoveAll(filepath.Join(p.root, volume.Name)); err != nil {
		return err
	}
	return p.client.CoreV1().PersistentVolumes().Delete(context.Background(), volume.Name, metav1.DeleteOptions{})
}
