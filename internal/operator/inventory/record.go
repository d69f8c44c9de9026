package inventory

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// writeRecord leaves a foreign backup's record to the operator that made it.
func (k *Keeper) writeRecord(ctx context.Context, b *davit.Backup) error {
	inv := k.Inventory
	if b.IsForeign() || !backup.HasRecord(b) {
		return nil
	}
	written := davit.CatalogueRecord{Path: backup.RecordPath(b), Revision: backup.Revision(b)}
	written.Recipient = b.Status.Record.Recipient
	if b.Status.Record == written {
		return nil
	}
	whole, err := inv.Whole(ctx, b)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	definitions := inv.definitionsOf(ctx, b)
	err = inv.withStore(ctx, b, func(ctx context.Context, store backup.Store) error {
		written.Recipient = store.Keys.Recipient()
		return store.WriteRecord(ctx, whole, inv.state.Load().installation, definitions)
	})
	if err == nil && b.Status.Record.Path == "" {
		err = inv.outdateRecords(ctx, b, written.Recipient)
	}
	if err != nil {
		return err
	}
	// The revision says what was written, even if the Backup has changed meanwhile.
	return inv.updateLatest(ctx, b, func(b *davit.Backup) { b.Status.Record = written })
}

func (inv *Inventory) definitionsOf(ctx context.Context, b *davit.Backup) backup.Definitions {
	var source *cr.Blueprint
	if name := b.Spec.Subject.Blueprint; !blueprints.IsBuiltin(name) {
		source = inv.Blueprints(ctx)(name)
	}
	schedule := &davit.Schedule{}
	if name := b.Spec.Origin.Schedule; name == "" || inv.Client.Get(ctx, inv.key(name), schedule) != nil {
		schedule = nil
	}
	return backup.DefinitionsOf(source, schedule)
}

// outdateRecords has the records in a new backup's store written again, if they are from before its key.
// A recovery trusts only signed ones. The operator does not watch Profiles, so this is when it learns of a key.
func (inv *Inventory) outdateRecords(ctx context.Context, newest *davit.Backup, recipient string) error {
	if recipient == "" {
		return nil
	}
	for _, b := range inv.All() {
		record := b.Status.Record
		if record.Revision == "" || record.Recipient == recipient ||
			!backup.UsesProfile(b, newest.Spec.Inputs.Profile) {
			continue
		}
		if err := inv.updateLatest(ctx, b, func(b *davit.Backup) { b.Status.Record.Revision = "" }); err != nil {
			return err
		}
	}
	return nil
}
