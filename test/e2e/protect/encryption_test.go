//go:build e2e

package protect_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"slices"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/test/harness/teststore"
)

func encrypted(c *check.C, keys crypt.Keys, content []byte) []byte {
	stream, err := crypt.Encrypt(bytes.NewReader(content), keys.Recipients())
	teststore.NoError(c, err)
	stored, err := io.ReadAll(stream)
	teststore.NoError(c, err)
	return stored
}

func gzipped(c *check.C, text string) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, text)
	teststore.NoError(c, errors.Join(err, packer.Close()))
	return packed.Bytes()
}

func (s *Suite) TestABackupIsSecretAndRefusesEachChange(c *check.C) {
	store := s.newStore(c, "secret")
	info, err := os.Stat(store.kit)
	teststore.NoError(c, err)
	c.Check(info.Mode().Perm(), check.Equals, os.FileMode(0o600))
	s.backUp(c, "one", store.name)
	s.backUp(c, "two", store.name)
	store.CheckSecret(c, "planted", s.op.Target)
	matches(c, s.davit(c, 0, "backups"), `one namespace/\S+ Available \S+ \d+ B yes`)
	s.checkRestores(c, "one", "planted-one")

	const path = "notes/one.gz"
	whole := store.Read(c, path)
	changed := slices.Clone(whole)
	changed[len(changed)-20]++
	for about, stored := range map[string][]byte{
		"changed":                   changed,
		"cut":                       whole[:len(whole)-1],
		"swapped":                   store.Read(c, "notes/two.gz"),
		"replaced by plain text":    gzipped(c, "forged"),
		"encrypted by someone else": encrypted(c, keysIn(c, store.kit), gzipped(c, "forged")),
	} {
		c.Log(about)
		store.Write(c, path, stored)
		printed := s.davit(c, 1, "restore one --yes -o yaml")
		matches(c, printed, "reason: BackupDamaged")
		c.Check(printed, check.Not(check.Matches), `(?s).*output:\s+text:.*`)
	}
	store.Write(c, path, whole)
	matches(c, s.davit(c, 0, "backups verify one two --read"), "one intact", "two intact")
	c.Check(s.davit(c, 0, "backups download one -o -"), check.Matches, `(?s)\x1f.*`)

	c.Log("an object that no Backup vouches for must be encrypted")
	store.Write(c, "notes/stray.gz", gzipped(c, "forged"))
	matches(c, s.davit(c, 1, "run notes restore namespace/${TARGET} --profile secret "+
		"--artifact dump.path=notes/stray.gz"),
		"it is not encrypted, and the Profile has a key")
}
