package location

import (
	"encoding/json"
	"time"

	"gopkg.in/check.v1"
)

type ProtectionSuite struct{}

var _ = check.Suite(&ProtectionSuite{})

func (*ProtectionSuite) TestLocks(c *check.C) {
	for text, want := range map[string]time.Duration{
		"": 0, "30d": 720 * time.Hour, "36h": 36 * time.Hour, "5s": 5 * time.Second,
	} {
		lock, err := ParseLock(text)
		c.Check(err, check.IsNil)
		c.Check(lock, check.Equals, want)
	}
	for _, text := range []string{"30", "6m", "0d", "-1d", "1.5d", "30 days", "3651d", "99999999999999999999d"} {
		_, err := ParseLock(text)
		c.Check(err, check.ErrorMatches, ".*(write it like 30d|limit of 3650d)", check.Commentf("%s", text))
	}
	local := Profile{Location: Location{Type: Local, Bucket: "/a"}, Protection: Protection{Lock: "1d"}}
	c.Check(local.Validate(), check.ErrorMatches, ".*a store of type local cannot give.*")
}

func (*ProtectionSuite) TestAKandoThatKnowsNoKeysCannotReadTheProfile(c *check.C) {
	profile := Profile{Location: Location{Type: S3, Bucket: "b"}, Protection: Protection{Lock: "1d"}}
	text, err := json.Marshal(profile)
	c.Assert(err, check.IsNil)
	text, err = Wrap(text)
	c.Assert(err, check.IsNil)
	var earlier struct{ Location struct{ Type, Bucket string } }
	c.Check(json.Unmarshal(text, &earlier), check.NotNil)
	c.Check(earlier.Location.Bucket, check.Equals, "")
	read, err := ParseProfile(text)
	c.Check(err, check.IsNil)
	c.Check(read, check.DeepEquals, profile)
}
