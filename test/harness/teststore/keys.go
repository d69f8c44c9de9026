package teststore

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
)

// NoKey follows a Manifest, for a Profile that says that it wants no encryption.
const NoKey = "encryption: {none: true}\n"

// NewKeys returns one new key.
func NewKeys(c *check.C) crypt.Keys {
	keys, err := crypt.Keys{}.Rotate()
	NoError(c, err)
	return keys
}

// KeyedManifest is Manifest for a Profile with keys.
func KeyedManifest(namespace, name string, profile location.Profile, keys crypt.Keys) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %[1]q, name: %[2]s-key}
stringData: {key: %[3]q}
---%[4]sencryption: {key: {key: key, secret: {namespace: %[1]q, name: %[2]s-key}}}
`, namespace, name, keys.Text(), Manifest(namespace, name, profile))
}

// CreateArgs returns the arguments with which davit creates a Profile, and the path of its kit.
func CreateArgs(c *check.C, name string, profile location.Profile) (args []string, kit string) {
	folder, pair, where := c.MkDir(), profile.Credential.KeyPair, profile.Location
	args = []string{"profile", "create", name, "--bucket", where.Bucket, "--endpoint", where.Endpoint}
	for flag, value := range map[string]string{"id": pair.ID, "secret": pair.Secret} {
		NoError(c, os.WriteFile(filepath.Join(folder, flag), []byte(value+"\n"), 0o600))
		args = append(args, "--"+flag+"-file", filepath.Join(folder, flag))
	}
	kit = filepath.Join(folder, name+".kit.yaml")
	return append(args, "--prefix", where.Prefix, "--kit", kit), kit
}

var resticFile = regexp.MustCompile(`(^|/)(config|(data/..|index|keys|locks|snapshots)/[0-9a-f]{64})$`)

// CheckSecret checks that no object holds a planted text. Each must be a file of age or of restic,
// so that no compression can hide one either.
func (o Objects) CheckSecret(c *check.C, planted ...string) {
	paths := o.Paths(c)
	c.Check(paths, check.Not(check.HasLen), 0)
	for _, path := range paths {
		stored := o.Read(c, path)
		isAge := bytes.HasPrefix(stored, []byte("age-encryption.org/v1\n"))
		c.Check(isAge || resticFile.MatchString(path), check.Equals, true, check.Commentf("%s is not encrypted", path))
		for _, text := range planted {
			c.Check(bytes.Contains(stored, []byte(text)), check.Equals, false,
				check.Commentf("%s holds %q", path, text))
		}
	}
}
