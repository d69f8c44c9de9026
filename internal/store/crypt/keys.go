// Package crypt encrypts what Davit stores, in the format of age (https://age-encryption.org).
//
// A Profile's key is an age identity. Writing needs only its public half, which age calls a recipient.
// restic's password and the signatures of the catalogue derive from the secret half. The formats and
// the derivations are stored formats, and docs/reference/encryption.md gives them.
package crypt

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"
)

// KeyVariable carries a Profile's Keys to kando. They never travel in a Profile's JSON, which is an argument.
const KeyVariable = "KANDO_KEY"

// maxKeys allows a rotation each month for twenty years.
const maxKeys = 250

// Keys are a Profile's current key, and then its earlier ones. The zero value has none.
type Keys struct {
	identities []*age.X25519Identity
}

// ParseKeys reads an identity file, as age-keygen writes it. Its errors never quote the text.
func ParseKeys(text string) (Keys, error) {
	const fix = "give the output of age-keygen, whose key starts with AGE-SECRET-KEY-1"
	var keys Keys
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		identity, err := age.ParseX25519Identity(line)
		switch {
		case strings.HasPrefix(line, "age1"):
			return Keys{}, fmt.Errorf("line %d is a public key; %s", number, fix)
		case err != nil:
			return Keys{}, fmt.Errorf("line %d is no X25519 key of age, or is mistyped; %s", number, fix)
		case len(keys.identities) == maxKeys:
			return Keys{}, fmt.Errorf("there are more than %d keys; remove those that no backup needs", maxKeys)
		}
		keys.identities = append(keys.identities, identity)
	}
	if keys.IsZero() {
		return Keys{}, errors.New("it holds no key; " + fix)
	}
	return keys, nil
}

// Rotate returns the Keys with a new current one.
func (k Keys) Rotate() (Keys, error) {
	if len(k.identities) == maxKeys {
		return Keys{}, fmt.Errorf("there are %d keys, which is the limit; remove those that no backup needs", maxKeys)
	}
	identity, err := age.GenerateX25519Identity()
	return Keys{slices.Concat([]*age.X25519Identity{identity}, k.identities)}, err
}

// IsZero reports whether there is no key.
func (k Keys) IsZero() bool { return len(k.identities) == 0 }

// Text returns the identity file, with one key on each line. It is secret.
func (k Keys) Text() string {
	var text strings.Builder
	for _, identity := range k.identities {
		text.WriteString(identity.String() + "\n")
	}
	return text.String()
}

// Secrets lists each key, and each password that derives from one.
func (k Keys) Secrets() []string { return append(strings.Fields(k.Text()), k.ResticPasswords()...) }

// Recipients returns the public half of each key.
func (k Keys) Recipients() []string {
	recipients := make([]string, len(k.identities))
	for i, identity := range k.identities {
		recipients[i] = identity.Recipient().String()
	}
	return recipients
}

// Recipient returns the public half of the current key, or "".
func (k Keys) Recipient() string {
	if k.IsZero() {
		return ""
	}
	return k.identities[0].Recipient().String()
}

// Has reports whether one of the keys is the secret half of a recipient.
func (k Keys) Has(recipient string) bool { return slices.Contains(k.Recipients(), recipient) }

// Covers reports whether k has each of the other keys.
func (k Keys) Covers(other Keys) bool {
	return !slices.ContainsFunc(other.Recipients(), func(recipient string) bool { return !k.Has(recipient) })
}

// The purposes for which a secret derives from a key.
const (
	forRestic  = "davit restic password 1"
	forRecords = "davit record signature 1"
)

func derive(identity *age.X25519Identity, purpose string) []byte {
	// HKDF fails only for a length that is out of range.
	secret, _ := hkdf.Key(sha256.New, []byte(identity.String()), nil, purpose, sha256.Size)
	return secret
}

// ResticPasswords returns the password of each key, in hex.
func (k Keys) ResticPasswords() []string {
	passwords := make([]string, len(k.identities))
	for i, identity := range k.identities {
		passwords[i] = hex.EncodeToString(derive(identity, forRestic))
	}
	return passwords
}

func signature(identity *age.X25519Identity, message []byte) string {
	mac := hmac.New(sha256.New, derive(identity, forRecords))
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil))
}

// Sign proves that a holder of the current key wrote a message. Anyone who knows a recipient can encrypt to it.
func (k Keys) Sign(message []byte) string { return signature(k.identities[0], message) }

// Signed reports whether any of the keys gave a signature.
func (k Keys) Signed(message []byte, given string) bool {
	return slices.ContainsFunc(k.identities, func(identity *age.X25519Identity) bool {
		return hmac.Equal([]byte(signature(identity, message)), []byte(given))
	})
}
