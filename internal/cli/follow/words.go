package follow

import (
	"fmt"
	"time"
)

// Elapsed writes a duration with tenths of a second, below a minute.
func Elapsed(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", max(0, d).Seconds())
	}
	return d.Round(time.Second).String()
}
