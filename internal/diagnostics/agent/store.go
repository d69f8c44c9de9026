package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// blobAccess is Periscope's way into Azure Blob Storage.
type blobAccess struct {
	account, container, sas, endpoint string
	// containerScoped says that the SAS cannot create its container.
	containerScoped bool
}

func (b blobAccess) query() string { return b.sas[strings.Index(b.sas, "?")+1:] }

func (b blobAccess) secrets() []string {
	fields, _ := url.ParseQuery(b.query()) // The store refuses a SAS that is no query.
	return fields["sig"]
}

func (b blobAccess) profile() (location.Profile, error) {
	if b.account == "" || b.container == "" || b.sas == "" {
		return location.Profile{}, errors.New("there is nowhere to store the run; set AZURE_BLOB_ACCOUNT_NAME, AZURE_BLOB_CONTAINER_NAME and AZURE_BLOB_SAS_KEY, or DIAGNOSTIC_PROFILE")
	}
	return location.Profile{
		Location: location.Location{Type: location.Azure, Bucket: b.container, Endpoint: b.endpoint},
		Credential: location.Credential{Type: location.BySecret, Secret: &location.Secret{
			Type: "secrets.kanister.io/azure",
			Data: map[string][]byte{"azure_storage_account_id": []byte(b.account), "azure_storage_sas_token": []byte(b.sas)},
		}},
	}, nil
}

// createContainer makes a private container, which another node may just have done.
func (b blobAccess) createContainer(ctx context.Context, routes http.RoundTripper) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	endpoint := cmp.Or(strings.TrimRight(b.endpoint, "/"), b.account+".blob.core.windows.net")
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, endpoint+"/"+url.PathEscape(b.container), nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = "restype=container&" + b.query()
	response, err := routes.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("create the container %q: %w", b.container, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated && response.StatusCode != http.StatusConflict {
		return fmt.Errorf("create the container %q: %s %s; create it yourself, or use an account SAS with srt=sco and sp=rlacw",
			b.container, response.Status, response.Header.Get("X-Ms-Error-Code"))
	}
	return nil
}

func (r *run) openStore(ctx context.Context) (location.Store, error) {
	options := location.Options{
		Transport: r.routes,
		OnRetry: func(err error) {
			r.log.WithField("error", r.scrubber.Text(err.Error())).Warn("Trying the store again")
		},
	}
	if r.profile == "" {
		return r.openBlobContainer(ctx, options)
	}
	profile, err := r.readProfile(ctx)
	if err != nil {
		return nil, err
	}
	checked, err := profile.ForStore()
	if err != nil {
		return nil, err
	}
	if err := checked.Location.CheckLasting(r.id); err != nil {
		return nil, err
	}
	r.address = diagnostics.Address(checked.Location, r.id)
	return profile.OpenContent(ctx, options)
}

func (r *run) readProfile(ctx context.Context) (*param.Profile, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ref := v1alpha1.ObjectReference{Namespace: r.Cluster.Namespace, Name: r.profile}
	profile, err := param.ReadProfile(ctx, param.APIReader{Client: r.Cluster.Dynamic}, ref)
	if err != nil {
		return nil, fmt.Errorf("DIAGNOSTIC_PROFILE: %w", err)
	}
	r.scrubber.Learn(param.CredentialValues(profile)...)
	return profile, nil
}

// openBlobContainer opens the container that Periscope's settings name in place of a Profile.
func (r *run) openBlobContainer(ctx context.Context, options location.Options) (location.Store, error) {
	container, err := r.blob.profile()
	if err != nil {
		return nil, err
	}
	r.address = diagnostics.Address(container.Location, r.id)
	store, err := location.Open(ctx, container, options)
	if err != nil || r.blob.containerScoped {
		return store, err
	}
	for _, err = range store.List(ctx, r.id) {
		break
	}
	if errors.Is(err, location.ErrNoBucket) {
		err = r.blob.createContainer(ctx, r.routes)
	}
	return store, err
}
