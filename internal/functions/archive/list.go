package archive

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/runtime/phaseenv"
)

const (
	asObjects  = "application/json"
	asMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// listing reads a kind's objects one by one. client-go holds a whole page, and 500 Secrets can take 500 MiB.
type listing struct {
	env                         *phaseenv.Env
	kind                        kind
	namespace, selector, accept string
}

// each calls visit once for each object, also if a page has to be read again.
func (l listing) each(ctx context.Context, visit func(*unstructured.Unstructured) error) error {
	for token := ""; ; {
		visited := map[string]bool{}
		// A failure of visit must not pass for an outage of the API server.
		var visitErr error
		once := func(object *unstructured.Unstructured) bool {
			if !visited[object.GetName()] {
				visited[object.GetName()] = true
				visitErr = visit(object)
			}
			return visitErr == nil
		}
		next, err := access.Retry(ctx, func() (string, error) {
			next, err := l.page(ctx, token, once)
			if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Continue != "" {
				// A token expires after five minutes. The answer has one that goes on in the objects of now.
				token = status.ErrStatus.Continue
				return l.page(ctx, token, once)
			}
			return next, err
		})
		if visitErr != nil || err != nil || next == "" {
			return errors.Join(visitErr, access.Explain(err, l.kind.right("list", l.namespace), ""))
		}
		token = next
	}
}

// page returns the token of the next page.
func (l listing) page(ctx context.Context, token string, visit func(*unstructured.Unstructured) bool) (string, error) {
	root := path.Join("/apis", l.kind.apiVersion())
	if l.kind.Group == "" {
		root = path.Join("/api", l.kind.Version)
	}
	body, err := l.env.Client.Discovery().RESTClient().Get().AbsPath(root).Namespace(l.namespace).
		Resource(l.kind.Resource).SetHeader("Accept", l.accept).
		Param("limit", "500").Param("labelSelector", l.selector).Param("continue", token).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer body.Close()
	return readList(body, visit)
}

// readList stops when visit returns false.
func readList(body io.Reader, visit func(*unstructured.Unstructured) bool) (next string, err error) {
	decoder := json.NewDecoder(body)
	if _, err := decoder.Token(); err != nil {
		return "", err
	}
	var list metav1.ListMeta
	for decoder.More() {
		key, err := decoder.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = decoder.Decode(&list)
		case key == "items":
			err = readItems(decoder, visit)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if errors.Is(err, errStopped) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
	}
	// More is also false for a list that was cut.
	_, err = decoder.Token()
	return list.Continue, err
}

var errStopped = errors.New("no more items are wanted")

func readItems(decoder *json.Decoder, visit func(*unstructured.Unstructured) bool) error {
	// An empty list may have null for its items.
	if start, err := decoder.Token(); err != nil || start == nil {
		return err
	}
	for decoder.More() {
		var text json.RawMessage
		if err := decoder.Decode(&text); err != nil {
			return err
		}
		object := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(text, &object.Object); err != nil {
			return err
		}
		if !visit(object) {
			return errStopped
		}
	}
	_, err := decoder.Token()
	return err
}
