package location

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/davit/davit/internal/store/crypt"
)

// Protection is what a Profile asks for besides a place. The zero value stores the raw bytes.
type Protection struct {
	// Recipients are the public keys to which objects are encrypted. The first is the Profile's own.
	Recipients []string `json:",omitempty"`
	// Lock is how long the store refuses to delete an object, such as 30d.
	Lock string `json:",omitempty"`
}

// Encrypts reports whether the Profile has a key.
func (p Protection) Encrypts() bool { return len(p.Recipients) > 0 }

// Protects reports whether a kando that knew only the place would store less than the Profile promises.
func (p Protection) Protects() bool { return p.Encrypts() || p.Lock != "" }

// wrapper is the JSON of a Profile that protects. Kanister's kando, and Davit's first, ignore the fields
// that they do not know. So where they expect the location they find a text, and fail.
type wrapper struct {
	Location  string
	Protected json.RawMessage
}

// Wrap returns the JSON of a Profile in a form that only a kando that can protect reads.
func Wrap(profile []byte) ([]byte, error) {
	return json.Marshal(wrapper{Location: "needs-a-kando-that-encrypts-and-locks", Protected: profile})
}

func unwrap(text []byte) []byte {
	var wrapped wrapper
	if json.Unmarshal(text, &wrapped) != nil || wrapped.Protected == nil {
		return text
	}
	return wrapped.Protected
}

func (p Protection) validate(store Type) error {
	if err := crypt.CheckRecipients(p.Recipients); err != nil {
		return invalid("the Profile's encryption: %w", err)
	}
	if _, err := ParseLock(p.Lock); err != nil {
		return invalid("the Profile's lock: %w", err)
	}
	if p.Lock != "" && store != S3 {
		return invalid("the Profile has a lock, which a store of type %s cannot give; "+
			"use one of type s3Compliant, or remove the lock", store)
	}
	return nil
}

// Nobody can lift a lock, so a mistyped one must not last for ever.
const longestLock = 3650 * 24 * time.Hour

// lockSyntax has no m, which is a month in a Schedule's retention and a minute elsewhere.
var lockSyntax = regexp.MustCompile(`^([1-9][0-9]{0,4})([dhs])$`)

// ParseLock reads a Profile's lock. An empty one is no time.
func ParseLock(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	parts := lockSyntax.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%.40q is no number of days, hours or seconds; write it like 30d", text)
	}
	count, _ := strconv.Atoi(parts[1]) // It has only digits.
	unit := map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "s": time.Second}[parts[2]]
	if lock := time.Duration(count) * unit; lock <= longestLock {
		return lock, nil
	}
	return 0, fmt.Errorf("%s is longer than the limit of 3650d", text)
}

// Stored says how an object lies in its store. The zero value is for the raw bytes at their key.
type Stored struct {
	// Recipient is the Profile's public key, if the object is encrypted. StoredSize is then its size in the store.
	Recipient  string `json:"recipient,omitempty"`
	StoredSize int64  `json:"storedSize,omitempty"`
	// VersionID names the version that the store has locked.
	VersionID string `json:"versionID,omitempty"`
}

// SizeOf returns the object's size in the store, given that of its content.
func (s Stored) SizeOf(content int64) int64 {
	if s.Recipient != "" {
		return s.StoredSize
	}
	return content
}

// LockEnd returns when the lock of an object ends that is written now. It is zero without a lock.
func (p Protection) LockEnd() time.Time {
	lock, _ := ParseLock(p.Lock) // Open has checked it.
	if lock == 0 {
		return time.Time{}
	}
	return time.Now().Add(lock)
}

// Write is Store.Put with encryption, if the Profile has a key, and with a lock, unless its end is zero.
func (p Protection) Write(
	ctx context.Context, store Store, path string, content io.Reader, lockEnd time.Time,
) (Stored, error) {
	var stored Stored
	var err error
	counted := &counter{source: content}
	if p.Encrypts() {
		counted.source, err = crypt.Encrypt(content, p.Recipients)
		if err != nil {
			return Stored{}, err
		}
	}
	if lockEnd.IsZero() {
		err = store.Put(ctx, path, counted)
	} else {
		stored.VersionID, err = store.PutLocked(ctx, path, counted, lockEnd)
	}
	if err == nil && p.Encrypts() {
		stored.Recipient = p.Recipients[0]
		stored.StoredSize = counted.count
	}
	return stored, err
}

type counter struct {
	source io.Reader
	count  int64
}

func (c *counter) Read(to []byte) (int, error) {
	n, err := c.source.Read(to)
	c.count += int64(n)
	return n, err
}

// Decrypt returns the content of an object that was stored so. It fails with crypt.ErrWrongKey only if the keys
// lack the one that the object had: under the right key, that same refusal means that the object was replaced.
func (s Stored) Decrypt(object io.Reader, keys crypt.Keys) (io.Reader, error) {
	if s.Recipient == "" {
		return object, nil
	}
	content, err := keys.Decrypt(object)
	switch {
	case !errors.Is(err, crypt.ErrWrongKey):
		return content, err
	case keys.Has(s.Recipient):
		return nil, crypt.ErrDamaged
	}
	return nil, fmt.Errorf("%w, %s, which the Profile does not have; add it from the recovery kit of that time",
		err, s.Recipient)
}
