// Package archive saves a namespace's objects to a store, and puts them back.
//
// An archive is a tar file in gzip. It has one file FOLDER/NAME.yaml for each object, and ends with index.yaml.
// The folder is the kind's resource with its group, such as deployments.apps. Both directions stream, so that
// memory does not grow with the size of the objects.
package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/failure"
)

const (
	formatVersion = 1
	indexFile     = "index.yaml"

	// A backup refuses what a restore would.
	maxObjects   = 250_000
	maxFileBytes = 8 << 20
)

// index says what an archive holds. It is a stored format.
type index struct {
	Version   int    `json:"version"`
	Namespace string `json:"namespace"`
	// Kinds also has those without objects, since a restore inherits the names that its backup has excluded.
	Kinds []kind `json:"kinds"`
}

type writer struct {
	zipped *gzip.Writer
	files  *tar.Writer
	now    time.Time
	count  int
}

func newWriter(to io.Writer) *writer {
	zipped := gzip.NewWriter(to)
	return &writer{zipped: zipped, files: tar.NewWriter(zipped), now: time.Now().Truncate(time.Second)}
}

func (w *writer) add(folder, name string, text []byte) error {
	w.count++
	if w.count > maxObjects {
		return failure.InvalidArgument("the namespace has more than the limit of %d objects", maxObjects).
			WithFix("back it up in parts, with kinds or selector")
	}
	return w.write(folder+"/"+name+".yaml", text)
}

func (w *writer) write(path string, text []byte) error {
	// A Secret must not be readable by others once it is unpacked.
	err := w.files.WriteHeader(&tar.Header{Name: path, Mode: 0o600, Size: int64(len(text)), ModTime: w.now})
	if err == nil {
		_, err = w.files.Write(text)
	}
	return err
}

func (w *writer) finish(contents index) error {
	text, err := yaml.Marshal(contents)
	if err != nil {
		return err
	}
	return errors.Join(w.write(indexFile, text), w.files.Close(), w.zipped.Close())
}

// readFiles calls visit with each file of an archive, and with its place among them.
func readFiles(from io.Reader, visit func(position int, path string, text []byte) error) error {
	zipped, err := gzip.NewReader(from)
	if err != nil {
		return err
	}
	files := tar.NewReader(zipped)
	for position := 0; ; position++ {
		header, err := files.Next()
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case position > maxObjects || header.Size > maxFileBytes || len(header.Name) > 1024:
			return fmt.Errorf("it passes the limit of %d objects, or of %d MiB for one", maxObjects, maxFileBytes>>20)
		}
		text := make([]byte, header.Size)
		if _, err := io.ReadFull(files, text); err != nil {
			return err
		}
		if err := visit(position, header.Name, text); err != nil {
			return err
		}
	}
}
