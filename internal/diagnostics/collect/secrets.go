package collect

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/scrub"
)

// LearnSecrets teaches scrubber the values of the namespaces' Secrets, which a log may
// hold with nothing around them to tell. It returns, for the manifest, a collector for
// each namespace, which fails if its Secrets could not be read.
func (c *Cluster) LearnSecrets(ctx context.Context, scrubber *scrub.Scrubber, namespaces []string) ([]bundle.Collector, error) {
	var mu sync.Mutex
	var values []string
	var outcomes []bundle.Collector
	err := bundle.Each(namespaces, 8, func(namespace string) {
		found, err := c.secretValues(ctx, namespace)
		if err != nil {
			err = fmt.Errorf("the values of this namespace's Secrets are masked only where a rule finds them: %w", err)
		}
		mu.Lock()
		defer mu.Unlock()
		values = append(values, found...)
		outcomes = append(outcomes, collector("redaction/"+namespace, func(context.Context, *bundle.Output) error { return err }))
	})
	scrubber.Learn(values...)
	return outcomes, err
}

func (c *Cluster) secretValues(ctx context.Context, namespace string) ([]string, error) {
	var values []string
	options := metav1.ListOptions{FieldSelector: "type!=" + helmSecretType}
	for secret, err := range items[*corev1.Secret](ctx, options, c.Client.CoreV1().Secrets(namespace).List) {
		if err != nil {
			return values, err
		}
		for key, value := range secret.Data {
			values = append(values, worthLearning(key, string(value))...)
		}
	}
	return values, nil
}

// publicKeys hold what Secrets carry beside the secret, and a bundle must keep readable.
var publicKeys = regexp.MustCompile(`(?i)(^|[-_.])(host|hostname|server|endpoint|address|port|namespace|region|bucket|user|username|database|db|dbname|name|crt|pub)$`)

const (
	// maxLearnt is more than a key of 4096 bits has. Larger values are archives or whole configurations.
	maxLearnt = 4 << 10
	// minLearntLine keeps a file's short lines, such as "spec:", from being masked everywhere.
	minLearntLine = 12
)

func worthLearning(key, value string) []string {
	if value = strings.TrimSpace(value); len(value) > maxLearnt || publicKeys.MatchString(key) || strings.ContainsRune(value, 0) {
		return nil
	}
	if !strings.Contains(value, "\n") {
		return []string{value}
	}
	var lines []string
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minLearntLine && !strings.ContainsAny(line, " \t") && !strings.HasSuffix(line, ":") {
			lines = append(lines, line)
		}
	}
	return lines
}
