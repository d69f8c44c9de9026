package collect

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

const (
	helmSecretType = "helm.sh/release.v1"
	// maxReleaseBytes bounds what a Secret of 1 MiB may unpack to.
	maxReleaseBytes = 16 << 20
)

// revision is what is told of one revision of a release. Its values and manifests are not.
type revision struct {
	Name           string `json:"name"`
	Revision       int    `json:"revision"`
	Status         string `json:"status"`
	Chart          string `json:"chart"`
	AppVersion     string `json:"appVersion"`
	LastDeployment string `json:"lastDeployment"`
	Description    string `json:"description"`
}

// Helm collects the history of a namespace's Helm releases.
func (c *Cluster) Helm(namespace string) bundle.Collector {
	scope := Scope{Namespace: namespace}
	return collector(scope.title("helm"), func(ctx context.Context, out *bundle.Output) error {
		path := scope.file("helm", "releases") + ".json"
		var history []revision
		options := metav1.ListOptions{FieldSelector: "type=" + helmSecretType, Limit: 10}
		for secret, err := range items[*corev1.Secret](ctx, options, c.Client.CoreV1().Secrets(namespace).List) {
			if err != nil {
				return err
			}
			if decoded, err := decodeRelease(secret.Data["release"]); err != nil {
				out.Gap(path, "lacks "+secret.Name, err)
			} else {
				history = append(history, decoded)
			}
		}
		if len(history) == 0 {
			return nil
		}
		slices.SortFunc(history, func(a, b revision) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Revision-b.Revision) })
		return out.JSON(path, history)
	})
}

func decodeRelease(stored []byte) (revision, error) {
	var release struct {
		Name    string
		Version int
		Info    struct {
			Status, Description string
			LastDeployed        string `json:"last_deployed"`
		}
		Chart struct {
			Metadata struct{ Name, Version, AppVersion string }
		}
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxReleaseBytes)).Decode(&release)
	}
	if err != nil {
		return revision{}, fmt.Errorf("it is no Helm release of up to 16 MiB: %w", err)
	}
	chart := release.Chart.Metadata
	return revision{
		Name: release.Name, Revision: release.Version, Status: release.Info.Status, Chart: chart.Name + "-" + chart.Version,
		AppVersion: chart.AppVersion, LastDeployment: release.Info.LastDeployed, Description: release.Info.Description,
	}, nil
}
