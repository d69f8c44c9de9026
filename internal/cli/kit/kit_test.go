package kit

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/runtime/param"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

// formatOne is stored text, which every later release must read. Its key protects nothing.
const formatOne = `apiVersion: v1
kind: Secret
metadata: {name: store-creds, namespace: kanister}
stringData: {id: "0123", secret: "a: b"}
---
apiVersion: v1
kind: Secret
metadata: {name: store-key, namespace: kanister}
stringData:
  key: |
    AGE-SECRET-KEY-1DCRQUSY0XFMQ8ZP2R4ZP5WHAXKC7TUS8FVKDGSDDUZKF4Y6HT2YQV7QA5A
---
apiVersion: cr.kanister.io/v1alpha1
kind: Profile
metadata: {name: store, namespace: kanister, annotations: {davit.dev/kit: "1"}}
location: {type: s3Compliant, bucket: backups}
credential:
  type: keyPair
  keyPair: {idField: id, secretField: secret, secret: {name: store-creds, namespace: kanister}}
encryption: {key: {key: key, secret: {name: store-key, namespace: kanister}}}
lock: 30d
`

func read(text string) (*Kit, error) {
	return Read(context.Background(), "-", strings.NewReader(text), "elsewhere")
}

func (*Suite) TestAKitComesBackInAnotherNamespace(c *check.C) {
	first, err := read(formatOne)
	c.Assert(err, check.IsNil)
	path := filepath.Join(c.MkDir(), "kit")
	c.Assert(first.Write(path), check.IsNil)
	c.Check(first.Write(path), check.ErrorMatches, ".*file exists")
	written, err := os.ReadFile(path)
	c.Assert(err, check.IsNil)
	c.Check(strings.Contains(string(written), "kanister\n"), check.Equals, false)
	for _, text := range []string{string(written), "\ufeff" + strings.ReplaceAll(string(written), "\n", "\r\n")} {
		second, err := read(text)
		c.Assert(err, check.IsNil)
		c.Check(second, check.DeepEquals, first)
	}
	profile, err := first.Resolve(context.Background())
	c.Assert(err, check.IsNil)
	c.Check(*profile.Credential.KeyPair, check.Equals, param.KeyPair{ID: "0123", Secret: "a: b"})
	c.Check(profile.Encrypts() && profile.Lock == "30d", check.Equals, true)
}

func (*Suite) TestMistakesAreNamedWithoutTheKey(c *check.C) {
	_, withoutSecrets, _ := strings.Cut(formatOne, "\n---\n")
	withoutProfile, _, _ := strings.Cut(formatOne, "\n---\n")
	for text, want := range map[string]string{
		withoutSecrets: "the kit lacks secrets/store-creds",
		withoutProfile: "has no Profile",
		strings.Replace(formatOne, `kit: "1"`, `kit: "2"`, 1):      "use a newer davit",
		strings.Replace(formatOne, "encryption:", "encrytion:", 1): `unknown field "encrytion"`,
		strings.Replace(formatOne, "KEY-1", "KEY-1Q", 1):           "line 1 is no X25519 key of age, or is mistyped",
		formatOne + "---\n{apiVersion: v1, kind: Pod}":             "no further Pod",
	} {
		_, err := read(text)
		c.Check(err, check.ErrorMatches, ".*"+want+".*")
		c.Check(err, check.Not(check.ErrorMatches), ".*KEY-1[0-9A-Z]{5}.*")
	}
}
