package actionset

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/owner"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// launchKey is where a Secret holds a frozen launch that is not in status.
const launchKey = "launch.json.gz"

// maxTeamLaunchBytes keeps a Secret that a team has written from unpacking to a gigabyte.
const maxTeamLaunchBytes = 16 << 20

func (s *setStore) secrets() corev1client.SecretInterface {
	return s.cluster.Client.CoreV1().Secrets(s.set.Namespace)
}

func (s *setStore) checkLaunchSize(launch []byte) error {
	if s.cluster.Team && len(launch) > maxTeamLaunchBytes {
		return failure.InvalidActionSet("its actions, targets and ConfigMaps pass a team's limit of %d MiB",
			maxTeamLaunchBytes>>20).WithFix("split the set")
	}
	return nil
}

func (s *setStore) explainSecret(err error, verb, name string) error {
	return access.Explain(err, access.Right{Verb: verb, Resource: "secrets", Namespace: s.set.Namespace}, name)
}

// PutLaunch implements engine.Store. The Secret has no owner reference, since
// foreground deletion would remove it before the deferPhase has run.
func (s *setStore) PutLaunch(ctx context.Context, name string, launch []byte) error {
	if err := s.checkLaunchSize(launch); err != nil {
		return err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(launch)
	if err := errors.Join(err, packer.Close()); err != nil {
		return err
	}
	if packed.Len() > corev1.MaxSecretSize {
		return failure.InvalidActionSet(
			"its actions, targets and ConfigMaps take %d KiB compressed, past the limit of %d KiB",
			packed.Len()>>10, corev1.MaxSecretSize>>10).WithFix("split the set")
	}
	set := owner.Set{Namespace: s.set.Namespace, Name: s.set.Name, UID: s.set.UID}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set.Labels(), Annotations: set.Annotations()},
		Type:       davit.LaunchSecretType,
		Immutable:  new(true),
		Data:       map[string][]byte{launchKey: packed.Bytes()},
	}
	for {
		_, err := access.Retry(ctx, func() (*corev1.Secret, error) {
			return s.secrets().Create(ctx, secret, metav1.CreateOptions{})
		})
		if !apierrors.IsAlreadyExists(err) {
			return s.explainSecret(err, "create", secret.Name)
		}
		// An earlier launch got this far. Unless it was recorded, nothing of it ran.
		if _, err := s.readOwn(ctx); err != nil {
			return err
		}
		if err := s.DeleteLaunch(ctx, secret.Name); err != nil {
			return err
		}
	}
}

// GetLaunch implements engine.Store.
func (s *setStore) GetLaunch(ctx context.Context, name string) ([]byte, error) {
	secret, err := access.Retry(ctx, func() (*corev1.Secret, error) {
		return s.secrets().Get(ctx, name, metav1.GetOptions{})
	})
	if err != nil {
		return nil, s.explainSecret(err, "get", name)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(secret.Data[launchKey]))
	if err != nil {
		return nil, err
	}
	var source io.Reader = unpacker
	if s.cluster.Team {
		source = io.LimitReader(unpacker, maxTeamLaunchBytes+1)
	}
	launch, err := io.ReadAll(source)
	return launch, cmp.Or(err, s.checkLaunchSize(launch))
}

// DeleteLaunch implements engine.Store.
func (s *setStore) DeleteLaunch(ctx context.Context, name string) error {
	_, err := access.Retry(ctx, func() (struct{}, error) {
		return struct{}{}, s.secrets().Delete(ctx, name, metav1.DeleteOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return s.explainSecret(err, "delete", name)
}
