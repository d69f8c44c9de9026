package kando

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
)

// withKey gives the Profile a key, until the returned function is called.
func (s *KandoSuite) withKey(c *check.C) (keys crypt.Keys, undo func()) {
	keys, err := keys.Rotate()
	c.Assert(err, check.IsNil)
	profile := location.Profile{Location: location.Location{Type: location.Local, Bucket: s.store}}
	profile.Recipients = keys.Recipients()
	text, err := json.Marshal(profile)
	c.Assert(err, check.IsNil)
	text, err = location.Wrap(text)
	c.Assert(err, check.IsNil)
	return keys, setVariables(c, map[string]string{"KANDO_PROFILE": string(text), crypt.KeyVariable: keys.Text()})
}

func setVariables(c *check.C, variables map[string]string) (undo func()) {
	earlier := map[string]string{}
	for name, value := range variables {
		earlier[name] = os.Getenv(name)
		c.Assert(os.Setenv(name, value), check.IsNil)
	}
	return func() { setVariables(c, earlier) }
}

func (s *KandoSuite) TestChecksumsAreThoseOfTheContent(c *check.C) {
	_, undo := s.withKey(c)
	defer undo()
	content := noise(3 << 20)
	printed := runWith(bytes.NewReader(content), words("location push --path a --sha256-output s --size-output n -")...)
	c.Check(printed.ok(c), check.Matches, fmt.Sprintf(`(?s).*%s.*"%d".*`, sum(content), len(content)))
	c.Check(bytes.Contains(read(c, s.store, "a"), content[:32]), check.Equals, false)
	pull := words("location pull --path a -", "--sha256", sum(content), "--size", strconv.Itoa(len(content)))
	c.Check(sum([]byte(run(pull...).ok(c))), check.Equals, sum(content))
	c.Check(run(words("location pull --path a --size 1 -")...).err, check.ErrorMatches, ".*--size expects 1; .*")

	runWith(bytes.NewReader(content), words("location push --path b --compress zstd -")...).ok(c)
	c.Check(sum([]byte(run(words("location pull --path b --decompress zstd -")...).ok(c))), check.Equals, sum(content))
}

func (s *KandoSuite) TestWhatMustVouchForAnObjectThatIsNotEncrypted(c *check.C) {
	content := []byte("from before the key")
	write(c, s.store, "a", content)
	keys, undo := s.withKey(c)
	defer undo()
	plain := receipt.Object{Bucket: s.store, Key: "a", Size: int64(len(content)), SHA256: sum(content)}
	encrypted := plain
	encrypted.Stored = location.Stored{Recipient: keys.Recipient(), StoredSize: plain.Size}
	for _, tc := range []struct {
		about    string
		briefing receipt.Briefing
		flags    string
		refusal  string
	}{
		{about: "nothing", refusal: ".*it is not encrypted, and the Profile has a key; .*"},
		{about: "a Backup from before the key", briefing: receipt.Briefing{Plain: true}},
		{about: "its receipt", briefing: receipt.Briefing{Objects: []receipt.Object{plain}}},
		{about: "its checksum", flags: "--sha256 " + sum(content)},
		{about: "another checksum", flags: "--sha256 " + sum(nil), refusal: ".*it is damaged or was replaced"},
		{
			about: "a receipt that says otherwise", briefing: receipt.Briefing{Objects: []receipt.Object{encrypted}},
			flags:   "--sha256 " + sum(content),
			refusal: ".*it is not encrypted, and the backup's receipt says that it is",
		},
	} {
		undo := setVariables(c, tc.briefing.Variables())
		pulled := run(words("location pull --path a - " + tc.flags)...)
		undo()
		if tc.refusal == "" {
			c.Check(pulled.stdout, check.Equals, string(content), check.Commentf("%s: %v", tc.about, pulled.err))
			continue
		}
		c.Check(pulled.err, check.ErrorMatches, tc.refusal, check.Commentf("%s", tc.about))
		c.Check(pulled.stdout, check.Equals, "")
	}
}

func (s *KandoSuite) TestAWrongKeyIsNamed(c *check.C) {
	_, undo := s.withKey(c)
	defer undo()
	run(words("location push --path a -- echo x")...).ok(c)
	s.withKey(c)
	pulled := run(words("location pull --path a -")...)
	c.Check(pulled.err, check.ErrorMatches,
		`"a" has the wrong key: it was encrypted to another key than the Profile's.*`)
	c.Check(receipt.FaultOf(pulled.err), check.Equals, receipt.WrongKey)
	setVariables(c, map[string]string{crypt.KeyVariable: ""})
	c.Check(run(words("location pull --path a -")...).err, check.ErrorMatches, ".*KANDO_KEY holds no key.*")
}

func (s *KandoSuite) TestAProfileThatLostItsKeyOnTheWayStoresNothing(c *check.C) {
	defer setVariables(c, receipt.Briefing{Protected: s.store}.Variables())()
	c.Check(run(words("location push --path a -- echo x")...).err, check.ErrorMatches, ".*pass the whole text of .*")
	c.Check(names(c, s.store), check.Equals, "")
}
