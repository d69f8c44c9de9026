package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Profile names an object store and the credentials that open it.
//
// +kubebuilder:object:root=true
type Profile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Where the objects are.
	Location Location `json:"location"`
	// How to authenticate.
	Credential Credential `json:"credential"`
	// Accepts any TLS certificate from the store.
	SkipSSLVerify bool `json:"skipSSLVerify"`
	// How what is stored is encrypted. Unset, it is not.
	Encryption *Encryption `json:"encryption,omitempty"`
	// How long nobody can delete or change a dump or a record, in days, hours or seconds, such as 30d.
	// It needs a bucket with S3's object lock, and cannot be lifted. Unset, nothing is locked.
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]{0,4}[dhs])?$`
	Lock string `json:"lock,omitempty"`
}

// Encryption gives a Profile a key, or says that it wants none.
//
// +kubebuilder:validation:XValidation:rule="has(self.key) != (has(self.none) && self.none)",message="give either key, or none: true"
// +kubebuilder:validation:XValidation:rule="has(self.key) || !has(self.recipients)",message="recipients need a key"
type Encryption struct {
	// An identity file of age. Its first key encrypts, and all of them decrypt.
	Key *SecretKeyReference `json:"key,omitempty"`
	// More public keys of age that can open what is stored, such as one that is kept offline.
	// +kubebuilder:validation:MaxItems=19
	Recipients []string `json:"recipients,omitempty"`
	// Stores the raw bytes, and lets a new restic repository have Kanister's public password.
	None bool `json:"none,omitempty"`
}

// Encrypts reports whether the Profile has a key.
func (p *Profile) Encrypts() bool { return p.Encryption != nil && p.Encryption.Key != nil }

// LocationType is a kind of store.
type LocationType string

// The kinds of store.
const (
	LocationS3    LocationType = "s3Compliant"
	LocationGCS   LocationType = "gcs"
	LocationAzure LocationType = "azure"
	LocationLocal LocationType = "local"
	LocationKopia LocationType = "kopia"
)

// Location is a place in a store.
type Location struct {
	// One of s3Compliant, gcs, azure, local and kopia.
	Type LocationType `json:"type"`
	// The bucket; the container on Azure; an absolute folder for local.
	Bucket string `json:"bucket"`
	// The store's URL. Unset, it is the cloud's own.
	Endpoint string `json:"endpoint"`
	// Put before every key.
	Prefix string `json:"prefix"`
	// The bucket's region, for S3.
	Region string `json:"region"`
}

// CredentialType is a way to authenticate.
type CredentialType string

// The ways to authenticate.
const (
	CredentialKeyPair CredentialType = "keyPair"
	CredentialSecret  CredentialType = "secret"
	CredentialAmbient CredentialType = "ambient"
	CredentialKopia   CredentialType = "kopia"
)

// Credential says how to authenticate to a store.
type Credential struct {
	// One of keyPair, secret, ambient and kopia. A local location needs none.
	Type CredentialType `json:"type"`
	// Two keys of any Secret, for the type keyPair.
	KeyPair *KeyPair `json:"keyPair,omitempty"`
	// A Secret of type secrets.kanister.io/aws, gcp or azure, for the type secret.
	Secret *ObjectReference `json:"secret,omitempty"`
	// Optional details for the type ambient, which uses the pod's own identity.
	Ambient *Ambient `json:"ambient,omitempty"`
	// The login to a Kopia server, for the type kopia.
	KopiaServerSecret *KopiaServerSecret `json:"kopiaServerSecret,omitempty"`
}

// KeyPair names the two keys of a Secret that hold an ID and its secret.
type KeyPair struct {
	// The key that holds the access key ID, project ID or storage account.
	IDField string `json:"idField"`
	// The key that holds the secret key, service account JSON or account key.
	SecretField string `json:"secretField"`
	// The Secret.
	Secret ObjectReference `json:"secret"`
}

// Ambient holds what a pod's identity does not say by itself.
type Ambient struct {
	// An AWS role to assume with the pod's identity. Unset, none is assumed.
	Role string `json:"role,omitempty"`
	// The Azure storage account. Needed unless the location has an endpoint.
	StorageAccount string `json:"storageAccount,omitempty"`
}

// KopiaServerSecret is the login to a Kopia server.
//
// +kubebuilder:pruning:PreserveUnknownFields
type KopiaServerSecret struct {
	// The user's name.
	Username string `json:"username,omitempty"`
	// The user's host name.
	Hostname string `json:"hostname,omitempty"`
	// The user's passphrase.
	UserPassphrase *SecretKeyReference `json:"userPassphrase,omitempty"`
	// The server's certificate, as PEM.
	TLSCert *SecretKeyReference `json:"tlsCert,omitempty"`
	// Cache sizes in MiB.
	ConnectOptions map[string]int `json:"connectOptions,omitempty"`
}

// SecretKeyReference names one key of a Secret.
type SecretKeyReference struct {
	// The key.
	Key string `json:"key"`
	// The Secret.
	Secret *ObjectReference `json:"secret,omitempty"`
}

// ProfileList is a list of Profiles.
//
// +kubebuilder:object:root=true
type ProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Profile `json:"items"`
}
