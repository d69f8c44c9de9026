package profiles

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/kit"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/crypt"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type keyOptions struct {
	kitOptions
	recipients []string
}

func newKeyCommand(
	s *session.Session, cmd *cobra.Command, run func(*keyOptions, context.Context, *connect.Cluster, *cr.Profile) error,
) (*cobra.Command, *keyOptions) {
	o := &keyOptions{kitOptions: kitOptions{Session: s}}
	o.bind(cmd)
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), s.CompleteProfiles
	cmd.RunE = session.Steps(o.validate, func(ctx context.Context, args []string) error {
		cluster, profile, err := readProfile(ctx, s, args[0])
		if err != nil {
			return err
		}
		return run(o, ctx, cluster, profile)
	})
	return cmd, o
}

func newEncryptCommand(s *session.Session) *cobra.Command {
	cmd, o := newKeyCommand(s, &cobra.Command{
		Use:   "encrypt NAME --kit FILE",
		Short: "Give a Profile its first key, and write its recovery kit",
		Long: `Give a Profile its first key, and write its recovery kit. Later backups are
encrypted. Earlier ones stay as they are, and still restore.`,
		Example: `  davit profile encrypt default-profile --kit default.kit.yaml -n kanister`,
	}, (*keyOptions).encrypt)
	recipientFlag(cmd, &o.recipients)
	return cmd
}

func newRotateCommand(s *session.Session) *cobra.Command {
	cmd, _ := newKeyCommand(s, &cobra.Command{
		Use:   "rotate NAME --kit FILE",
		Short: "Give a Profile a new key, and write a new recovery kit",
		Long: `Give a Profile a new key for later backups. It keeps the earlier keys, so all
backups still open. The new kit has all keys, and replaces the old one.`,
		Example: `  davit profile rotate store --kit store-2027.kit.yaml -n kanister`,
	}, (*keyOptions).rotate)
	return cmd
}

func newKitCommand(s *session.Session) *cobra.Command {
	cmd, _ := newKeyCommand(s, &cobra.Command{
		Use:     "kit NAME --kit FILE",
		Short:   "Write the recovery kit of a Profile as it is now",
		Example: `  davit profile kit store --kit store.kit.yaml -n kanister`,
	}, (*keyOptions).export)
	return cmd
}

func kitOf(ctx context.Context, cluster *connect.Cluster, profile *cr.Profile) (*kit.Kit, error) {
	return kit.Of(ctx, param.APIReader{Client: cluster.Dynamic}, profile, cluster.Namespace)
}

func (o *keyOptions) export(ctx context.Context, cluster *connect.Cluster, profile *cr.Profile) error {
	k, err := kitOf(ctx, cluster, profile)
	if err != nil {
		return err
	}
	return o.write(k)
}

func (o *keyOptions) encrypt(ctx context.Context, cluster *connect.Cluster, profile *cr.Profile) error {
	if profile.Encrypts() {
		return fmt.Errorf("the Profile %s has a key; for a new one, use davit profile rotate", profile.Name)
	}
	if err := crypt.CheckRecipients(o.recipients); err != nil {
		return session.UsageErrorf("--recipient: %w", err)
	}
	k, err := kitOf(ctx, cluster, profile)
	if err != nil {
		return err
	}
	// A Secret of that name is from a command that was cut off, or from a Profile that has lost its key.
	holder := k.SetKeys(crypt.Keys{})
	secrets := cluster.Client.CoreV1().Secrets(holder.Namespace)
	stored, err := secrets.Get(ctx, holder.Name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	var keys crypt.Keys
	switch {
	case isNew:
		keys, err = keys.Rotate()
	case err == nil:
		keys, err = crypt.ParseKeys(string(stored.Data[k.Profile.Encryption.Key.Key]))
	}
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", holder.Name, err)
	}
	k.SetKeys(keys)
	k.Profile.Encryption.Recipients = o.recipients
	if err := o.write(k); err != nil {
		return err
	}
	if isNew {
		_, err = secrets.Create(ctx, holder, kit.Strict)
	}
	if err == nil {
		profile.Encryption = k.Profile.Encryption
		strict := metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict}
		_, err = cluster.Profiles(profile.Namespace).Update(ctx, profile, strict)
	}
	return o.conclude(err, "profile/%s encrypts to %s", profile.Name, keys.Recipient())
}

func (o *keyOptions) rotate(ctx context.Context, cluster *connect.Cluster, profile *cr.Profile) error {
	if !profile.Encrypts() {
		return fmt.Errorf("the Profile %s has no key; give it one with davit profile encrypt", profile.Name)
	}
	k, err := kitOf(ctx, cluster, profile)
	if err != nil {
		return err
	}
	ref := profile.Encryption.Key
	secrets := cluster.Client.CoreV1().Secrets(ref.Secret.Namespace)
	stored, err := secrets.Get(ctx, ref.Secret.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	keys, err := crypt.ParseKeys(string(stored.Data[ref.Key]))
	if err == nil {
		keys, err = keys.Rotate()
	}
	if err != nil {
		return err
	}
	k.SetKeys(keys)
	if err := o.write(k); err != nil {
		return err
	}
	// The update fails if another rotation has come between, so neither loses its key.
	stored.Data[ref.Key] = []byte(keys.Text())
	_, err = secrets.Update(ctx, stored, metav1.UpdateOptions{})
	return o.conclude(err, "profile/%s encrypts to %s", profile.Name, keys.Recipient())
}

func (o *keyOptions) conclude(err error, format string, args ...any) error {
	if err != nil {
		return fmt.Errorf("%w\nThe Profile may not have the new key. Keep %s, and run this again with another --kit",
			err, o.path)
	}
	o.Out.Linef(format, args...)
	return nil
}
