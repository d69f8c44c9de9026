package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Found is one record of a catalogue, or one object there that could not be read.
type Found struct {
	Path   string
	Record Record
	// Err says why it cannot be used.
	Err error
	// Unread says that the store did not give the object, so that it may well be a good record.
	Unread bool
	// Signed says that a holder of the Profile's key wrote it. With ErrUnsigned, Record is set all the same.
	Signed bool
	// Written is the store's time of the object, which a writer cannot choose.
	Written time.Time
}

// ReadAll returns every record of the catalogue, by path. Under a lock it also finds those that were
// deleted or overwritten. Unless before is zero, what was written since then does not count.
func (s Store) ReadAll(ctx context.Context, before time.Time) ([]Found, error) {
	const readers = 16
	list := s.List
	if s.Lock != "" {
		list = s.ListVersions
	}
	versions := map[string][]location.Entry{}
	for entry, err := range list(ctx, path.Join(s.Prefix, Folder)) {
		if err != nil {
			return nil, err
		}
		if before.IsZero() || entry.Modified.Before(before) {
			versions[entry.Path] = append(versions[entry.Path], entry)
		}
	}
	paths := slices.Sorted(maps.Keys(versions))
	found := make([][]Found, len(paths))
	var group errgroup.Group
	group.SetLimit(readers)
	var shared sync.Map
	for i, path := range paths {
		group.Go(func() error {
			found[i] = s.readVersions(ctx, versions[path])
			for j := range found[i] {
				// Thousands of records may hold one Blueprint.
				text := &found[i][j].Record.Blueprint
				one, _ := shared.LoadOrStore(sha256.Sum256(*text), *text)
				*text = one.(json.RawMessage)
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// readVersions makes one record of the versions at a path, which come newest first. Whoever has had the cluster
// has had its key, and could have signed a newer one. So what the backup is comes from the oldest that is still
// locked, which also says that its data is there.
func (s Store) readVersions(ctx context.Context, versions []location.Entry) []Found {
	var chosen []Found
	for _, version := range versions {
		found := s.read(ctx, version)
		if len(found) == 0 {
			continue
		}
		found[0].Written = version.Modified
		isLocked := (&davit.Backup{Spec: found[0].Record.Spec}).IsLocked(time.Now())
		switch {
		case len(chosen) == 0 || found[0].Unread:
			chosen = found
		case chosen[0].Unread && !isLocked:
			// Only a locked version stands over a newer one, whatever that may hold.
		case trust(found[0]) > trust(chosen[0]):
			chosen = found
		case trust(found[0]) == trust(chosen[0]) && isLocked && !chosen[0].Unread:
			newer := chosen[0].Record
			chosen = found
			chosen[0].Record.Pinned, chosen[0].Record.Proof = newer.Pinned, newer.Proof
		}
	}
	return chosen
}

func trust(found Found) int {
	switch {
	case found.Err == nil:
		return 2
	case errors.Is(found.Err, ErrUnsigned):
		return 1
	}
	return 0
}

func (s Store) read(ctx context.Context, entry location.Entry) []Found {
	path := entry.Path
	object, err := s.GetVersion(ctx, path, entry.VersionID)
	if errors.Is(err, location.ErrNotFound) {
		// Its backup was pruned since the listing.
		return nil
	}
	if err != nil {
		return []Found{{Path: path, Err: err, Unread: true}}
	}
	defer object.Close()
	if object.Size > MaxRecordBytes {
		err := fmt.Errorf("its %d MiB pass the limit of %d MiB", object.Size>>20, MaxRecordBytes>>20)
		return []Found{{Path: path, Err: err}}
	}
	stored, err := io.ReadAll(object)
	if err != nil {
		return []Found{{Path: path, Err: err, Unread: true}}
	}
	return s.open(path, stored)
}

func (s Store) open(path string, stored []byte) []Found {
	text, err := unseal(stored, s.Keys)
	isPlain := errors.Is(err, crypt.ErrNotEncrypted)
	switch {
	case isPlain:
		text = stored
	case errors.Is(err, crypt.ErrWrongKey) && s.Keys.IsZero():
		return []Found{{Path: path, Err: errors.New("it is encrypted, and the Profile has no key; use davit recover")}}
	case err != nil:
		return []Found{{Path: path, Err: err}}
	}
	found := FoundIn(path, text)
	for i := range found {
		found[i].Signed = !isPlain && found[i].Err == nil
		if isPlain {
			found[i].Record.Definitions = Definitions{}
		}
		if isPlain && s.Encrypts() && found[i].Err == nil {
			found[i].Err = ErrUnsigned
		}
	}
	return found
}

// FoundIn returns the records in one object of a catalogue.
func FoundIn(path string, text []byte) []Found {
	records, err := ParseRecords(text)
	if err != nil {
		return []Found{{Path: path, Err: err}}
	}
	found := make([]Found, len(records))
	for i, record := range records {
		found[i] = Found{Path: path, Record: record}
	}
	return found
}

// Backup returns the Backup that stands for a record, with the status to give it once it has a UID
// and its custody. It has no state unless it is lost or going, so that the operator looks for its data.
// What lay in the record's own store is taken to lie in the given Profile's now.
func (f Found) Backup(namespace string, profile cr.ObjectReference, where cr.Location) *davit.Backup {
	record := f.Record
	b := (&davit.Backup{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: record.Name, Labels: map[string]string{}},
		Spec:       record.Spec,
		Status:     davit.BackupStatus{Loss: record.Loss, Proof: record.Proof},
	}).DeepCopy()
	b.Spec.Origin.Installation = cmp.Or(record.Keeper, b.Spec.Origin.Installation)
	if record.State != davit.BackupAvailable {
		b.Status.State = record.State
	}
	if b.Spec.Origin.Schedule != "" {
		b.Labels[davit.ScheduleLabel] = b.Spec.Origin.Schedule
	}
	if record.Pinned {
		b.Labels[davit.PinnedLabel] = "true"
	}
	if record.Version == 1 && !record.atHome {
		return b
	}
	if record.Version > 1 || record.ownsPath {
		b.Status.Record.Path = f.Path
	}
	b.Spec.Inputs.Profile = &profile
	move(b, where)
	return b
}

// move says that a backup's store has been copied, or has another address.
func move(b *davit.Backup, to cr.Location) {
	from := b.Spec.Location
	for i, receipt := range b.Spec.Receipts {
		if !isAtHome(b, receipt) || place(*from) == place(to) {
			continue
		}
		receipt.Endpoint = to.Endpoint
		receipt.Bucket = to.Bucket
		// Each store has its own names for versions. The ID of a locked one stays, for a store at a new address.
		receipt.Version = ""
		// restic ignores the prefix.
		if receipt.Snapshot == "" {
			relative := strings.TrimPrefix(receipt.Key, strings.Trim(path.Clean("/"+from.Prefix), "/")+"/")
			receipt.Key = strings.TrimPrefix(path.Join(to.Prefix, relative), "/")
		}
		b.Spec.Receipts[i] = receipt
	}
	b.Spec.Location = &to
}
