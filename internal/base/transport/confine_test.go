package transport

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"gopkg.in/check.v1"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func (*Suite) TestAConfinedTransportCallsOnlyWhatIsAllowed(c *check.C) {
	var allowed []Endpoint
	for _, text := range []string{"http://minio.store:9000/", " *.R2.example ", "[fd00::1]:444"} {
		endpoint, err := ParseEndpoint(text)
		c.Assert(err, check.IsNil)
		allowed = append(allowed, endpoint)
	}
	open, err := New(Options{})
	c.Assert(err, check.IsNil)
	confined := open.Confined(allowed).Insecure()
	for address, want := range map[string]bool{
		"http://minio.store:9000/bucket":                  true,
		"https://a.r2.example":                            true,
		"https://[fd00::1]:444":                           true,
		"https://my.bucket.s3.eu-west-1.amazonaws.com":    true,
		"https://sts.us-gov-west-1.amazonaws.com":         true,
		"https://rds.cn-north-1.amazonaws.com.cn":         true,
		"https://oauth2.googleapis.com/token":             true,
		"https://account.blob.core.windows.net":           true,
		"https://minio.store:9000":                        false,
		"http://minio.store":                              false,
		"https://r2.example":                              false,
		"https://evilr2.example":                          false,
		"http://s3.amazonaws.com":                         false,
		"https://s3.amazonaws.com:8443":                   false,
		"https://s3.amazonaws.com.example":                false,
		"https://s3-x.us-east-1.elb.amazonaws.com":        false,
		"https://ec2-10-0-0-1.compute-1.amazonaws.com":    false,
		"https://db.abc.eu-west-1.rds.amazonaws.com":      false,
		"https://storage.googleapis.com@internal.example": false,
		"https://kubernetes.default.svc":                  false,
	} {
		parsed, err := url.Parse(address)
		c.Assert(err, check.IsNil)
		c.Check(confined.Check(parsed) == nil, check.Equals, want, check.Commentf("%s", address))
		c.Check(open.Check(parsed), check.IsNil)
	}
}

func (*Suite) TestARedirectIsConfinedToo(c *check.C) {
	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		c.Error("it was called")
	}))
	defer private.Close()
	store := httptest.NewServer(http.RedirectHandler(private.URL, http.StatusFound))
	defer store.Close()
	endpoint, err := ParseEndpoint(store.URL)
	c.Assert(err, check.IsNil)
	open, err := New(Options{})
	c.Assert(err, check.IsNil)
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, store.URL, nil)
	c.Assert(err, check.IsNil)
	_, err = (&http.Client{Transport: open.Confined([]Endpoint{endpoint})}).Do(request) //nolint:bodyclose // It fails.
	c.Check(errors.Is(err, ErrNotAllowed), check.Equals, true)
}

func (*Suite) TestWhatIsNoEndpoint(c *check.C) {
	for _, text := range []string{"", "*", "a.*.example", "ftp://a", "a/bucket", "https://user:pw@a", "a?x=1"} {
		_, err := ParseEndpoint(text)
		c.Check(err, check.ErrorMatches, "it is no endpoint.*", check.Commentf("%q", text))
	}
}
