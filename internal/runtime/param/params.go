// Package param builds the data that templates see.
//
// The names, order and Go types of these fields are an interface: Blueprints
// name them, and kando reads the JSON of a Profile.
package param

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Params is the root value of a template.
type Params struct {
	StatefulSet      *Workload
	DeploymentConfig *Workload
	Deployment       *Workload
	PVC              *Named
	Namespace        *Named
	ArtifactsIn      map[string]v1alpha1.Artifact
	ConfigMaps       map[string]corev1.ConfigMap
	Secrets          map[string]corev1.Secret
	Time             string
	Profile          *Profile
	Options          map[string]string
	Object           map[string]any
	CurrentPhase     *Phase
	Phases           map[string]*Phase
	DeferPhase       *Phase
	PodOverride      map[string]any
	PodAnnotations   map[string]string
	PodLabels        map[string]string
	// These are left out of the JSON, which stays as Kanister's.
	Target  *TargetParams      `json:"-"`
	Servers map[string]*Server `json:"-"`
}

// WorkloadOf returns the target and its kind in lower case, or nil if it is no workload.
// It is no method, because templates could call that.
func WorkloadOf(p *Params) (*Workload, string) {
	switch {
	case p.StatefulSet != nil:
		return p.StatefulSet, KindStatefulSet
	case p.Deployment != nil:
		return p.Deployment, KindDeployment
	case p.DeploymentConfig != nil:
		return p.DeploymentConfig, KindDeploymentConfig
	}
	return nil, ""
}

// The kinds of target that have a branch of their own, in lower case.
const (
	KindStatefulSet      = "statefulset"
	KindDeployment       = "deployment"
	KindDeploymentConfig = "deploymentconfig"
	KindPVC              = "pvc"
	KindNamespace        = "namespace"
)

// Workload is a target that has pods.
type Workload struct {
	Name      string
	Namespace string
	// Pods are the running pods, by name.
	Pods []string
	// Containers is parallel to Pods.
	Containers [][]string
	// PersistentVolumeClaims gives the mount path by pod and claim.
	PersistentVolumeClaims map[string]map[string]string
}

// Named is a target of which only the name matters.
type Named struct {
	Name      string
	Namespace string
}

// Phase is a phase that has started.
type Phase struct {
	Secrets    map[string]corev1.Secret
	ConfigMaps map[string]corev1.ConfigMap
	// Output is nil until the phase has succeeded.
	Output map[string]any
}

// Profile is a store together with the values of its credentials.
type Profile struct {
	Location      v1alpha1.Location
	Credential    Credential
	SkipSSLVerify bool
	location.Protection

	// keys is a function, since a template's printf shows unexported fields and follows pointers. See KeysOf.
	keys func() crypt.Keys
	// wantsNoKey says that the Profile has encryption.none.
	wantsNoKey bool
}

// Credential has the field set that Type names.
type Credential struct {
	Type              v1alpha1.CredentialType
	KeyPair           *KeyPair
	Secret            *corev1.Secret
	KopiaServerSecret *KopiaServerSecret
	// Ambient is left out of the JSON of other types, which stays as Kanister's.
	Ambient *Ambient `json:",omitempty"`
}

// KeyPair is an ID and its secret.
type KeyPair struct {
	ID     string
	Secret string
}

// Ambient holds what a pod's identity does not say by itself.
type Ambient struct {
	Role           string
	StorageAccount string
}

// KopiaServerSecret is the login to a Kopia server.
type KopiaServerSecret struct {
	Username       string
	Hostname       string
	Password       string
	Cert           string
	ConnectOptions map[string]int
}
