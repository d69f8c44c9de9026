package kit

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Strict has the API server refuse a field that its CRD lacks. An older CRD would drop the key or the lock.
var Strict = metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}

// Apply creates what the cluster lacks of the kit, and names each object. It may be repeated.
// It changes nothing that exists, since that may hold a newer key.
func (k *Kit) Apply(ctx context.Context, cluster *connect.Cluster, out *console.Stream) error {
	missing, hasProfile, err := k.compare(ctx, cluster)
	if err != nil {
		return err
	}
	for _, secret := range missing {
		if _, err := cluster.Client.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, Strict); err != nil {
			return err
		}
		out.Linef("secret/%s created", secret.Name)
	}
	if hasProfile {
		out.Linef("profile/%s unchanged", k.Profile.Name)
		return nil
	}
	if _, err := cluster.Profiles(k.Profile.Namespace).Create(ctx, k.Profile, Strict); err != nil {
		return connect.Explain(err, k.Profile.Namespace)
	}
	out.Linef("profile/%s created", k.Profile.Name)
	return nil
}

// CheckNew finds what would keep Apply from creating the whole kit.
func (k *Kit) CheckNew(ctx context.Context, cluster *connect.Cluster) error {
	options := Strict
	options.DryRun = []string{metav1.DryRunAll}
	_, err := cluster.Profiles(k.Profile.Namespace).Create(ctx, k.Profile, options)
	for _, secret := range k.Secrets {
		if err == nil {
			_, err = cluster.Client.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, options)
		}
	}
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w; choose another name", err)
	}
	return connect.Explain(err, k.Profile.Namespace)
}

// compare returns the Secrets to create. It refuses objects that have the kit's names, and are others.
func (k *Kit) compare(
	ctx context.Context, cluster *connect.Cluster,
) (missing []*corev1.Secret, hasProfile bool, err error) {
	live, err := cluster.Profiles(k.Profile.Namespace).Get(ctx, k.Profile.Name, metav1.GetOptions{})
	hasProfile = err == nil
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, false, err
	}
	for _, secret := range k.Secrets {
		stored, err := cluster.Client.CoreV1().Secrets(secret.Namespace).Get(ctx, secret.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			missing = append(missing, secret)
		case err != nil:
			return nil, false, err
		case !hasProfile && !holds(stored, secret):
			return nil, false, fmt.Errorf("the Secret %s exists, and differs from the kit's; "+
				"rename the kit's, or remove that one if nothing needs it", secret.Name)
		}
	}
	if hasProfile {
		err = k.checkServedBy(ctx, cluster, live, missing)
	} else {
		err = nil
	}
	return missing, hasProfile, err
}

func holds(stored, wanted *corev1.Secret) bool {
	for key, value := range wanted.Data {
		if !bytes.Equal(stored.Data[key], value) {
			return false
		}
	}
	return true
}

// checkServedBy accepts a Profile that has got another credential or a newer key since the kit was written.
func (k *Kit) checkServedBy(
	ctx context.Context, cluster *connect.Cluster, live *cr.Profile, missing []*corev1.Secret,
) error {
	const fix = "recover into another namespace, or change the Profile's name in the kit"
	if live.Location != k.Profile.Location {
		return fmt.Errorf("the Profile %s exists, and points to another place than the kit's; %s", live.Name, fix)
	}
	files := &embedded.Files{}
	for _, secret := range missing {
		files.Add(param.Secrets, secret)
	}
	theirs, err := param.ResolveProfile(ctx, files.Over(param.APIReader{Client: cluster.Dynamic}), live)
	if err != nil {
		return err
	}
	ours, err := k.Resolve(ctx)
	if err == nil && !param.KeysOf(theirs).Covers(param.KeysOf(ours)) {
		return fmt.Errorf("the Profile %s exists, and lacks a key of the kit; %s", live.Name, fix)
	}
	return err
}
