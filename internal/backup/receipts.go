package backup

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// isAtOrBelow reports whether key is the folder itself, or lies in it.
func isAtOrBelow(key, folder string) bool {
	rest, found := strings.CutPrefix(key, folder)
	return found && (rest == "" || rest[0] == '/')
}

// inOneStore is for conclusions that must be certain, such as that a backup is lost.
func inOneStore(x, y cr.Receipt) bool {
	return x.Bucket == y.Bucket && location.SameEndpoint(x.Endpoint, y.Endpoint)
}

func sameObject(x, y cr.Receipt) bool {
	return x.Key == y.Key && x.Snapshot == y.Snapshot && inOneStore(x, y)
}

// hits reports whether a delete could remove what a receipt stands for, or a part of it.
// It errs towards yes: one store can have several endpoints.
func hits(deletion, stored cr.Receipt) bool {
	switch {
	case deletion.Bucket != stored.Bucket:
		return false
	case deletion.Snapshot != "":
		// restic takes the start of an ID for the whole.
		return deletion.Key == stored.Key && strings.HasPrefix(stored.Snapshot, deletion.Snapshot)
	case stored.Snapshot != "" && isAtOrBelow(deletion.Key, stored.Key):
		// Any file of a repository may hold a part of the snapshot.
		return true
	}
	return isAtOrBelow(stored.Key, deletion.Key)
}

// removed reports whether a delete has certainly removed what a receipt stands for.
func removed(deletion, stored cr.Receipt) bool {
	return inOneStore(deletion, stored) && isAtOrBelow(stored.ObjectKey(), deletion.ObjectKey())
}

// stillStored plays receipts in their order, and returns those that no later one undoes.
func stillStored(receipts []cr.Receipt) []cr.Receipt {
	var stored []cr.Receipt
	for _, receipt := range receipts {
		if receipt.Deleted {
			stored = slices.DeleteFunc(stored, func(earlier cr.Receipt) bool { return removed(receipt, earlier) })
			continue
		}
		i := slices.IndexFunc(stored, func(earlier cr.Receipt) bool { return sameObject(earlier, receipt) })
		if i < 0 {
			stored = append(stored, receipt)
			continue
		}
		// Whether the key was free is a matter of the action's first write.
		receipt.Created = stored[i].Created
		stored[i] = receipt
	}
	return stored
}

// LossBy says what another run's receipts mean for a backup. It is nil if they do it no harm.
// The run is named in the message.
func LossBy(b *davit.Backup, receipts []cr.Receipt, run string) *davit.Loss {
	for _, own := range b.Spec.Receipts {
		var loss *davit.Loss
		for _, other := range receipts {
			switch {
			case own.VersionID != "":
				// A write or a delete only hides a locked version.
			case own.Failed || other.Time.Before(&own.Time):
			case other.Deleted && removed(other, own):
				loss = &davit.Loss{Reason: davit.LossMissing, Message: run + " deleted " + Describe(own)}
			case other.Deleted || !sameObject(other, own):
			case other.SHA256 == own.SHA256:
				loss = nil
			default:
				loss = &davit.Loss{Reason: davit.LossOverwritten, Message: run + " overwrote " + Describe(own)}
			}
		}
		if loss != nil {
			return loss
		}
	}
	return nil
}

// Describe names what a receipt stands for.
func Describe(receipt cr.Receipt) string {
	place := path.Join(receipt.Bucket, receipt.Key)
	if receipt.Snapshot != "" {
		return fmt.Sprintf("the snapshot %.8s of %s", receipt.Snapshot, place)
	}
	return place
}

// holdings returns what a backup holds. For one without receipts it guesses from the artifacts,
// in each way in which a Blueprint may spell a key.
func holdings(b *davit.Backup) []cr.Receipt {
	where := b.Spec.Location
	if len(b.Spec.Receipts) > 0 || where == nil {
		return b.Spec.Receipts
	}
	var guesses []cr.Receipt
	for value := range artifactValues(b) {
		if !strings.Contains(value, "/") {
			continue
		}
		inBucket := strings.TrimPrefix(value, where.Bucket+"/")
		for _, key := range []string{path.Join(where.Prefix, value), path.Join(where.Prefix, inBucket), inBucket} {
			guesses = append(guesses, cr.Receipt{Bucket: where.Bucket, Key: strings.Trim(key, "/")})
		}
	}
	return guesses
}

// namesSnapshot reports whether a backup without receipts has a snapshot's ID among its artifacts.
func namesSnapshot(b *davit.Backup, id string) bool {
	const shortID = 8
	if len(b.Spec.Receipts) > 0 || len(id) < shortID {
		return false
	}
	for value := range artifactValues(b) {
		if strings.HasPrefix(value, id[:shortID]) {
			return true
		}
	}
	return false
}

func artifactValues(b *davit.Backup) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, artifact := range b.Spec.Artifacts {
			for _, value := range artifact.KeyValue {
				if !yield(value) {
					return
				}
			}
		}
	}
}
