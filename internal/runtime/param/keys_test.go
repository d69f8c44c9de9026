package param

import (
	"context"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func (*ParamSuite) TestNoTemplateReadsAKey(c *check.C) {
	keys, err := crypt.Keys{}.Rotate()
	c.Assert(err, check.IsNil)
	params := &Params{Profile: &Profile{keys: func() crypt.Keys { return keys }}}
	params.Profile.Location = v1alpha1.Location{Type: v1alpha1.LocationLocal, Bucket: "/b"}
	params.Profile.Recipients = keys.Recipients()
	for _, text := range []string{
		"{{ toJson . }}", "{{ toPrettyJson .Profile }}", "{{ .Profile }}",
		`{{ printf "%#v %+v %s" .Profile .Profile .Profile }}`,
		"{{ .Profile.ForStore }}", "{{ deepCopy .Profile | toRawJson }}",
	} {
		printed := rendered(c, text, params, nil)
		c.Check(strings.Contains(printed, keys.Recipient()), check.Equals, true,
			check.Commentf("%s: %s", text, printed))
		// A key's bytes would show as a list of numbers.
		c.Check(printed, check.Not(check.Matches), `(?s).*(AGE-SECRET|0x\w\w, 0x|secretKey:|\[\d+ \d+ ).*`,
			check.Commentf("%s", text))
	}
}

func (*ParamSuite) TestAProfileWhoseKeyCannotBeReadOpensNoStore(c *check.C) {
	resource := &v1alpha1.Profile{Location: v1alpha1.Location{Type: v1alpha1.LocationLocal, Bucket: "/b"}}
	absent := &v1alpha1.SecretKeyReference{Key: "key", Secret: &v1alpha1.ObjectReference{Namespace: "a", Name: "gone"}}
	for _, encryption := range []v1alpha1.Encryption{{Key: absent}, {}, {None: true, Recipients: []string{"age1"}}} {
		resource.Encryption = &encryption
		profile, err := ResolveProfile(context.Background(), stock{}, resource)
		c.Check(err, check.ErrorMatches, `profile "", encryption.*`)
		_, err = profile.ForStore()
		c.Check(err, check.NotNil)
	}
}
