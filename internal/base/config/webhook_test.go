package config

import (
	"encoding/json"
	"fmt"

	"gopkg.in/check.v1"
)

func (*ConfigSuite) TestAWebhookIsNeverShown(c *check.C) {
	for value, shown := range map[string]string{
		"https://hooks.slack.com/services/T0/B0/hunter2\n": "https://hooks.slack.com/***",
		"http://me:hunter2@chat.test:8065":                 "http://chat.test:8065/***",
		"https://chat.test?key=hunter2":                    "https://chat.test/***",
		"https://hunter2.chat.test/":                       "https://***",
		"hooks.slack.com/hunter2":                          "",
		"htps://chat.test/hunter2":                         "",
		"https:///hunter2":                                 "",
		"https://chat.test/hunter2 x":                      "",
		"https://chat.test/%zzhunter2":                     "",
		"https://chat.test/hunter2#x":                      "",
	} {
		live, about := newLive(c), check.Commentf("%q", value)
		err := live.Load(object(map[string]string{NotifyKey: value}))
		c.Check(err != nil, check.Equals, shown == "", about)
		c.Check(live.Report().Value(NotifyKey), check.Equals, shown, about)
		report, _ := json.Marshal(live.Report())
		all := fmt.Sprintf("%v %s %+v", err, report, live.Snapshot().Settings)
		c.Check(all, check.Not(check.Matches), "(?s).*hunter2.*", about)
		c.Check(live.Snapshot().ForTeams(nil).NotifyURL, check.Equals, Webhook(""), about)
	}
}

func (*ConfigSuite) TestAWebhookIsMaskedInAnError(c *check.C) {
	c.Check(Webhook("https://hooks.test/hooks/hunter2?k=s3cret").Mask("hooks.test: bad /hooks/hunter2?k=s3cret."),
		check.Equals, "hooks.test: bad /***/***?k=***.")
	c.Check(Webhook("https://hunter2.test").Mask("lookup hunter2.test: no such host"),
		check.Equals, "lookup ***: no such host")
}

func (*ConfigSuite) TestABadWebhookAloneHoldsNoRun(c *check.C) {
	live := newLive(c)
	c.Check(live.Load(object(map[string]string{NotifyKey: "typo", "httpsProxy": "p:1"})), check.NotNil)
	c.Check(live.Hold(), check.IsNil)
	c.Check(live.Snapshot().HTTPSProxy, check.Equals, "http://p:1")
	c.Check(live.Report().IsRejected(), check.Equals, true)

	live = newLive(c)
	c.Check(live.Load(object(map[string]string{NotifyKey: "typo", "httpsProxy": "ftp://p"})), check.NotNil)
	c.Check(live.Hold(), check.NotNil)
}
