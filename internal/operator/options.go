package operator

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/transport"
	"github.com/davit/davit/internal/operator/tenancy"
)

// Options are what cannot change while the operator runs.
type Options struct {
	Namespace, PodName, ServiceAccount string
	// TargetNamespaces are searched for leftovers, besides Namespace.
	TargetNamespaces  []string
	Teams             Teams
	UpdateCRDs        bool
	SecurePodDefaults bool

	HealthAddress, LivenessPath, ReadinessPath string
	// Profiling serves Go's profiles on the health port.
	Profiling bool
	// LogFields are on every entry of the log.
	LogFields map[string]string
	// Defaults are the settings that davit-config overrides.
	Defaults config.Settings
}

// OptionsFromEnv reads Kanister's variables and Davit's. The namespace is used unless POD_NAMESPACE is set.
func OptionsFromEnv(getenv func(string) string, namespace string) (Options, error) {
	defaults, err := defaultsFromEnv(getenv)
	if err != nil {
		return Options{}, err
	}
	teams, err := teamsFromEnv(getenv)
	if err != nil {
		return Options{}, err
	}
	updateCRDs, err := strconv.ParseBool(getenv("CREATEORUPDATE_CRDS"))
	if err != nil {
		updateCRDs = true // Kanister reads an unset or malformed value as true.
	}
	return Options{
		Namespace:         cmp.Or(getenv("POD_NAMESPACE"), namespace),
		PodName:           getenv("POD_NAME"),
		ServiceAccount:    getenv("POD_SERVICE_ACCOUNT"),
		TargetNamespaces:  listIn(getenv("DAVIT_TARGET_NAMESPACES")),
		Teams:             teams,
		UpdateCRDs:        updateCRDs,
		SecurePodDefaults: !strings.EqualFold(getenv("SECURE_DEFAULTS_FOR_JOB_PODS"), "false"),
		HealthAddress:     ":" + cmp.Or(getenv("HEALTH_CHECK_PORT"), "8000"),
		LivenessPath:      cmp.Or(getenv("LIVENESS_PATH"), "/v0/healthz"),
		ReadinessPath:     cmp.Or(getenv("READINESS_PATH"), "/v0/readyz"),
		Profiling:         getenv("DAVIT_PROFILING") == "true",
		LogFields:         logFieldsFromEnv(getenv),
		Defaults:          defaults,
	}, nil
}

func listIn(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// Teams says which teams the operator serves, and what each may use.
type Teams struct {
	tenancy.Enrolment
	AllowedEndpoints []transport.Endpoint
	// MemoryBytes bounds a team's objects in the cache, and again what its runs hold.
	MemoryBytes int
}

func teamsFromEnv(getenv func(string) string) (Teams, error) {
	teams := Teams{Enrolment: tenancy.Enrolment{Namespaces: listIn(getenv("DAVIT_TENANT_NAMESPACES"))}}
	if text := strings.TrimSpace(getenv("DAVIT_TENANT_SELECTOR")); text != "" {
		selector, err := labels.Parse(text)
		if err != nil {
			return teams, fmt.Errorf("the chart value tenants.selector, %q, is no label selector: %w", text, err)
		}
		teams.Selector = selector
	}
	for i, text := range listIn(getenv("DAVIT_TENANT_ENDPOINTS")) {
		endpoint, err := transport.ParseEndpoint(text)
		if err != nil {
			return teams, fmt.Errorf("entry %d of the chart value tenants.allowedEndpoints: %w", i+1, err)
		}
		teams.AllowedEndpoints = append(teams.AllowedEndpoints, endpoint)
	}
	mebibytes, err := strconv.ParseUint(cmp.Or(getenv("DAVIT_TENANT_MEMORY_MIB"), "64"), 10, 16)
	if err != nil || mebibytes == 0 {
		return teams, errors.New("the chart value tenants.memoryMiB must be a whole number from 1 to 65535")
	}
	teams.MemoryBytes = int(mebibytes) << 20
	return teams, nil
}

func logFieldsFromEnv(getenv func(string) string) map[string]string {
	fields := map[string]string{
		"hostname":     getenv("HOSTNAME"),
		"service_name": getenv("SERVICE_NAME"),
		"cluster_name": getenv("SERVICE_NAME"),
		"version":      getenv("VERSION"),
	}
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	return fields
}

func defaultsFromEnv(getenv func(string) string) (config.Settings, error) {
	values := map[string]string{}
	if err := json.Unmarshal([]byte(cmp.Or(getenv("DAVIT_DEFAULTS"), "{}")), &values); err != nil {
		return config.Settings{}, fmt.Errorf("DAVIT_DEFAULTS is no JSON object of strings: %w", err)
	}
	values["logLevel"] = cmp.Or(values["logLevel"], getenv("LOG_LEVEL"))
	values["toolsImage"] = cmp.Or(getenv("KANISTER_TOOLS"), values["toolsImage"])
	minutes := cmp.Or(getenv("TIMEOUT_WORKER_POD_READY"), getenv("KANISTER_POD_READY_WAIT_TIMEOUT"))
	if minutes != "" {
		values["podStartTimeout"] = cmp.Or(values["podStartTimeout"], minutes+"m")
	}
	settings, err := config.Defaults(values)
	if err != nil {
		return settings, fmt.Errorf("the defaults from the chart's values cannot be used: %w", err)
	}
	return settings, nil
}

// directHosts lists the API server, and the cluster's domain as the kubelet gives it to pods.
func directHosts(apiServer string) []string {
	var hosts []string
	if parsed, err := url.Parse(apiServer); err == nil && parsed.Hostname() != "" {
		hosts = append(hosts, parsed.Hostname())
	}
	resolver, _ := os.ReadFile("/etc/resolv.conf")
	for word := range strings.FieldsSeq(string(resolver)) {
		domain, found := strings.CutPrefix(word, "svc.")
		if found && domain != "cluster.local" {
			hosts = append(hosts, "."+strings.TrimSuffix(domain, "."))
		}
	}
	return hosts
}
