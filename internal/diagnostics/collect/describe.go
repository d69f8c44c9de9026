package collect

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// describe lays an object out for reading, with its events, as kubectl describe does
// for a custom resource. kubectl's own describers fetch each object again, so they
// would print it unredacted.
func describe(object *unstructured.Unstructured, events []bundle.Moment) []byte {
	var d description
	fields := maps.Clone(object.Object)
	metadata, _ := fields["metadata"].(map[string]any)
	delete(fields, "metadata")
	maps.Copy(fields, metadata)
	for _, key := range []string{"name", "namespace", "kind", "apiVersion", "labels", "annotations"} {
		if value, present := fields[key]; present {
			d.field("", key, value, false)
			delete(fields, key)
		}
	}
	d.fields("", fields, false)
	if len(events) == 0 {
		d.WriteString("Events:  <none>\n")
	} else {
		d.WriteString("Events:\n")
	}
	for _, event := range events {
		fmt.Fprintf(&d, "  %s\n", eventLine(event))
	}
	d.WriteString("\n\n")
	return d.Bytes()
}

func eventLine(event bundle.Moment) string {
	kind := "Normal "
	if event.Warning {
		kind = "Warning"
	}
	return fmt.Sprintf("%s  %s  %s  %s x%d  %s", event.At.UTC().Format(time.RFC3339), kind, event.Subject, event.Reason, max(1, event.Count), event.Message)
}

type description struct{ bytes.Buffer }

// userMaps are the fields whose keys are the user's own, and so stay as they are.
var userMaps = []string{"labels", "annotations", "data", "binaryData", "matchLabels", "nodeSelector", "selector", "options", "output", "keyValue"}

var (
	camelCase = regexp.MustCompile(`^[a-z][A-Za-z0-9]*$`)
	hump      = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

func (d *description) fields(indent string, fields map[string]any, verbatim bool) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		d.field(indent, key, fields[key], verbatim)
	}
}

func (d *description) field(indent, key string, value any, verbatim bool) {
	label := key
	if !verbatim && camelCase.MatchString(key) {
		label = strings.ToUpper(key[:1]) + hump.ReplaceAllString(key, "$1 $2")[1:]
	}
	d.WriteString(indent + label + ":")
	d.value(indent+"  ", value, slices.Contains(userMaps, key))
}

func (d *description) value(indent string, value any, verbatim bool) {
	switch value := value.(type) {
	case map[string]any:
		d.WriteByte('\n')
		d.fields(indent, value, verbatim)
	case []any:
		d.WriteByte('\n')
		for _, item := range value {
			start := d.Len()
			if fields, _ := item.(map[string]any); len(fields) > 0 {
				d.fields(indent+"  ", fields, false)
				d.Bytes()[start+len(indent)] = '-'
			} else {
				d.WriteString(indent + "-")
				d.value(indent+"  ", item, false)
			}
		}
	default:
		text := strings.TrimSuffix(fmt.Sprint(value), "\n")
		d.WriteString("  " + strings.ReplaceAll(text, "\n", "\n"+indent) + "\n")
	}
}
