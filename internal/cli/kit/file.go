package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/manifest"
	"github.com/davit/davit/internal/cli/embedded"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const heading = `# A recovery kit of Davit. Whoever has it can read and delete the backups of this Profile,
# and without it nobody can read them. Keep it outside the cluster, where you keep passwords.
# On a new cluster, run: davit recover FILE
`

// Read reads a kit, or stdin for "-", and moves its objects to a namespace.
func Read(ctx context.Context, path string, stdin io.Reader, namespace string) (*Kit, error) {
	files, err := embedded.ReadFiles([]string{path}, stdin)
	if err != nil {
		return nil, err
	}
	var profile *cr.Profile
	for _, object := range files.Objects {
		switch kind := object.Kind().Kind; {
		case kind == "Secret":
		case kind != "Profile" || profile != nil:
			return nil, fmt.Errorf("%s: a kit has one Profile and its Secrets, and no further %s; remove it",
				object.Position, kind)
		default:
			profile, err = decodeProfile(object)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", object.Position, err)
			}
		}
	}
	if profile == nil {
		return nil, fmt.Errorf("%s has no Profile; give the whole file that davit profile wrote for --kit", path)
	}
	k, err := Of(ctx, files.Over(nothing{}), profile, namespace)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return k, nil
}

func decodeProfile(object manifest.Object) (*cr.Profile, error) {
	// A Profile without the annotation is one that someone has written by hand.
	if version := object.Text("metadata", "annotations", davit.KitAnnotation); version != "" && version != format {
		return nil, fmt.Errorf("the kit has format %.20q, and this release reads %s; use a newer davit",
			version, format)
	}
	text, err := json.Marshal(object.Value())
	if err != nil {
		return nil, err
	}
	// A mistyped field must not turn off the encryption or the lock.
	var profile cr.Profile
	return &profile, yaml.UnmarshalStrict(text, &profile)
}

// text has the Secrets' values in the clear, so that a person can take the key out or change a credential.
func (k *Kit) text() ([]byte, error) {
	var documents []string
	for _, secret := range k.Secrets {
		readable := secret.DeepCopy()
		readable.Data, readable.StringData = nil, map[string]string{}
		for key, value := range secret.Data {
			readable.StringData[key] = string(value)
		}
		text, err := yaml.Marshal(readable)
		if err != nil {
			return nil, err
		}
		documents = append(documents, string(text))
	}
	profile := k.Profile.DeepCopy()
	profile.Annotations = map[string]string{davit.KitAnnotation: format}
	text, err := yaml.Marshal(profile)
	return []byte(heading + strings.Join(append(documents, string(text)), "---\n")), err
}

// CheckFree refuses a path that exists. A file there may be the only copy of another key.
func CheckFree(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("--kit: %s exists, and may hold the only copy of a key; name a new file", path)
	}
	if path == "-" {
		return errors.New("--kit takes a file, since a key must be on a disk before it is used")
	}
	return nil
}

// Write returns once the kit is on the disk. It replaces no file.
func (k *Kit) Write(path string) error {
	text, err := k.text()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("write the kit: %w", err)
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("write the kit: %w", err), os.Remove(path))
	}
	// Some file systems cannot sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}
