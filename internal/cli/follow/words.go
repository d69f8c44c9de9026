package follow

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/pkg/output"
)

// Elapsed writes a duration with tenths of a second, below a minute.
func Elapsed(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", max(0, d).Seconds())
	}
	return d.Round(time.Second).String()
}

// Took is the time between two moments of a status, which has whole seconds. Without an end it is the time so far.
func Took(start, end *metav1.Time) string {
	if start == nil {
		return ""
	}
	until := time.Now()
	if end != nil {
		until = end.Time
	}
	return max(0, until.Sub(start.Time)).Round(time.Second).String()
}

func totals(t v1alpha1.Transfer) (done, all int64) {
	return t.SizeUploadedB + t.SizeDownloadedB, t.EstimatedUploadSizeB + t.EstimatedDownloadSizeB
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

// Moved describes a transfer, and is empty if there is none.
func Moved(transfer v1alpha1.Transfer) string {
	switch done, all := totals(transfer); {
	case all > done:
		return size(done) + " of " + size(all)
	case done > 0:
		return size(done)
	}
	return ""
}

// ReasonOf says in a word why a set is in its state.
func ReasonOf(set *v1alpha1.ActionSet) v1alpha1.Reason {
	if set.Status == nil || len(set.Status.Conditions) == 0 {
		return ""
	}
	return v1alpha1.Reason(set.Status.Conditions[0].Reason)
}

// HeldBecause says why the operator does not launch a set, or is empty.
func HeldBecause(set *v1alpha1.ActionSet) string {
	if ReasonOf(set) != v1alpha1.ReasonHeld {
		return ""
	}
	return set.Status.Conditions[0].Message
}

// ResultIn words a line that is exactly what the log keeps of `kando output`.
func ResultIn(line string) (string, bool) {
	var result output.Output
	if json.Unmarshal([]byte(line), &result) != nil {
		return "", false
	}
	if again, err := json.Marshal(result); err != nil || string(again) != line {
		return "", false
	}
	return console.OneLine(result.Key + " = " + result.Value), true
}
