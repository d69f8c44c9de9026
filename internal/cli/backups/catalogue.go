package backups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// catalogueFlags say which records of a catalogue count.
type catalogueFlags struct {
	origin        string
	trustUnsigned bool
	writtenBefore string
}

func (f *catalogueFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.origin, "origin", "", "take only the backups from this installation")
	f.bindTrust(cmd)
}

func (f *catalogueFlags) bindTrust(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.trustUnsigned, "trust-unsigned", false,
		"also take the records from before the Profile's key, which anyone with the bucket could have written")
	cmd.Flags().StringVar(&f.writtenBefore, "written-before", "",
		"take only the records that a locked store had by this time, such as the start of an attack")
}

// cutoff is zero without --written-before.
func (f catalogueFlags) cutoff(profile *param.Profile) (time.Time, error) {
	if f.writtenBefore == "" {
		return time.Time{}, nil
	}
	moment, err := parseMoment(f.writtenBefore)
	if err != nil {
		return moment, session.UsageErrorf("--written-before: %v", err)
	}
	if profile.Lock == "" {
		return moment, session.UsageErrorf("--written-before needs a Profile with a lock, " +
			"since only that keeps what a record was; choose the backup with davit restore --before")
	}
	return moment, nil
}

// catalogue is a store's records, sorted by what an import does with them.
type catalogue struct {
	// backups stand for the usable records, each backup once.
	backups []*davit.Backup
	// definitions has what the signed record of a backup holds besides.
	definitions map[*davit.Backup]backup.Definitions
	// unusable could not be read, understood or trusted, and going were being deleted.
	unusable, going []backup.Found
}

// readCatalogue refuses a key that opens none of the encrypted records.
func (f catalogueFlags) readCatalogue(
	ctx context.Context, cluster *connect.Cluster, ref v1alpha1.ObjectReference, profile *param.Profile,
) (catalogue, error) {
	before, err := f.cutoff(profile)
	if err != nil {
		return catalogue{}, err
	}
	store, err := embedded.OpenStore(ctx, cluster, profile)
	if err != nil {
		return catalogue{}, err
	}
	records, err := backup.StoreOf(store, profile).ReadAll(ctx, before)
	if err != nil {
		return catalogue{}, err
	}
	hasOtherKey := func(found backup.Found) bool { return errors.Is(found.Err, crypt.ErrWrongKey) }
	isSigned := func(found backup.Found) bool { return found.Signed }
	if slices.ContainsFunc(records, hasOtherKey) && !slices.ContainsFunc(records, isSigned) {
		return catalogue{}, fmt.Errorf("wrong key: the records in the store are encrypted to another than %s; "+
			"use the newest kit of the Profile that made the backups", param.KeysOf(profile).Recipient())
	}
	for i := range records {
		if f.trustUnsigned && errors.Is(records[i].Err, backup.ErrUnsigned) {
			records[i].Err = nil
		}
	}
	sorted := sortRecords(records, cluster.Namespace, ref, profile.Location)
	sorted.backups, err = ofOrigin(sorted.backups, f.origin)
	return sorted, err
}

func sortRecords(
	records []backup.Found, namespace string, profile v1alpha1.ObjectReference, where v1alpha1.Location,
) catalogue {
	// A backup can have a record in each format, and the later format knows more. A signed one stands over both.
	rank := func(found backup.Found) int {
		if found.Signed {
			return backup.RecordVersion + 1
		}
		return found.Record.Version
	}
	slices.SortStableFunc(records, func(x, y backup.Found) int {
		if x.Signed && y.Signed {
			// Whoever has had the key could have added a second record of a backup, but not an earlier one.
			return x.Written.Compare(y.Written)
		}
		return rank(y) - rank(x)
	})
	sorted := catalogue{definitions: map[*davit.Backup]backup.Definitions{}}
	seen := map[string]bool{}
	for _, found := range records {
		if found.Err != nil {
			sorted.unusable = append(sorted.unusable, found)
			continue
		}
		b := found.Backup(namespace, profile, where)
		switch {
		case seen[backup.Identity(b)]:
		case backup.IsGoing(b):
			sorted.going = append(sorted.going, found)
		default:
			b.Labels[davit.ImportedLabel] = "true"
			sorted.backups = append(sorted.backups, b)
			sorted.definitions[b] = found.Record.Definitions
		}
		seen[backup.Identity(b)] = true
	}
	return sorted
}

// warn names each record that is left out.
func (c catalogue) warn(to *console.Stream) {
	for _, found := range c.going {
		to.Warnf("skipped %s: its deletion had begun, so its data may be gone", found.Path)
	}
	for _, found := range c.unusable {
		to.Warnf("skipped %s: %v", found.Path, found.Err)
	}
}

// err is nil if every record could be used.
func (c catalogue) err() error {
	has := func(cause error) bool {
		return slices.ContainsFunc(c.unusable, func(found backup.Found) bool { return errors.Is(found.Err, cause) })
	}
	fix := "mend or remove those, and import again"
	switch {
	case len(c.unusable) == 0:
		return nil
	case has(crypt.ErrWrongKey):
		fix = "if the key was rotated, use the newer kit"
	case has(backup.ErrUnsigned):
		fix = "read the unsigned ones in the store, and if they are yours, add --trust-unsigned"
	}
	return fmt.Errorf("the list may lack the newest backup, since %d of the records could not be used; %s",
		len(c.unusable), fix)
}

// newestDefinitions decodes, for each name, the object that the newest record has.
func newestDefinitions[T any](
	c catalogue, nameOf func(*davit.Backup) string, textOf func(backup.Definitions) json.RawMessage,
) ([]*T, error) {
	var objects []*T
	seen := map[string]bool{}
	for _, b := range slices.SortedFunc(slices.Values(c.backups), backup.NewestFirst) {
		text := textOf(c.definitions[b])
		if len(text) == 0 || seen[nameOf(b)] {
			continue
		}
		seen[nameOf(b)] = true
		objects = append(objects, new(T))
		if err := utiljson.Unmarshal(text, objects[len(objects)-1]); err != nil {
			return nil, fmt.Errorf("the record of %s: %w", b.Name, err)
		}
	}
	return objects, nil
}

func (c catalogue) blueprints() ([]*v1alpha1.Blueprint, error) {
	return newestDefinitions[v1alpha1.Blueprint](c,
		func(b *davit.Backup) string { return b.Spec.Subject.Blueprint },
		func(d backup.Definitions) json.RawMessage { return d.Blueprint })
}

func (c catalogue) schedules() ([]*davit.Schedule, error) {
	return newestDefinitions[davit.Schedule](c,
		func(b *davit.Backup) string { return b.Spec.Origin.Schedule },
		func(d backup.Definitions) json.RawMessage { return d.Schedule })
}
