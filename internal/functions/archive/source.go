package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// source is an archive that has been verified. It is read from the store again for each step of a restore.
type source struct {
	origin
	index
	// digests has the checksum of each file, so that a later read takes nothing that was not verified.
	digests [][sha256.Size]byte
}

// origin gives an archive's bytes, as often as it is asked.
type origin struct {
	path string
	read func(ctx context.Context, use func(io.Reader) error) error
}

func (p place) origin() origin { return origin{p.path, p.read} }

// file is one object of an archive, not yet parsed.
type file struct {
	kind kind
	name string
	text []byte
}

func (f file) String() string { return f.kind.folder() + "/" + f.name }

func digestOf(path string, text []byte) [sha256.Size]byte {
	return sha256.Sum256(append([]byte(path+"\x00"), text...))
}

// verify reads the whole archive, and refuses it unless it has the checksum.
func verify(ctx context.Context, at origin, checksum string) (*source, error) {
	s := &source{origin: at}
	var indexText []byte
	err := at.read(ctx, func(content io.Reader) error {
		digest := sha256.New()
		hashed := io.TeeReader(content, digest)
		formatErr := readFiles(hashed, func(_ int, path string, text []byte) error {
			s.digests = append(s.digests, digestOf(path, text))
			if path == indexFile {
				indexText = text
			}
			return nil
		})
		if _, err := io.Copy(io.Discard, hashed); err != nil {
			return err
		}
		if sum := hex.EncodeToString(digest.Sum(nil)); !strings.EqualFold(sum, checksum) {
			return damaged(at.path, fmt.Errorf("its SHA-256 is %s, and not %s", sum, checksum))
		}
		return s.readIndex(indexText, formatErr)
	})
	return s, err
}

func (s *source) readIndex(text []byte, formatErr error) error {
	err := cmp.Or(formatErr, checkLimits(text))
	if err == nil {
		err = yaml.Unmarshal(text, &s.index)
	}
	switch {
	case err != nil || s.Version == 0:
		return failure.InvalidArgument("%q is no archive of objects: %w", s.path,
			cmp.Or(err, errors.New("it has no index"))).
			WithFix("give the path that BackupObjects has output").At("args.path")
	case s.Version > formatVersion:
		return failure.New(v1alpha1.ReasonError, "%q has format %d, and this Davit reads up to %d",
			s.path, s.Version, formatVersion).WithFix("upgrade Davit")
	}
	return nil
}

// each calls visit for the objects of some kinds.
func (s *source) each(ctx context.Context, kinds []kind, visit func(file) error) error {
	if len(kinds) == 0 {
		return nil
	}
	wanted := map[string]kind{}
	for _, k := range kinds {
		wanted[k.folder()] = k
	}
	errChanged := damaged(s.path, errors.New("it has changed since it was verified"))
	count := 0
	err := s.read(ctx, func(content io.Reader) error {
		return readFiles(content, func(position int, path string, text []byte) error {
			count++
			if position >= len(s.digests) || digestOf(path, text) != s.digests[position] {
				return errChanged
			}
			folder, name, _ := strings.Cut(strings.TrimSuffix(path, ".yaml"), "/")
			if k, isWanted := wanted[folder]; isWanted && name != "" {
				return visit(file{kind: k, name: name, text: text})
			}
			return nil
		})
	})
	if err == nil && count != len(s.digests) {
		return errChanged
	}
	return err
}
