package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Bucket is a backup's store, seen from above the Profile's prefix.
type Bucket interface {
	Stat(ctx context.Context, key string) (location.Entry, error)
	StatVersion(ctx context.Context, key, id string) (location.Entry, error)
	Remove(ctx context.Context, key string) error
	RemoveVersion(ctx context.Context, key, id string) error
}

// IsReachable reports whether the operator sees a backup's store. It sees neither a pod's folder nor a Kopia server.
func IsReachable(b *davit.Backup) bool {
	where := b.Spec.Location
	return where != nil && where.Type != cr.LocationLocal && where.Type != cr.LocationKopia
}

// isAtHome reports whether a receipt is for the store of the backup's own Profile.
func isAtHome(b *davit.Backup, receipt cr.Receipt) bool {
	home := b.Spec.Location
	return IsReachable(b) && inOneStore(receipt, cr.Receipt{Bucket: home.Bucket, Endpoint: home.Endpoint})
}

// Checkable returns the receipts that Look can check.
func Checkable(b *davit.Backup) []cr.Receipt {
	return slices.DeleteFunc(slices.Clone(b.Spec.Receipts), func(receipt cr.Receipt) bool {
		return receipt.Failed || !isAtHome(b, receipt)
	})
}

// Look is the cheap check: it asks the store whether each object and snapshot exists, and how large
// each object is. It returns nil if nothing is amiss, and an error if the store did not say.
func Look(ctx context.Context, bucket Bucket, b *davit.Backup) (*davit.Loss, error) {
	for _, receipt := range Checkable(b) {
		entry, err := bucket.StatVersion(ctx, receipt.ObjectKey(), receipt.VersionID)
		switch {
		case errors.Is(err, location.ErrNotFound) || errors.Is(err, location.ErrNoBucket):
			return &davit.Loss{Reason: davit.LossMissing, Message: "the store does not have " + Describe(receipt)}, nil
		case err != nil:
			return nil, err
		case receipt.Snapshot == "" && entry.Size != storedSize(receipt):
			message := fmt.Sprintf("%s has %d bytes, and had %d", Describe(receipt), entry.Size, storedSize(receipt))
			return &davit.Loss{Reason: davit.LossDamaged, Message: message}, nil
		}
	}
	return nil, nil
}

// IsUntouched reports whether the store has the very objects that the backup wrote. Look would
// also take a later backup's object at the same key, if that has the same size.
func IsUntouched(ctx context.Context, bucket Bucket, b *davit.Backup) (bool, error) {
	for _, receipt := range Checkable(b) {
		entry, err := bucket.Stat(ctx, receipt.ObjectKey())
		if errors.Is(err, location.ErrNotFound) || errors.Is(err, location.ErrNoBucket) {
			return false, nil
		}
		if err != nil || isRewritten(entry, receipt) {
			return false, err
		}
	}
	return true, nil
}

func isRewritten(entry location.Entry, receipt cr.Receipt) bool {
	return receipt.Snapshot == "" && (entry.Size != storedSize(receipt) || differ(entry.Version, receipt.Version))
}

func storedSize(receipt cr.Receipt) int64 { return phaseenv.StoredOf(receipt).SizeOf(receipt.Size) }

// HasVersions reports whether the backup has stored any object under a lock.
func HasVersions(b *davit.Backup) bool {
	return slices.ContainsFunc(b.Spec.Receipts, func(r cr.Receipt) bool { return r.VersionID != "" })
}

// RemoveVersions deletes for good what the backup has stored under a lock. A delete action only hides that.
// No other backup can hold one of these versions.
func RemoveVersions(ctx context.Context, bucket Bucket, b *davit.Backup) error {
	for _, receipt := range b.Spec.Receipts {
		if receipt.VersionID == "" || !isAtHome(b, receipt) {
			continue
		}
		if err := bucket.RemoveVersion(ctx, receipt.Key, receipt.VersionID); err != nil {
			return err
		}
	}
	return nil
}

// HasLeftovers reports whether a failed action or attempt of the backup stored anything.
func HasLeftovers(b *davit.Backup) bool {
	return b.Spec.Failed || slices.ContainsFunc(b.Spec.Receipts, func(r cr.Receipt) bool { return r.Failed })
}

// RemoveLeftovers removes what the backup's failed action or attempts stored, but nothing that
// another has come to hold. It returns why something stays, or "". The bucket may be nil if it is not reachable.
//
// A snapshot goes as by restic's forget, which removes just its file. The next prune frees the space.
func RemoveLeftovers(ctx context.Context, bucket Bucket, b *davit.Backup, guard *Guard) (stays string, err error) {
	for _, receipt := range b.Spec.Receipts {
		// RemoveVersions takes what has a version.
		if (!b.Spec.Failed && !receipt.Failed) || (receipt.VersionID != "" && isAtHome(b, receipt)) {
			continue
		}
		if guard.Holder(receipt, b.Spec.Origin.SetUID, b) != "" {
			continue
		}
		if !isAtHome(b, receipt) {
			stays = "the operator does not reach " + Describe(receipt) + "; remove it by hand, and then this Backup"
			continue
		}
		entry, err := bucket.Stat(ctx, receipt.ObjectKey())
		if errors.Is(err, location.ErrNotFound) {
			continue
		}
		if err != nil {
			return "", err
		}
		if isRewritten(entry, receipt) {
			continue
		}
		asked := b.Spec.Failed && b.Status.State == davit.BackupDeleted
		if receipt.Snapshot == "" && !receipt.Created && !asked {
			stays = Describe(receipt) + " replaced an earlier object, so it may be the only copy; " +
				"davit backups delete removes it"
			continue
		}
		if err := bucket.Remove(ctx, receipt.ObjectKey()); err != nil {
			return "", err
		}
	}
	return stays, nil
}

// differ reports whether two versions are both known, and not the same.
func differ(x, y string) bool { return x != "" && y != "" && x != y }
