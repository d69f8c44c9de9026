//go:build e2e && full

package retention

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"gopkg.in/check.v1"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// Newest first: around a new year that splits a week, both clock changes, midnight and a leap day.
var takenInBerlin = []string{
	"2025-08-31 12:00:00", "2025-08-31 11:59:59", "2025-08-31 11:00:00", "2025-08-31 00:30:00", "2025-08-30 23:30:00",
	"2025-08-25 00:00:00", "2025-08-24 23:59:59", "2025-03-30 03:10:00", "2025-03-30 01:50:00", "2025-03-03 12:00:00",
	"2025-03-01 00:10:00", "2025-02-28 12:00:01", "2025-01-01 00:20:00", "2024-12-31 23:40:00", "2024-12-29 10:00:00",
	"2024-10-27 03:30:00", "2024-10-27 01:30:00", "2024-02-29 08:00:00", "2023-06-02 08:00:00", "2023-06-01 08:00:00",
}

func (*RetentionSuite) TestAgreesWithResticForget(c *check.C) {
	const zoneName = "Europe/Berlin"
	zone, err := time.LoadLocation(zoneName)
	c.Assert(err, check.IsNil)
	program, repository, data := e2e.Tool(c, "conda", "restic", "restic=0.18"), c.MkDir(), c.MkDir()
	restic := func(args ...string) []byte {
		cmd := exec.Command(program, append(args, "--repo", repository, "--insecure-no-password", "--no-cache")...)
		cmd.Env = append(os.Environ(), "TZ="+zoneName)
		printed, err := cmd.CombinedOutput()
		c.Assert(err, check.IsNil, check.Commentf("%s", printed))
		return printed
	}
	restic("init")
	var times []time.Time
	for _, text := range takenInBerlin {
		taken, err := time.ParseInLocation(time.DateTime, text, zone)
		c.Assert(err, check.IsNil)
		times = append(times, taken)
		restic("backup", "--time", text, data)
	}
	for _, r := range []davit.Retention{
		{KeepLast: 3}, {KeepHourly: 4}, {KeepDaily: 7}, {KeepWeekly: 7}, {KeepMonthly: 4}, {KeepYearly: 2}, {KeepYearly: 5}, {KeepMonthly: -1},
		{KeepWithin: "6m"}, {KeepWithin: "1h"}, {KeepWithin: "1y6m2d4h"}, {KeepLast: 1, KeepDaily: 2, KeepWeekly: 3, KeepMonthly: 12, KeepWithin: "12h"},
	} {
		flags := fmt.Sprintf("forget --dry-run --json --keep-last=%d --keep-hourly=%d --keep-daily=%d --keep-weekly=%d --keep-monthly=%d --keep-yearly=%d",
			r.KeepLast, r.KeepHourly, r.KeepDaily, r.KeepWeekly, r.KeepMonthly, r.KeepYearly)
		if r.KeepWithin != "" {
			flags += " --keep-within=" + r.KeepWithin
		}
		var groups []struct{ Keep []struct{ Time time.Time } }
		c.Assert(json.Unmarshal(restic(strings.Fields(strings.ReplaceAll(flags, "=-1", "=unlimited"))...), &groups), check.IsNil)
		c.Assert(groups, check.HasLen, 1)
		var byRestic, byDavit []string
		for _, snapshot := range groups[0].Keep {
			byRestic = append(byRestic, snapshot.Time.In(zone).Format(time.DateTime))
		}
		policy, err := Parse(&r, zone)
		c.Assert(err, check.IsNil)
		for i, reasons := range policy.Apply(times, time.Now()) {
			if len(reasons) > 0 {
				byDavit = append(byDavit, takenInBerlin[i])
			}
		}
		c.Check(slices.Sorted(slices.Values(byDavit)), check.DeepEquals, slices.Sorted(slices.Values(byRestic)), check.Commentf("%s", flags))
	}
}
