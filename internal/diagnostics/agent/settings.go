package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/duration"
	"github.com/davit/davit/internal/base/transport"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/node"
	"github.com/davit/davit/internal/diagnostics/scrub"
)

// settings are the mounted keys, as they were when a run began.
type settings struct {
	// connected is Periscope's mode for clusters whose nodes are not to be read.
	connected     bool
	logNamespaces []string
	objects       []objectEntry
	nodeLogs      []string
	checks        []collect.Check
	timeout       time.Duration
	// ignored says which entries were skipped, and why.
	ignored []error
	// meshes are the domains whose API groups are collected.
	meshes []string
	// unknownModes are no error, since Periscope's manifests have words that it ignores too.
	unknownModes []string

	profile  string
	blob     blobAccess
	scrubber *scrub.Scrubber
	routes   *transport.Transport
}

// objectEntry is namespace/resource[.group][/name].
type objectEntry struct {
	collect.Scope
	resource string
}

func readSettings(paths node.Paths) (*settings, error) {
	var problems []error
	// A key may stand in either place, so that one with a secret in it can go into the Secret.
	value := func(key string) string {
		private, secretErr := readValue(filepath.Join(paths.Secret, key))
		public, configErr := readValue(filepath.Join(paths.Config, key))
		problems = append(problems, secretErr, configErr)
		return cmp.Or(private, public)
	}
	inKey := func(key string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		}
	}
	s := &settings{
		nodeLogs: strings.Fields(value(paths.LogListKey)), profile: value("DIAGNOSTIC_PROFILE"),
		blob: blobAccess{
			account: value("AZURE_BLOB_ACCOUNT_NAME"), container: value("AZURE_BLOB_CONTAINER_NAME"), sas: value("AZURE_BLOB_SAS_KEY"),
			endpoint: value("AZURE_BLOB_ENDPOINT"), containerScoped: strings.EqualFold(value("AZURE_STORAGE_SAS_KEY_TYPE"), "Container"),
		},
	}
	s.readModes(value("COLLECTOR_LIST"))
	s.readLists(value("DIAGNOSTIC_CONTAINERLOGS_LIST"), value("DIAGNOSTIC_KUBEOBJECTS_LIST"))

	var err error
	s.checks, err = collect.ParseChecks(strings.Fields(cmp.Or(value("DIAGNOSTIC_NETWORK_CHECKS"), strings.Join(collect.DefaultChecks, " "))))
	inKey("DIAGNOSTIC_NETWORK_CHECKS", err)
	s.timeout, err = duration.Parse(cmp.Or(value("DIAGNOSTIC_TIMEOUT"), bundle.DefaultTimeout.String()))
	inKey("DIAGNOSTIC_TIMEOUT", err)
	s.scrubber, err = scrub.New(nil, strings.FieldsFunc(value("DIAGNOSTIC_REDACT_PATTERNS"), func(r rune) bool { return r == '\n' || r == '\r' }))
	inKey("DIAGNOSTIC_REDACT_PATTERNS", err)

	routing := map[string]string{}
	for _, key := range []string{"caCerts", "httpProxy", "httpsProxy", "noProxy", "dangerousSkipTLSVerify"} {
		routing[key] = value(key)
	}
	routes, err := config.Defaults(routing)
	if err := errors.Join(append(problems, err)...); err != nil {
		return nil, err
	}
	snapshot, err := config.NewSnapshot(routes, nil)
	if err != nil {
		return nil, err
	}
	s.routes = snapshot.Transport
	s.scrubber.Learn(append(snapshot.SecretValues(), s.blob.secrets()...)...)
	return s, nil
}

func (s *settings) readModes(list string) {
	for mode := range strings.FieldsSeq(strings.ToLower(list)) {
		switch mode {
		case "connectedcluster":
			s.connected = true
		case "osm":
			// Open Service Mesh is configured through SMI's kinds too.
			s.meshes = append(s.meshes, collect.OSMDomain, collect.SMIDomain)
		case "smi":
			s.meshes = append(s.meshes, collect.SMIDomain)
		default:
			s.unknownModes = append(s.unknownModes, mode)
		}
	}
}

// report is the collector that tells which entries had no effect.
func (s *settings) report(_ context.Context, out *bundle.Output) error {
	for _, mode := range s.unknownModes {
		out.Remark(fmt.Sprintf("COLLECTOR_LIST: %q has no effect; use connectedCluster, OSM or SMI.", mode))
	}
	return errors.Join(s.ignored...)
}

func (s *settings) readLists(logs, objects string) {
	for namespace := range strings.FieldsSeq(logs) {
		if err := (collect.Scope{Namespace: namespace}).Validate(); err != nil {
			s.ignored = append(s.ignored, fmt.Errorf("DIAGNOSTIC_CONTAINERLOGS_LIST: %w", err))
		} else {
			s.logNamespaces = append(s.logNamespaces, namespace)
		}
	}
	for text := range strings.FieldsSeq(objects) {
		parts := strings.Split(text, "/")
		if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") || (collect.Scope{Namespace: parts[0]}).Validate() != nil {
			s.ignored = append(s.ignored, fmt.Errorf("DIAGNOSTIC_KUBEOBJECTS_LIST: %q is not of the form namespace/resource[.group][/name]", text))
			continue
		}
		parts = append(parts, "")
		s.objects = append(s.objects, objectEntry{collect.Scope{Namespace: parts[0], Name: parts[2]}, parts[1]})
	}
}

// namespaces lists each that the settings name, once.
func (s *settings) namespaces() []string {
	names := slices.Clone(s.logNamespaces)
	for _, entry := range s.objects {
		names = append(names, entry.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
