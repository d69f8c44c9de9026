package notice

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/base/config"
)

func post(server *httptest.Server) error {
	to := config.Webhook(server.URL + "/hooks/topsecret")
	return Post(context.Background(), server.Client().Transport, to, OfTrial("ops", "1"))
}

func (*NoticeSuite) TestWhatAReceiversAnswerMeans(c *check.C) {
	var strays atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	for _, row := range []struct {
		about          string
		status         int
		location, body string
		want           string
	}{
		{"taken", 204, "", "", ""},
		{"Slack's reason", 404, "", "no_service",
			`http://127.0.0.1:\d+/\*\*\* answered 404 Not Found \(no_service\); .*`},
		{"a page that quotes the path", 404, "", "Cannot POST /hooks/topsecret", `.* 404 Not Found; check .*`},
		{"words that quote the token", 403, "", "bad token topsecret", `.*\(bad token \*\*\*\).*`},
		{"moved on its host", 308, "/moved", "", ""},
		{"moved, as a GET", 302, "/moved", "", ".*302 Found; that redirect is not followed.*"},
		{"moved to another host", 307, other.URL, "", ".*that redirect is not followed.*"},
		{"moved in a circle", 307, "/hooks/topsecret", "", ".*that redirect is not followed.*"},
		{"moved to nonsense", 307, "/hooks/topsecret/%zz", "", `.*cannot be reached: .*/\*\*\*/%zz.*`},
	} {
		about := check.Commentf("%s", row.about)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var got Message
			c.Check(json.NewDecoder(r.Body).Decode(&got), check.IsNil, about)
			c.Check(got, check.Equals, OfTrial("ops", "1"), about)
			c.Check(r.Header.Get("Content-Type"), check.Equals, "application/json", about)
			if r.URL.Path != "/moved" {
				w.Header().Set("Location", row.location)
				w.WriteHeader(row.status)
				fmt.Fprint(w, row.body)
			}
		}))
		err := post(server)
		server.Close()
		if row.want == "" {
			c.Check(err, check.IsNil, about)
			continue
		}
		c.Check(err, check.ErrorMatches, row.want, about)
		c.Check(err, check.Not(check.ErrorMatches), ".*topsecret.*", about)
	}
	c.Check(strays.Load(), check.Equals, int32(0))
}

func (*NoticeSuite) TestRetryAfter(c *check.C) {
	for header, want := range map[string]time.Duration{
		"30": 30 * time.Second, "": 0, "-1": 0, "soon": 0, "999999": time.Hour,
		"Sun, 01 Mar 2026 02:33:00 GMT": 2 * time.Minute, "Sun, 01 Mar 2026 01:00:00 GMT": 0,
	} {
		c.Check(retryAfter(header, since.Time), check.Equals, want, check.Commentf("%q", header))
	}
}
