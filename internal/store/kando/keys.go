package kando

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/receipt"
)

// readKeys returns the keys in a variable, which may be unset.
func readKeys(variable string) (crypt.Keys, error) {
	text := os.Getenv(variable)
	if text == "" {
		return crypt.Keys{}, nil
	}
	keys, err := crypt.ParseKeys(text)
	if err != nil {
		return keys, fmt.Errorf("%s: %w", variable, err)
	}
	return keys, nil
}

// decrypt returns an object's content. A receipt says whether the object is encrypted. Without one the
// object itself tells, and under a Profile with a key something else must vouch for one that is not.
func (e expected) decrypt(object io.Reader) (io.Reader, error) {
	switch {
	case e.hasReceipt && e.stored.Recipient != "" && e.keys.IsZero():
		return nil, e.lacksKey()
	case e.hasReceipt:
		content, err := e.stored.Decrypt(object, e.keys)
		return content, e.explain(err)
	case !e.profileEncrypts || e.plain:
		return object, nil
	}
	buffered := bufio.NewReader(object)
	encrypted, err := crypt.IsEncrypted(buffered)
	switch {
	case err != nil:
		return nil, err
	case !encrypted && len(e.checksums) > 0:
		return buffered, nil
	case encrypted && e.keys.IsZero():
		return nil, e.lacksKey()
	}
	content, err := e.keys.Decrypt(buffered)
	return content, e.explain(err)
}

func (e expected) lacksKey() error {
	return receipt.WrongKey.Errorf("%q is encrypted, and %s holds no key; use the Profile that has it, "+
		"and let kando keep that variable", e.path, crypt.KeyVariable)
}

// explain gives a failure of decryption its place, its fix and its fault. It leaves any other error as it is.
func (e expected) explain(err error) error {
	switch {
	case errors.Is(err, crypt.ErrWrongKey) && e.hasReceipt:
		return receipt.WrongKey.Errorf("%q has the wrong key: %w", e.path, err)
	case errors.Is(err, crypt.ErrWrongKey):
		return receipt.WrongKey.Errorf("%q has the wrong key: %w than the Profile's, %s; "+
			"use the recovery kit of the Profile that made the backup", e.path, err, e.keys.Recipient())
	case errors.Is(err, crypt.ErrNotEncrypted) && !e.hasReceipt:
		return receipt.Damaged.Errorf("%q is refused: %w, and the Profile has a key; if it is from before the key, "+
			"restore it as a Backup, or give --sha256, or use a Profile without the key", e.path, err)
	case errors.Is(err, crypt.ErrNotEncrypted):
		return receipt.Damaged.Errorf("%q was replaced: %w, and the backup's receipt says that it is", e.path, err)
	case errors.Is(err, crypt.ErrDamaged):
		return receipt.Damaged.Errorf("%q is damaged: %w", e.path, err)
	}
	return err
}

// checkProtected refuses a Profile that a script has rebuilt from parts, and that so has lost its key or its lock.
func (p *place) checkProtected() error {
	briefing, err := receipt.ReadBriefing(os.Getenv)
	if err == nil && briefing.Protected == p.where.Bucket && !p.protection.Protects() {
		return errors.New("the action's Profile encrypts or locks, and the one given to kando does not, " +
			"so nothing was stored; pass the whole text of {{ toJson .Profile }}")
	}
	return err
}
