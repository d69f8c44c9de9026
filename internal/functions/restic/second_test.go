package restic

import (
	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type CopySuite struct{}

var _ = check.Suite(&CopySuite{})

func (*CopySuite) TestACopyGoesWhereItsRestoreLooks(c *check.C) {
	for _, tc := range []struct{ about, key, prefix, artifact, want string }{
		{"an artifact names it", "prod/shop", "dr", "near/prod/shop", "dr/shop"},
		{"the same prefix", "prod/shop", "/prod/", "", "prod/shop"},
		{"outside the prefix", "shop", "dr", "", "shop"},
		{"nobody can tell", "prod/shop", "dr", "", ""},
	} {
		artifacts := map[string]v1alpha1.Artifact{"a": {KeyValue: map[string]string{"k": tc.artifact}}}
		from := &v1alpha1.Location{Bucket: "near", Prefix: "prod"}
		folder, err := folderOfCopy(v1alpha1.Receipt{Bucket: "near", Key: tc.key}, from, tc.prefix, artifacts)
		c.Check(folder, check.Equals, tc.want, check.Commentf("%s", tc.about))
		c.Check(err != nil, check.Equals, tc.want == "", check.Commentf("%s", tc.about))
	}
}

func (*CopySuite) TestThePublicPasswordIsOnlyForBackupsThatMayHaveHadIt(c *check.C) {
	keyed := v1alpha1.Receipt{Snapshot: "a", Password: &v1alpha1.PasswordSource{Profile: true}}
	older, dump := v1alpha1.Receipt{Snapshot: "b"}, v1alpha1.Receipt{}
	tried := passwords{first: "derived", public: true}
	c.Check(tried.forReceipts(keyed, dump).all(), check.DeepEquals, []string{"derived"})
	for _, receipts := range [][]v1alpha1.Receipt{nil, {dump}, {keyed, older}} {
		c.Check(tried.forReceipts(receipts...).all(), check.DeepEquals, []string{"derived", constantKey})
	}
}
