package v1alpha1

import "time"

// IsPinned reports whether nothing may delete the backup's data.
func (b *Backup) IsPinned() bool { return HasPin(b.Labels) }

// HasPin takes any value but "false" for a pin, since a mistyped one must not cost the backup.
func HasPin(labels map[string]string) bool {
	value, present := labels[PinnedLabel]
	return present && value != "false"
}

// Custody says how the Backup came here. One whose status was written for another object is a copy.
func (b *Backup) Custody() CustodyKind {
	if b.Status.Custody.Kind == "" || b.Status.Custody.UID != b.UID {
		return CustodyCopied
	}
	return b.Status.Custody.Kind
}

// SetCustody says how the Backup came here. The Backup must have its UID.
func (b *Backup) SetCustody(kind CustodyKind) {
	b.Status.Custody = Custody{Kind: kind, UID: b.UID}
}

// IsForeign reports whether another operator may still prune the backup and keep its record.
func (b *Backup) IsForeign() bool {
	custody := b.Custody()
	return custody != CustodyMade && custody != CustodyAdopted
}

// IsAvailable reports whether the backup can be restored, as far as is known.
func (b *Backup) IsAvailable() bool { return b.Status.State == BackupAvailable }

// Passed reports whether the latest drill passed. The proof may be nil.
func (p *Proof) Passed() bool { return p != nil && p.Result == ProofPassed }

// EverPassed reports whether any drill has passed. The proof may be nil.
func (p *Proof) EverPassed() bool { return p != nil && p.LastPassed != nil }

// IsLocked reports whether the store still refuses to delete the backup.
func (b *Backup) IsLocked(now time.Time) bool {
	return b.Spec.LockedUntil != nil && now.Before(b.Spec.LockedUntil.Time)
}

// IsSecondCopy reports whether a Schedule's copyTo made the backup from another.
func (b *Backup) IsSecondCopy() bool { return b.Spec.CopyOf != nil }

// MadeWithoutKey reports whether the backup's objects may be unencrypted.
func (b *Backup) MadeWithoutKey() bool {
	return b.Spec.Encryption == "" || b.Spec.Encryption == EncryptionNone
}
