package backup

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/davit/davit/internal/store/crypt"
)

// Under a Profile with a key, a record is sealed: signed, compressed with gzip, and then encrypted.

// sealVersion is the version of the envelope. The record in it has its own.
const sealVersion = 1

// maxUnsealedBytes is room for a Backup, a Blueprint and a Schedule, each as large as Kubernetes allows.
const maxUnsealedBytes = 8 << 20

type envelope struct {
	Seal int `json:"seal"`
	// Signature is over the bytes of Record as they stand here.
	Signature string          `json:"signature"`
	Record    json.RawMessage `json:"record"`
}

// Why a record is not trusted.
var (
	ErrUnsigned = errors.New("it is not signed, and the Profile has a key; it is from before that key, or forged")
	ErrForged   = errors.New("its signature is not of the Profile's key, so it is forged")
)

// sign returns a record as it is before its encryption.
func sign(record Record, keys crypt.Keys) ([]byte, error) {
	text, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err = json.NewEncoder(packer).Encode(envelope{sealVersion, keys.Sign(text), text})
	err = errors.Join(err, packer.Close())
	return packed.Bytes(), err
}

// unseal returns the text of a record. For one that is not sealed it returns crypt.ErrNotEncrypted.
func unseal(stored []byte, keys crypt.Keys) ([]byte, error) {
	packed, err := keys.Decrypt(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	var sealed envelope
	unpacker, err := gzip.NewReader(packed)
	if err == nil {
		var text []byte
		text, err = io.ReadAll(io.LimitReader(unpacker, maxUnsealedBytes))
		err = cmp.Or(err, json.Unmarshal(text, &sealed))
	}
	switch {
	case errors.Is(err, crypt.ErrDamaged):
		return nil, err
	case sealed.Seal > sealVersion:
		return nil, fmt.Errorf("its seal has format %d, and this release reads up to %d; use a newer davit",
			sealed.Seal, sealVersion)
	case err != nil || !keys.Signed(sealed.Record, sealed.Signature):
		return nil, ErrForged
	}
	return sealed.Record, nil
}
