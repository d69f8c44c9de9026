package collect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/diagnostics/analysis"
	"github.com/davit/davit/internal/diagnostics/bundle"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// usualBackups is how many of a namespace's Backups a bundle has, unless the user names the kind.
const usualBackups = 200

// someBackups collects the Backups that tell most. It reads them all, since each may show that a failure is over.
func (c *Cluster) someBackups(scope Scope) bundle.Collector {
	return c.objects(scope, backups, func(ctx context.Context, files *objectFiles) error {
		var kept []*unstructured.Unstructured
		total := 0
		unread := c.eachObject(ctx, scope, files.resource, func(backup *unstructured.Unstructured) error {
			total++
			files.out.Succeeded(analysis.Successes(backup, files.out.Scrubber().Text))
			kept = append(kept, backup.DeepCopy())
			if len(kept) == 2*usualBackups {
				kept = mostTelling(kept)
			}
			return nil
		})
		for _, backup := range mostTelling(kept) {
			if err := files.add(ctx, backup); err != nil {
				return err
			}
		}
		if total > usualBackups {
			const format = "It has %d of %d Backups: those that are not available, and then the newest. " +
				"For all, name %s among the resources."
			files.out.Remark(fmt.Sprintf(format, usualBackups, total, backups))
		}
		return unread
	})
}

func mostTelling(all []*unstructured.Unstructured) []*unstructured.Unstructured {
	rank := func(backup *unstructured.Unstructured) int {
		state, _, _ := unstructured.NestedString(backup.Object, "status", "state")
		if davit.BackupState(state) == davit.BackupAvailable {
			return 1
		}
		return 0
	}
	// Davit writes these times in UTC and in one width, so they sort as text.
	start := func(backup *unstructured.Unstructured) string {
		text, _, _ := unstructured.NestedString(backup.Object, "spec", "startTime")
		return text
	}
	slices.SortStableFunc(all, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(start(b), start(a)))
	})
	return slices.Delete(all, min(len(all), usualBackups), len(all))
}
