// Package diagnostics is what the three ways to a bundle share: Blueprint functions, davit collect
// and davit agent all collect through a Job, and end with Export.
package diagnostics

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/diagnostics/analysis"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/report"
	"github.com/davit/davit/internal/store/location"
)

// Job is one step of collecting.
type Job struct {
	bundle.Step
	Cluster *collect.Cluster
	// Namespaces are those whose Secrets' values are masked.
	Namespaces []string
	// Plan lists the collectors. It may look things up, within the step's timeout.
	Plan func(ctx context.Context) []bundle.Collector
}

// Run collects into a bundle. Only a failure of the store, or the end of ctx, is an error.
func (j Job) Run(ctx context.Context, into *bundle.Bundle) ([]bundle.Result, error) {
	limit := cmp.Or(j.Timeout, bundle.DefaultTimeout)
	if !j.Deadline.IsZero() {
		limit = min(limit, time.Until(j.Deadline)/2)
	}
	preparing, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	namespaces := slices.Compact(slices.Sorted(slices.Values(j.Namespaces)))
	collectors, err := j.Cluster.LearnSecrets(preparing, j.Scrubber, namespaces)
	if err != nil {
		return nil, err
	}
	return into.Collect(ctx, j.Step, append(j.Plan(preparing), collectors...))
}

// Export analyses a bundle, writes its report, and seals it.
func Export(ctx context.Context, b *bundle.Bundle) (*bundle.Manifest, error) {
	manifest, history, err := b.Draft(ctx)
	if err != nil {
		return nil, err
	}
	history.Moments = bundle.Notable(history.Moments, len(history.Moments))
	if err := analysis.Conclude(ctx, manifest, history, b); err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if err := report.Write(&page, manifest, history.Moments); err != nil {
		return nil, err
	}
	file, err := b.Store(ctx, bundle.ReportFile, &page)
	if err != nil {
		return nil, err
	}
	manifest.Add(file)
	return manifest, b.Seal(ctx, manifest)
}

// Incomplete names the collectors that did not get all that there was, with their states.
func Incomplete(results []bundle.Result) []string {
	var names []string
	for _, result := range results {
		if !result.State.Whole() {
			names = append(names, fmt.Sprintf("%s (%s)", result.Name, result.State))
		}
	}
	slices.Sort(names)
	return names
}

// Address says where a run's bundle lies, as the store's own tools write it.
func Address(place location.Location, runID string) string {
	if place.Type == location.Local {
		return filepath.Join(place.Bucket, place.Prefix, runID)
	}
	scheme := map[location.Type]string{location.S3: "s3", location.GCS: "gs", location.Azure: "az"}[place.Type]
	return scheme + "://" + path.Join(place.Bucket, place.Prefix, runID)
}

// Scopes returns a scope for each namespace, or says which cannot be one.
func Scopes(namespaces []string, selector string) ([]collect.Scope, error) {
	var scopes []collect.Scope
	for _, namespace := range namespaces {
		scope := collect.Scope{Namespace: strings.TrimSpace(namespace), Selector: selector}
		if scope.Namespace == "" {
			return nil, fmt.Errorf("one of the namespaces %q is empty; list each by its name", namespaces)
		}
		if err := scope.Validate(); err != nil {
			return nil, err
		}
		scopes = append(scopes, scope)
	}
	return scopes, nil
}

// CheckMaxBytes refuses a cap that would keep nothing, or take too much memory.
func CheckMaxBytes(limit int64) error {
	if limit < 1<<10 || limit > bundle.LargestMaxBytes {
		return fmt.Errorf("a cap of %d bytes is not between 1Ki and 256Mi; give one such as 5Mi", limit)
	}
	return nil
}
