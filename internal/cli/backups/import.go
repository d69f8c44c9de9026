package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// concurrentImports bounds the requests of an import.
const concurrentImports = 8

type importOptions struct {
	*session.Session
	catalogueFlags
	profile string
}

func newImportCommand(s *session.Session) *cobra.Command {
	o := &importOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "import --profile NAME",
		Short: "Rebuild the list of backups from a store's catalogue",
		Long: `Rebuild the list of backups from the catalogue in a Profile's store, which this
machine must reach. It runs nothing, and may be repeated. No retention applies to
imported backups until they are adopted.

If a record cannot be read, it imports the others and exits with 1.`,
		Example: `  davit backups import --profile store -n kanister`,
		Args:    cobra.NoArgs,
		RunE:    session.Steps(o.validate, o.run),
	}
	cmd.Flags().StringVarP(&o.profile, "profile", "p", "", "the Profile, as `[NAMESPACE/]NAME`")
	o.bind(cmd)
	session.CompleteFlag(cmd, "profile", s.CompleteProfiles)
	return cmd
}

func (o *importOptions) validate([]string) error {
	if o.profile == "" {
		return errors.New("give --profile")
	}
	return nil
}

func (o *importOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	ref, err := request.Reference(o.profile, cluster.Namespace)
	if err != nil {
		return session.UsageErrorf("--profile: %w", err)
	}
	profile, err := param.ReadProfile(ctx, param.APIReader{Client: cluster.Dynamic}, ref)
	if err != nil {
		return err
	}
	records, err := o.readCatalogue(ctx, cluster, ref, profile)
	if err != nil {
		return err
	}
	if err := o.importCatalogue(ctx, cluster, &records); err != nil {
		return err
	}
	return records.err()
}

// importCatalogue adds the records that the API server refuses to the unusable ones.
func (o *importOptions) importCatalogue(ctx context.Context, cluster *connect.Cluster, records *catalogue) error {
	wanted := records.backups
	listed, err := List(ctx, cluster, "")
	if err != nil {
		return err
	}
	present := map[string]*davit.Backup{}
	for _, b := range listed {
		present[backup.Identity(b)] = b
	}
	due := filter(wanted, func(b *davit.Backup) bool {
		here := present[backup.Identity(b)]
		return here == nil || isHalfImported(here)
	})
	if err := o.checkOrigins(ctx, cluster, due, listed); err != nil {
		return err
	}
	refused, err := o.importAll(ctx, cluster, due, present)
	if err != nil {
		return err
	}
	records.unusable = append(records.unusable, refused...)
	records.warn(o.Messages)
	o.Messages.Linef("%d imported, %d already here, %d skipped, of the records under %s/.",
		len(due)-len(refused), len(wanted)-len(due), len(records.unusable)+len(records.going), backup.Folder)
	return nil
}

// isHalfImported reports whether an import created the Backup, and did not get to write its status.
// The operator takes such a one for a copy.
func isHalfImported(b *davit.Backup) bool {
	return b.Labels[davit.ImportedLabel] != "" && b.Custody() == davit.CustodyCopied
}

// checkOrigins keeps apart the backups that Schedules of one name made in several installations.
// A Schedule that adopts them would count them together, and delete those that the other still keeps.
func (o *importOptions) checkOrigins(ctx context.Context, cluster *connect.Cluster, due, listed []*davit.Backup) error {
	if o.origin != "" {
		return nil
	}
	for _, name := range schedulesOf(due) {
		origins := view.Origins(OfSchedule(slices.Concat(due, listed), name))
		if len(origins) < 2 {
			continue
		}
		schedule, err := findSchedule(ctx, cluster, name)
		if err != nil {
			return err
		}
		mixed := fmt.Sprintf("the backups of %s come from several installations (%s)", name,
			strings.Join(origins, ", "))
		if schedule != nil && schedule.Spec.AdoptImported {
			return session.UsageErrorf("%s, and that Schedule adopts what is imported; nothing was imported, "+
				"so choose one that has stopped with --origin", mixed)
		}
		o.Messages.Warnf("%s; each keeps its origin, and --origin imports only one's", mixed)
	}
	return nil
}

// importAll returns the records that the API server found invalid.
func (o *importOptions) importAll(
	ctx context.Context, cluster *connect.Cluster, due []*davit.Backup, present map[string]*davit.Backup,
) ([]backup.Found, error) {
	var refused []backup.Found
	var reporting sync.Mutex
	imports, ctx := errgroup.WithContext(ctx)
	imports.SetLimit(concurrentImports)
	for _, wanted := range due {
		imports.Go(func() error {
			name, err := importOne(ctx, cluster, wanted, present[backup.Identity(wanted)])
			reporting.Lock()
			defer reporting.Unlock()
			switch {
			case apierrors.IsInvalid(err):
				refused = append(refused, backup.Found{Path: cmp.Or(wanted.Status.Record.Path, wanted.Name), Err: err})
			case err != nil:
				return fmt.Errorf("import %s: %w", wanted.Name, connect.Explain(err, cluster.Namespace))
			default:
				o.Out.Linef("backup/%s imported", name)
			}
			return nil
		})
	}
	err := imports.Wait()
	return refused, err
}

// importOne creates a Backup unless it is here, and then writes its status. It returns the Backup's name.
func importOne(ctx context.Context, cluster *connect.Cluster, wanted, here *davit.Backup) (string, error) {
	if here == nil {
		var err error
		here, err = create(ctx, cluster, wanted)
		if err != nil {
			return "", err
		}
	}
	return here.Name, updateStatus(ctx, cluster, here, func(b *davit.Backup) { takeRecord(b, wanted.Status) })
}

// create returns the Backup also if another import, or the operator, has just created it.
func create(ctx context.Context, cluster *connect.Cluster, wanted *davit.Backup) (*davit.Backup, error) {
	backups := cluster.Backups(wanted.Namespace)
	for _, name := range []string{wanted.Name, backup.SpareName(wanted)} {
		b := wanted.DeepCopy()
		b.Name = name
		b, err := backups.Create(ctx, b, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		if apierrors.IsAlreadyExists(err) {
			b, err = backups.Get(ctx, name, metav1.GetOptions{})
		}
		if err != nil || backup.Identity(b) == backup.Identity(wanted) {
			return b, err
		}
	}
	return nil, fmt.Errorf("other Backups have the names %s and %s", wanted.Name, backup.SpareName(wanted))
}

// takeRecord gives a half-imported Backup what its record says, and keeps what the operator has found since.
func takeRecord(b *davit.Backup, recorded davit.BackupStatus) {
	if !isHalfImported(b) {
		return
	}
	b.SetCustody(davit.CustodyImported)
	b.Status.Proof = cmp.Or(b.Status.Proof, recorded.Proof)
	b.Status.Record.Path = cmp.Or(b.Status.Record.Path, recorded.Record.Path)
	if recorded.Loss != nil {
		backup.Lose(b, *recorded.Loss, recorded.Loss.Time.Time)
	}
}
