package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/internal/base/footprint"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// A run stores no secret value, so after a restart it can mask only what its Secrets hold then. It
// does store the version of each Secret that it has read. If one differs, a command may still have
// the old value, in a variable or a file, and so may any later command. The run then withholds all
// that its commands print. Markers are still read.

// secretReads is what this process has read of a run's Secrets. It is safe for concurrent use.
type secretReads struct {
	mu sync.Mutex
	// versions has the first resourceVersion that was read of each Secret, by namespace/name.
	versions map[string]string
	// tried says that a Secret was asked for, perhaps in vain.
	tried bool
	// large has one copy of each large value, by its digest.
	large map[[sha256.Size]byte][]byte

	proxyGuarded sync.Once
}

// trackingReader records the version of each Secret that is read through it.
type trackingReader struct {
	param.Reader
	reads *secretReads
}

func (a *action) secretReader() param.Reader { return trackingReader{a.reader(), &a.run.secrets} }

func (n trackingReader) Get(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
) (*unstructured.Unstructured, error) {
	object, err := n.Reader.Get(ctx, resource, namespace, name)
	if resource.GroupResource() != param.Secrets.GroupResource() {
		return object, err
	}
	n.reads.mu.Lock()
	defer n.reads.mu.Unlock()
	n.reads.tried = true
	if err == nil {
		n.reads.versions = withFirst(n.reads.versions, namespace+"/"+name, object.GetResourceVersion())
	}
	return object, err
}

// withFirst adds a version, unless the name has one.
func withFirst(versions map[string]string, name, version string) map[string]string {
	if versions == nil {
		versions = map[string]string{}
	}
	if _, known := versions[name]; !known {
		versions[name] = version
	}
	return versions
}

func (s *secretReads) snapshot() (versions map[string]string, tried bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.versions), s.tried
}

// share lets all the actions and phases that read a large value hold one copy of it.
func (s *secretReads) share(secrets map[string]corev1.Secret) {
	const large = 4 << 10
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.large == nil {
		s.large = map[[sha256.Size]byte][]byte{}
	}
	for _, secret := range secrets {
		for key, value := range secret.Data {
			if len(value) < large {
				continue
			}
			digest := sha256.Sum256(value)
			if s.large[digest] == nil {
				s.large[digest] = value
			}
			secret.Data[key] = s.large[digest]
		}
	}
}

// unknownVersion is recorded for a proxy login that no object holds. It equals no version.
const unknownVersion = "unknown"

// maskProxyLogin returns the version of the settings, or "" if their proxies have no login.
func (r *Run) maskProxyLogin() string {
	settings := r.engine.Config()
	values := settings.SecretValues()
	if len(values) == 0 {
		return ""
	}
	r.masker.Add(values...)
	r.secrets.proxyGuarded.Do(func() {
		r.masker.Guard(func(yield func(source, value string) bool) {
			for _, value := range r.engine.Config().SecretValues() {
				if redact.IsPassword(value) && !yield("the proxy's login", value) {
					return
				}
			}
		})
	})
	return cmp.Or(settings.Version, unknownVersion)
}

// secretVersions returns the record of what has been read so far.
func (r *Run) secretVersions() *v1alpha1.SecretVersions {
	versions, _ := r.secrets.snapshot()
	return &v1alpha1.SecretVersions{Secrets: versions, Proxy: r.maskProxyLogin()}
}

// recordSecretVersions adds to the stored record. The write that comes before a command stores it.
func (r *Run) recordSecretVersions() {
	read := r.secretVersions()
	if len(read.Secrets) == 0 && read.Proxy == "" {
		return
	}
	r.record.changeLazily(func(status *v1alpha1.ActionSetStatus) {
		// A launch takes the record when it is frozen. A run that began without one cannot gain one.
		if status.Run == nil || status.Run.Masked == nil {
			return
		}
		stored := status.Run.Masked
		stored.Proxy = cmp.Or(stored.Proxy, read.Proxy)
		for name, version := range read.Secrets {
			stored.Secrets = withFirst(stored.Secrets, name, version)
		}
	})
}

// checkSecretVersions withholds the output of a resumed run that cannot mask all that it once could.
func (r *Run) checkSecretVersions(ctx context.Context, actions []*action) {
	stored := r.set.Status.Run.Masked
	proxy := r.maskProxyLogin()
	read, tried := r.secrets.snapshot()
	if stored == nil {
		lost := slices.ContainsFunc(actions, func(a *action) bool { return a.restoreErr != nil })
		if tried || lost || proxy != "" {
			r.masker.Withhold("an earlier release launched the run, and did not record the versions of its Secrets")
		}
		return
	}
	if stored.Proxy != "" && (stored.Proxy != proxy || proxy == unknownVersion) {
		r.masker.Withhold("the operator restarted, and the proxy's login may have changed")
	}
	for _, name := range slices.Sorted(maps.Keys(stored.Secrets)) {
		version, found := read[name]
		if !found {
			version, found = r.maskSecret(ctx, name)
		}
		if !found || version != stored.Secrets[name] {
			r.masker.Withhold(fmt.Sprintf("the operator restarted, and the Secret %s has changed or is gone", name))
		}
	}
}

// maskSecret reads a Secret that no template needs any more, such as one of a skipped phase.
func (r *Run) maskSecret(ctx context.Context, qualified string) (version string, found bool) {
	namespace, name, _ := strings.Cut(qualified, "/")
	secret, err := param.ReadSecret(ctx, r.engine.Reader, v1alpha1.ObjectReference{Namespace: namespace, Name: name})
	if err != nil || r.hold(holding{what: "secrets/" + qualified}, footprint.Of(secret)) != nil {
		return "", false
	}
	r.masker.Add(param.PhaseSecretValues(&param.Phase{Secrets: map[string]corev1.Secret{name: *secret}})...)
	return secret.ResourceVersion, true
}
