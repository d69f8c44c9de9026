package crypt

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"gopkg.in/check.v1"
	"pgregory.net/rapid"

	"github.com/davit/davit/test/harness/property"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func rotated(c *check.C, keys Keys) Keys {
	keys, err := keys.Rotate()
	c.Assert(err, check.IsNil)
	return keys
}

func encrypt(content io.Reader, recipients []string) ([]byte, error) {
	stream, err := Encrypt(content, recipients)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(stream)
}

func decrypt(keys Keys, stored io.Reader) ([]byte, error) {
	content, err := keys.Decrypt(stored)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

// sizes lie around the ends of age's chunks.
var sizes = rapid.Custom(func(t *rapid.T) int {
	return max(0, rapid.IntRange(0, 3).Draw(t, "chunks")<<16+rapid.IntRange(-2, 40).Draw(t, "more"))
})

func (*Suite) TestContentComesBackWithItsSize(c *check.C) {
	keys := rotated(c, rotated(c, rotated(c, Keys{})))
	property.Check(c, func(t *rapid.T) {
		content := bytes.Repeat([]byte{7}, sizes.Draw(t, "size"))
		recipients := keys.Recipients()[rapid.IntRange(0, 2).Draw(t, "oldest"):]
		stored, _ := encrypt(bytes.NewReader(content), recipients)
		got, err := decrypt(keys, bytes.NewReader(stored))
		size := ContentSize(int64(len(stored)), len(recipients))
		if err != nil || !bytes.Equal(got, content) || size != int64(len(content)) {
			t.Fatalf("%d bytes came back as %d, and were told as %d: %v", len(content), len(got), size, err)
		}
	})
}

func (*Suite) TestNoChangeGoesUnseen(c *check.C) {
	keys := rotated(c, Keys{})
	property.Check(c, func(t *rapid.T) {
		stored, _ := encrypt(bytes.NewReader(make([]byte, sizes.Draw(t, "size"))), keys.Recipients())
		at := rapid.IntRange(0, len(stored)-1).Draw(t, "place")
		switch rapid.SampledFrom([]string{"change", "cut", "add"}).Draw(t, "harm") {
		case "change":
			stored[at]++
		case "cut":
			stored = stored[:at]
		default:
			stored = append(stored, 0)
		}
		_, err := decrypt(keys, bytes.NewReader(stored))
		if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotEncrypted) && !errors.Is(err, ErrWrongKey) {
			t.Fatalf("it gave %v", err)
		}
	})
}

func (*Suite) TestASourcesFailureIsNeitherAnEndNorDamage(c *check.C) {
	keys := rotated(c, Keys{})
	failing := func(start []byte) io.Reader {
		return io.MultiReader(bytes.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	_, err := encrypt(failing([]byte("half")), keys.Recipients())
	c.Check(err, check.Equals, io.ErrUnexpectedEOF)
	stored, err := encrypt(bytes.NewReader(make([]byte, 100_000)), keys.Recipients())
	c.Assert(err, check.IsNil)
	for _, length := range []int{5, 50, 1000, 70_000} {
		_, err := decrypt(keys, failing(stored[:length]))
		c.Check(err, check.Equals, io.ErrUnexpectedEOF)
	}
	_, err = decrypt(rotated(c, Keys{}), bytes.NewReader(stored))
	c.Check(err, check.Equals, ErrWrongKey)
}

func (*Suite) TestKeyFiles(c *check.C) {
	keys := rotated(c, rotated(c, Keys{}))
	for about, text := range map[string]string{
		"as it is written":       keys.Text(),
		"as age-keygen saves it": "# created: today\n# public key: " + keys.Recipient() + "\n" + keys.Text(),
		"from Windows":           "\ufeff" + strings.ReplaceAll(keys.Text(), "\n", "\r\n"),
		"pasted with indents":    "\n  " + strings.ReplaceAll(keys.Text(), "\n", " \n\t"),
	} {
		read, err := ParseKeys(text)
		c.Check(err, check.IsNil)
		c.Check(read.Text(), check.Equals, keys.Text(), check.Commentf("%s", about))
	}
	for text, want := range map[string]string{
		"# nothing":                      "it holds no key; .*",
		keys.Recipient():                 "line 1 is a public key; .*",
		keys.Text()[:len(keys.Text())-3]: "line 2 is no X25519 key of age, or is mistyped; .* AGE-SECRET-KEY-1",
		strings.Repeat(keys.Text(), 126): "there are more than 250 keys; .*",
	} {
		_, err := ParseKeys(text)
		c.Check(err, check.ErrorMatches, want)
	}
}

// The derivations are a stored format. These values are OpenSSL's, for a key that protects nothing.
func (*Suite) TestDerivationsNeverChange(c *check.C) {
	keys, err := ParseKeys("AGE-SECRET-KEY-1DCRQUSY0XFMQ8ZP2R4ZP5WHAXKC7TUS8FVKDGSDDUZKF4Y6HT2YQV7QA5A")
	c.Assert(err, check.IsNil)
	c.Check(keys.ResticPasswords()[0], check.Equals, "48b39420935d12176002a713bdd55b934fe65a33a7cc93dd3eaad24d9af95b11")
	const signature = "1dbb6505a190ebebc2e9784e6553891232367491917ed810cebf03d989bd6e9a"
	c.Check(keys.Sign([]byte("record")), check.Equals, signature)
	c.Check(rotated(c, keys).Signed([]byte("record"), signature), check.Equals, true)
	c.Check(keys.Signed([]byte("another"), signature), check.Equals, false)
	c.Check(rotated(c, Keys{}).Signed([]byte("record"), signature), check.Equals, false)
}
