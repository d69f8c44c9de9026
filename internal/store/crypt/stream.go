package crypt

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
)

// Why a stream does not open.
var (
	ErrNotEncrypted = errors.New("it is not encrypted")
	ErrWrongKey     = errors.New("it was encrypted to another key")
	ErrDamaged      = errors.New("it was changed or cut after it was encrypted")
)

// MaxRecipients is for all of a Profile's, its own key included.
const MaxRecipients = 20

// CheckRecipients finds what Encrypt would refuse. Its errors quote nothing, as a secret key may be among them.
func CheckRecipients(recipients []string) error {
	_, err := parseRecipients(recipients)
	return err
}

func parseRecipients(texts []string) ([]age.Recipient, error) {
	if len(texts) > MaxRecipients {
		return nil, fmt.Errorf("there are more than %d recipients", MaxRecipients)
	}
	recipients := make([]age.Recipient, len(texts))
	for i, text := range texts {
		var err error
		recipients[i], err = age.ParseX25519Recipient(strings.TrimSpace(text))
		if err != nil {
			return nil, errors.New("a recipient is no X25519 public key of age, or is mistyped; " +
				"give what age-keygen -y prints, which starts with age1")
		}
	}
	return recipients, nil
}

// Encrypt returns content as one age file. An error of content is passed on, and the file then has no end.
func Encrypt(content io.Reader, recipients []string) (io.Reader, error) {
	parsed, err := parseRecipients(recipients)
	if err != nil {
		return nil, err
	}
	return age.EncryptReader(content, parsed...)
}

// intro starts every age file.
const intro = "age-encryption.org/v1\n"

// IsEncrypted reports whether a stream starts as an age file does. It consumes nothing.
func IsEncrypted(stored *bufio.Reader) (bool, error) {
	start, err := stored.Peek(len(intro))
	if err == io.EOF {
		return false, nil
	}
	return string(start) == intro, err
}

// Decrypt returns the content of an age file. Each piece is authenticated before it is given out, and io.EOF comes
// only after the last. An error of stored is passed on, and any other is one of this package's.
func (k Keys) Decrypt(stored io.Reader) (io.Reader, error) {
	source := &watched{source: stored}
	buffered := bufio.NewReader(source)
	encrypted, err := IsEncrypted(buffered)
	switch {
	case err != nil:
		return nil, err
	case !encrypted:
		return nil, ErrNotEncrypted
	case k.IsZero():
		return nil, ErrWrongKey
	}
	identities := make([]age.Identity, len(k.identities))
	for i, identity := range k.identities {
		identities[i] = identity
	}
	content, err := age.Decrypt(buffered, identities...)
	if _, noMatch := errors.AsType[*age.NoIdentityMatchError](err); noMatch {
		return nil, ErrWrongKey
	}
	if err != nil {
		return nil, source.blame()
	}
	return &decrypted{content, source}, nil
}

// watched keeps the failure of a source, which age would take for damage.
type watched struct {
	source io.Reader
	err    error
}

func (w *watched) Read(to []byte) (int, error) {
	n, err := w.source.Read(to)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}

func (w *watched) blame() error { return cmp.Or(w.err, ErrDamaged) }

type decrypted struct {
	content io.Reader
	source  *watched
}

func (d *decrypted) Read(to []byte) (int, error) {
	n, err := d.content.Read(to)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure, not the end.
		err = d.source.blame()
	}
	return n, err
}

// ContentSize returns how much an age file holds, from its own size and the count of its recipients.
func ContentSize(stored int64, recipients int) int64 {
	const (
		// The header has the intro, a stanza for each recipient and a MAC. A nonce follows it.
		fixed, stanza = len(intro) + 48 + 16, 98
		// Each chunk ends with a tag.
		chunk, tag = 64 << 10, 16
	)
	payload := stored - int64(fixed+stanza*recipients)
	chunks := (payload + chunk + tag - 1) / (chunk + tag)
	return max(0, payload-chunks*tag)
}
