package location

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/davit/davit/internal/store/crypt"
)

// Expected is an object as it was stored.
type Expected struct {
	Path string `json:"path"`
	// Size and SHA256 are those of the content, before any encryption. Size is nil if any will do.
	Size *int64 `json:"size,omitempty"`
	// SHA256 is in hex. With it, the object is read.
	SHA256 string `json:"sha256,omitempty"`
	Stored
}

// Verdict is what a store's answers prove of some objects.
type Verdict string

// The verdicts.
const (
	Intact  Verdict = "intact"
	Missing Verdict = "missing"
	Damaged Verdict = "damaged"
)

// Finding is a verdict, and for a loss, which object it concerns.
type Finding struct {
	Verdict Verdict
	Message string
}

// Verify returns the first loss among the objects, or Intact. An error means that the store did not tell.
func Verify(ctx context.Context, store Store, keys crypt.Keys, objects []Expected) (Finding, error) {
	read := func(ctx context.Context, store Store, want Expected) (string, error) {
		return compareChecksum(ctx, store, keys, want)
	}
	// No object is read until all are known to be there.
	for _, check := range []func(context.Context, Store, Expected) (string, error){compareSize, read} {
		for _, object := range objects {
			damage, err := check(ctx, store, object)
			switch {
			case errors.Is(err, ErrNotFound):
				return Finding{Missing, "the store does not have " + object.Path}, nil
			case errors.Is(err, ErrNoBucket):
				return Finding{Missing, "the store does not have the bucket of " + object.Path}, nil
			case errors.Is(err, crypt.ErrDamaged) || errors.Is(err, crypt.ErrNotEncrypted):
				return Finding{Damaged, err.Error()}, nil
			case err != nil:
				return Finding{}, err
			case damage != "":
				return Finding{Damaged, damage}, nil
			}
		}
	}
	return Finding{Verdict: Intact}, nil
}

func compareSize(ctx context.Context, store Store, want Expected) (damage string, err error) {
	entry, err := store.StatVersion(ctx, want.Path, want.VersionID)
	if err != nil || want.Size == nil || entry.Size == want.SizeOf(*want.Size) {
		return "", err
	}
	return fmt.Sprintf("%s has %d bytes, and had %d", want.Path, entry.Size, want.SizeOf(*want.Size)), nil
}

func compareChecksum(ctx context.Context, store Store, keys crypt.Keys, want Expected) (damage string, err error) {
	if want.SHA256 == "" {
		return "", nil
	}
	object, err := store.GetVersion(ctx, want.Path, want.VersionID)
	if err != nil {
		return "", err
	}
	defer object.Close()
	digest := sha256.New()
	content, err := want.Decrypt(object, keys)
	if err == nil {
		_, err = io.CopyBuffer(digest, content, make([]byte, 256<<10))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", want.Path, err)
	}
	sum := hex.EncodeToString(digest.Sum(nil))
	if sum == want.SHA256 {
		return "", nil
	}
	return fmt.Sprintf("%s has the SHA-256 %s, and had %s", want.Path, sum, want.SHA256), nil
}
