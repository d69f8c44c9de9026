package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// kind is a kind of object in the version that was saved. It is part of the index.
type kind struct {
	Group      string   `json:"group,omitempty"`
	Version    string   `json:"version"`
	Resource   string   `json:"resource"`
	Kind       string   `json:"kind"`
	ShortNames []string `json:"shortNames,omitempty"`
	Count      int      `json:"count"`
}

// The two kinds that are in no namespace, and that the others need.
var (
	namespaces  = kind{Version: "v1", Resource: "namespaces", Kind: "Namespace", ShortNames: []string{"ns"}}
	definitions = kind{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
		Kind: "CustomResourceDefinition", ShortNames: []string{"crd", "crds"},
	}
)

func (k kind) gvr() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

func (k kind) folder() string     { return k.gvr().GroupResource().String() }
func (k kind) apiVersion() string { return k.gvr().GroupVersion().String() }
func (k kind) is(other kind) bool { return k.Group == other.Group && k.Resource == other.Resource }
func (k kind) isCustom() bool     { return !k.is(definitions) && !scheme.Scheme.IsGroupRegistered(k.Group) }

// scope returns the namespace in which the kind's objects are, which is none for two kinds.
func (k kind) scope(namespace string) string {
	if k.is(namespaces) || k.is(definitions) {
		return ""
	}
	return namespace
}

func (k kind) right(verb, namespace string) access.Right {
	return access.Right{Verb: verb, Group: k.Group, Resource: k.Resource, Namespace: k.scope(namespace)}
}

// hasName takes the names that kubectl does, and *.GROUP.
func (k kind) hasName(name string) bool {
	first, group, hasGroup := strings.Cut(strings.ToLower(name), ".")
	if hasGroup && group != k.Group {
		return false
	}
	return (first == "*" && hasGroup) || first == k.Resource || first == strings.ToLower(k.Kind) ||
		slices.Contains(k.ShortNames, first)
}

// neverSaved tell of one cluster's past, or would act again if they came back.
var neverSaved = []string{
	"events", "events.events.k8s.io", "leases.coordination.k8s.io", "csistoragecapacities.storage.k8s.io",
	"podcertificaterequests.certificates.k8s.io", "volumesnapshots.snapshot.storage.k8s.io",
	"actionsets.cr.kanister.io", "backups.davit.dev", "logpages.davit.dev", "schedules.davit.dev",
}

// discover returns the namespaced kinds that can be saved and created again. A group that does not answer
// is an error, unless the choice leaves it out. So is a name of the choice that no kind has.
func discover(ctx context.Context, api discovery.DiscoveryInterface, chosen choice) ([]kind, error) {
	var broken *discovery.ErrGroupDiscoveryFailed
	lists, err := access.Retry(ctx, func() ([]*metav1.APIResourceList, error) {
		lists, err := api.ServerPreferredNamespacedResources()
		if broken, _ = errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); broken != nil {
			return lists, nil //nolint:nilerr // The groups that failed are judged below.
		}
		return lists, err
	})
	if err == nil && broken != nil {
		err = checkBrokenGroups(broken, chosen)
	}
	var kinds []kind
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The API server has written it.
		for _, resource := range list.APIResources {
			found := kind{
				Group: version.Group, Version: version.Version, Resource: resource.Name, Kind: resource.Kind,
				ShortNames: resource.ShortNames,
			}
			isStored := slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "create")
			if isStored && !slices.Contains(neverSaved, found.folder()) {
				kinds = append(kinds, found)
			}
		}
	}
	slices.SortFunc(kinds, func(x, y kind) int { return strings.Compare(x.folder(), y.folder()) })
	return kinds, cmp.Or(err, chosen.check(kinds))
}

// CheckKinds refuses what BackupObjects would, given its arguments kinds and exclude as texts.
func CheckKinds(ctx context.Context, api discovery.DiscoveryInterface, kinds, exclude string) error {
	_, err := discover(ctx, api, choice{ChoiceArgs: ChoiceArgs{Kinds: wordsIn(kinds), Exclude: wordsIn(exclude)}})
	return err
}

func checkBrokenGroups(broken *discovery.ErrGroupDiscoveryFailed, chosen choice) error {
	var errs []error
	for version, cause := range broken.Groups {
		// Metrics are no objects, and their server is often down.
		if !strings.HasSuffix(version.Group, "metrics.k8s.io") && chosen.mayTakeFrom(version.Group) {
			errs = append(errs, failure.New(v1alpha1.ReasonError, "the kinds of %s cannot be listed: %w",
				version, cause).
				WithFix("mend its APIService, or add *.%s to exclude", version.Group))
		}
	}
	return errors.Join(errs...)
}

// served finds kinds in the cluster, with one request for each version of a group. It is not for concurrent use.
type served struct {
	env   *phaseenv.Env
	lists map[string][]metav1.APIResource
}

// find returns nil for a kind that the cluster does not serve in that version.
func (s *served) find(ctx context.Context, apiVersion, name string) (*metav1.APIResource, error) {
	resources, known := s.lists[apiVersion]
	if !known {
		list, err := access.Retry(ctx, func() (*metav1.APIResourceList, error) {
			return s.env.Client.Discovery().ServerResourcesForGroupVersion(apiVersion)
		})
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			resources = list.APIResources
		}
		s.lists[apiVersion] = resources
	}
	for i, resource := range resources {
		if resource.Kind == name && !strings.Contains(resource.Name, "/") {
			return &resources[i], nil
		}
	}
	return nil, nil
}

func newServed(env *phaseenv.Env) *served {
	return &served{env: env, lists: map[string][]metav1.APIResource{}}
}
