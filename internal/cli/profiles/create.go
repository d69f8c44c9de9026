package profiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/cli/kit"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type createOptions struct {
	kitOptions
	login      loginFlags
	where      cr.Location
	lock       string
	recipients []string
	unchecked  bool
}

func newCreateCommand(s *session.Session) *cobra.Command {
	o := &createOptions{kitOptions: kitOptions{Session: s}}
	cmd := &cobra.Command{
		Use:   "create NAME --bucket BUCKET --kit FILE",
		Short: "Create a Profile that encrypts, and its recovery kit",
		Long: `Create a Profile that encrypts. It checks the store from this machine, makes a
key, and writes the recovery kit before anything goes into the cluster.

The credential comes from --id-file and --secret-file, or else from variables:
  s3     AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
  gcs    GOOGLE_APPLICATION_CREDENTIALS, which names a service account's key
  azure  AZURE_STORAGE_ACCOUNT and AZURE_STORAGE_KEY`,
		Example: `  davit profile create store --bucket backups --kit store.kit.yaml -n kanister
  davit profile create vault --bucket vault --endpoint https://s3.example.com \
    --lock 30d --kit vault.kit.yaml -n kanister`,
		Args: cobra.ExactArgs(1),
		RunE: session.Steps(o.validate, o.run),
	}
	o.bind(cmd)
	o.login.bind(cmd)
	recipientFlag(cmd, &o.recipients)
	flags := cmd.Flags()
	flags.StringVar(&o.where.Bucket, "bucket", "", "the bucket, or the container on Azure")
	flags.StringVar(&o.where.Endpoint, "endpoint", "", "the store's `URL` (default: the cloud's own)")
	flags.StringVar(&o.where.Prefix, "prefix", "", "the `FOLDER` in the bucket")
	flags.StringVar(&o.where.Region, "region", "", "the bucket's region, for S3 (default: $AWS_REGION)")
	flags.StringVar(&o.lock, "lock", "", "lock each backup for a `TIME`, such as 30d; nobody can lift that")
	flags.BoolVar(&o.unchecked, "skip-checks", false, "do not try the store, which only the cluster may reach")
	return cmd
}

func (o *createOptions) validate(args []string) error {
	if problems := validation.IsDNS1123Subdomain(args[0] + "-creds"); len(problems) > 0 ||
		strings.HasSuffix(args[0], "-") {
		return fmt.Errorf("%.60q is no name for a Profile; use lower-case letters, digits and dashes", args[0])
	}
	if o.where.Bucket == "" {
		return errors.New("give --bucket")
	}
	if _, err := location.ParseLock(o.lock); err != nil {
		return fmt.Errorf("--lock: %w", err)
	}
	if err := crypt.CheckRecipients(o.recipients); err != nil {
		return fmt.Errorf("--recipient: %w", err)
	}
	return cmp.Or(o.kitOptions.validate(args), o.login.validate())
}

func (o *createOptions) run(ctx context.Context, args []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	k, err := o.newKit(cluster.Namespace, args[0])
	if err != nil {
		return err
	}
	profile, err := k.Resolve(ctx)
	if err == nil {
		_, err = profile.ForStore()
	}
	if err == nil {
		err = k.CheckNew(ctx, cluster)
	}
	if err != nil {
		return err
	}
	if o.unchecked || o.login.ambient {
		o.Messages.Linef("The store was not tried. To try it from a pod, run: %s",
			o.Suggestion("doctor", "--profile", args[0]))
	} else if err := checkStore(ctx, cluster, profile, o.Messages); err != nil {
		return fmt.Errorf("%w\nNothing was created", err)
	}
	if err := o.write(k); err != nil {
		return err
	}
	if err := k.Apply(ctx, cluster, o.Out); err != nil {
		return fmt.Errorf("%w\nThe kit is whole. To go on from it, run: %s", err, o.Suggestion("recover", o.path))
	}
	return nil
}

func (o *createOptions) newKit(namespace, name string) (*kit.Kit, error) {
	k := &kit.Kit{Profile: &cr.Profile{
		TypeMeta:   metav1.TypeMeta{APIVersion: cr.GroupVersion.String(), Kind: "Profile"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Location:   o.where,
		Lock:       o.lock,
	}}
	if err := o.login.fill(k); err != nil {
		return nil, err
	}
	keys, err := crypt.Keys{}.Rotate()
	if err != nil {
		return nil, err
	}
	k.SetKeys(keys)
	k.Profile.Encryption.Recipients = o.recipients
	return k, nil
}
