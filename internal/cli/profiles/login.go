package profiles

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/kit"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// loginFlags say where a new Profile's credential is. No flag takes a secret, which the process list would show.
type loginFlags struct {
	store              string
	idFile, secretFile string
	ambient            bool
}

// cloud is a kind of store, with the variables that its own tools read.
type cloud struct {
	kind       cr.LocationType
	id, secret string
}

var clouds = map[string]cloud{
	"s3":    {cr.LocationS3, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"},
	"gcs":   {kind: cr.LocationGCS, secret: "GOOGLE_APPLICATION_CREDENTIALS"},
	"azure": {cr.LocationAzure, "AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_KEY"},
}

func (f *loginFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.store, "type", "s3", "the kind of store: s3, gcs or azure")
	flags.StringVar(&f.idFile, "id-file", "", "a `FILE` with the access key's ID, or the storage account")
	flags.StringVar(&f.secretFile, "secret-file", "", "a `FILE` with the secret key, or the service account's JSON")
	flags.BoolVar(&f.ambient, "ambient", false, "use each pod's own identity, and no credential")
}

func (f *loginFlags) validate() error {
	_, known := clouds[f.store]
	switch {
	case !known:
		return fmt.Errorf("--type: %.40q is unknown; use s3, gcs or azure", f.store)
	case f.ambient && (f.secretFile != "" || (f.idFile != "" && f.store != "azure")):
		return errors.New("--ambient takes no credential; leave out the files")
	case f.store == "gcs" && f.idFile != "":
		return errors.New("a service account's JSON has its own ID; leave out --id-file")
	}
	return nil
}

// fill gives a kit's Profile its type and its credential.
func (f *loginFlags) fill(k *kit.Kit) error {
	cloud, where := clouds[f.store], &k.Profile.Location
	where.Type = cloud.kind
	if cloud.kind == cr.LocationS3 {
		where.Region = cmp.Or(where.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
		where.Endpoint = cmp.Or(where.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	}
	id, err := fromFileOr("--id-file", f.idFile, os.Getenv(cloud.id))
	if err != nil {
		return err
	}
	if f.ambient {
		k.Profile.Credential.Type = cr.CredentialAmbient
		if cloud.kind == cr.LocationAzure {
			k.Profile.Credential.Ambient = &cr.Ambient{StorageAccount: id}
		}
		return nil
	}
	secret, err := f.secret(cloud)
	switch {
	case err != nil:
		return err
	case secret == "":
		return fmt.Errorf("there is no credential; set %s, or give --secret-file or --ambient", cloud.secret)
	case id == "" && cloud.id != "":
		return fmt.Errorf("the credential has no ID; set %s, or give --id-file", cloud.id)
	case cloud.kind == cr.LocationGCS:
		var account struct {
			Project string `json:"project_id"`
		}
		// The store's own check says what is wrong with the file.
		_ = json.Unmarshal([]byte(secret), &account)
		id = account.Project
	}
	k.SetKeyPair(id, secret)
	return nil
}

func (f *loginFlags) secret(cloud cloud) (string, error) {
	switch {
	case f.secretFile != "":
		return fromFileOr("--secret-file", f.secretFile, "")
	case cloud.kind == cr.LocationGCS:
		return fromFileOr(cloud.secret, os.Getenv(cloud.secret), "")
	case cloud.kind == cr.LocationS3 && os.Getenv("AWS_SESSION_TOKEN") != "":
		return "", errors.New("AWS_SESSION_TOKEN is set, so these keys expire, and backups would stop; " +
			"give lasting keys, or --ambient")
	}
	return strings.TrimSpace(os.Getenv(cloud.secret)), nil
}

// fromFileOr returns a file's text, or the other value if no file is named.
func fromFileOr(source, path, other string) (string, error) {
	if path == "" {
		return strings.TrimSpace(other), nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		// The error would repeat a secret that was given in place of its file.
		return "", fmt.Errorf("%s takes the path of a file: %w", source, errors.Unwrap(err))
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), nil
}
