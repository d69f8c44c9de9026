package follow_test

import (
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/cli/follow"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func (*Suite) TestOnlyAnOutputIsReworded(c *check.C) {
	for line, want := range map[string]string{
		`{"key":"size","value":"42"}`:            "size = 42",
		`{"key":"a","value":"\u001b[31mb\nc"}`:   "a = b c",
		`{"key":"size","value":"42","unit":"B"}`: "",
		`{"key":"size"}`:                         "",
		`null`:                                   "",
		`dumping`:                                "",
	} {
		got, ok := follow.ResultIn(line)
		c.Check(got, check.Equals, want, check.Commentf("%s", line))
		c.Check(ok, check.Equals, want != "", check.Commentf("%s", line))
	}
}
