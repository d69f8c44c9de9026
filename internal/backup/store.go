package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Store is the store of a Profile, with what protects its catalogue.
type Store struct {
	location.Store
	location.Protection
	Keys crypt.Keys
	// Prefix is where the Profile's own folder is in the store. It is empty if the store starts there.
	Prefix string
}

// StoreOf joins a Profile and its opened store.
func StoreOf(store location.Store, profile *param.Profile) Store {
	return Store{Store: store, Protection: profile.Protection, Keys: param.KeysOf(profile)}
}

func (s Store) recordPath(b *davit.Backup) string { return path.Join(s.Prefix, RecordPath(b)) }

// WriteRecord brings a backup's record up to date. The definitions are those of today, so a record
// keeps the ones that it has.
func (s Store) WriteRecord(ctx context.Context, b *davit.Backup, keeper string, today Definitions) error {
	text, err := s.encode(ctx, b, keeper, today)
	if err != nil {
		return err
	}
	// Every revision is a version of its own, and all of them are free to go with the backup.
	var lockEnd time.Time
	if s.Lock != "" && b.IsLocked(time.Now().Add(time.Second)) {
		lockEnd = b.Spec.LockedUntil.Add(-time.Second)
	}
	if _, err := s.Write(ctx, s.Store, s.recordPath(b), bytes.NewReader(text), lockEnd); err != nil {
		return err
	}
	return s.escrow(ctx)
}

func (s Store) encode(ctx context.Context, b *davit.Backup, keeper string, today Definitions) ([]byte, error) {
	switch {
	case !s.Encrypts() && b.Status.Record.Recipient != "":
		return nil, errors.New("the record is encrypted, and its Profile has no key any more; give that back")
	case !s.Encrypts():
		return EncodeRecord(b, keeper)
	}
	record := newRecord(b, keeper)
	record.Definitions = today
	if b.Status.Record.Path == "" {
		return sign(record, s.Keys)
	}
	for _, earlier := range s.read(ctx, location.Entry{Path: s.recordPath(b)}) {
		if earlier.Unread {
			return nil, earlier.Err
		}
		if earlier.Signed && earlier.Record.Spec.StartTime.Equal(&b.Spec.StartTime) {
			record.Definitions = earlier.Record.Definitions
		}
	}
	return sign(record, s.Keys)
}

// EscrowFolder holds a Profile's keys, encrypted to its further recipients. Those can decrypt an object by
// themselves, but restic's password and the signatures need the key itself.
const EscrowFolder = "davit-keys"

func (s Store) escrow(ctx context.Context) error {
	if len(s.Recipients) < 2 {
		return nil
	}
	// The name tells nobody a recipient, with which one could encrypt a forgery.
	id := sha256.Sum256([]byte(strings.Join(s.Recipients, " ")))
	name := path.Join(s.Prefix, EscrowFolder, fmt.Sprintf("%.8x.age", id))
	there, err := s.Stat(ctx, name)
	// A lock must last as long as that of the newest backup, so each day with a backup renews it.
	isFresh := err == nil && (s.Lock == "" || time.Since(there.Modified) < 24*time.Hour)
	if isFresh || (err != nil && !errors.Is(err, location.ErrNotFound)) {
		return err
	}
	lockEnd := s.LockEnd()
	if !lockEnd.IsZero() {
		lockEnd = lockEnd.Add(24 * time.Hour)
	}
	_, err = s.Write(ctx, s.Store, name, strings.NewReader(s.Keys.Text()), lockEnd)
	return err
}

// RemoveRecord also removes the earlier revisions that a lock has kept, or a recovery would list the backup again.
func (s Store) RemoveRecord(ctx context.Context, b *davit.Backup) error {
	if s.Lock != "" || b.Spec.LockedUntil != nil {
		if err := s.RemoveVersion(ctx, s.recordPath(b), location.AllVersions); err != nil {
			return err
		}
	}
	// In a bucket with versions, removing nothing would leave a marker.
	if _, err := s.Stat(ctx, s.recordPath(b)); errors.Is(err, location.ErrNotFound) {
		return nil
	}
	return s.Remove(ctx, s.recordPath(b))
}
