// Package location reads and writes objects in S3, Google Cloud Storage, Azure
// Blob Storage and local folders. It imports nothing of Kubernetes, because kando
// links it.
//
// Retries, parts, resumed downloads, paging and the wording of errors are the same
// for every store, and live above the small driver interface.
package location

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/davit/davit/internal/base/transport"
)

// Store is a bucket, seen from a Profile's prefix. Paths are relative to that
// prefix and are cleaned as by path.Clean. What changes the store refuses, with
// ErrInvalid, a path with an empty segment or "..". It is safe for concurrent use.
type Store interface {
	// Put stores all of source at path. Unless source ends with io.EOF and every
	// byte was stored, the earlier object stays as it was. After an error, one Read
	// of source may still be under way.
	Put(ctx context.Context, path string, source io.Reader) error
	// Create stores a small object unless there is one, and then returns ErrExists.
	// The content must be unique to the caller: it is read back to see who won.
	Create(ctx context.Context, path string, content []byte) error
	// Get opens an object, or returns ErrNotFound.
	Get(ctx context.Context, path string) (*Object, error)
	// Stat describes the object at path, or returns ErrNotFound. It also sees an archived object.
	Stat(ctx context.Context, path string) (Entry, error)
	// Remove removes the object at path, and nothing below it. No such object is a success.
	Remove(ctx context.Context, path string) error
	// List yields every object below the folder dir, in no promised order. The
	// empty dir is the prefix itself.
	List(ctx context.Context, dir string) iter.Seq2[Entry, error]
	// Delete removes the object at path and all below path + "/". No match is a
	// success. It refuses, with ErrInvalid, the prefix itself and what is outside it.
	Delete(ctx context.Context, path string) error
	Versions
}

// Object is an open object. Reading gives io.EOF only after exactly Size bytes of
// one version, however often the connection was cut.
type Object struct {
	io.ReadCloser
	Size int64
	// Version differs between two contents of a key, unless it is "".
	Version string
}

// Entry is one object of a listing.
type Entry struct {
	Path     string
	Size     int64
	Modified time.Time
	// Version is what the store calls this content of the key, or "".
	Version string
	// VersionID is set by the methods of Versions.
	VersionID string
	// isMarker says that it is no object, but what a delete has put over the versions before it.
	isMarker bool
}

// Options tune a Store. The zero value works.
type Options struct {
	// Transport carries every request, to token services too. Unset, the system's
	// roots are trusted and no proxy is used.
	Transport *transport.Transport
	// PartSize makes all parts of an upload equal. Unset, they grow with the stream.
	PartSize int64
	// Length is about how long the one stream will be, or 0 if that is not known. Parts are sized to hold it.
	Length int64
	// OnRetry hears of each failure that will be tried again. Optional.
	OnRetry func(err error)
}

// driver makes single requests to one kind of store. It never retries, and it
// reports the store's refusals as *refusal.
type driver interface {
	put(ctx context.Context, key string, content *part, ifAbsent bool) error
	begin(ctx context.Context, key string) (upload, error)
	// get reads from offset to the end. With an offset, it insists on the version.
	get(ctx context.Context, key string, offset int64, version string) (*download, error)
	// list returns one page, whose paths are whole keys, and the next page's token.
	list(ctx context.Context, prefix, token string, size int32) (page []Entry, next string, err error)
	remove(ctx context.Context, key string) error
}

// upload is an object that is being sent in parts. Each step may be repeated.
type upload interface {
	send(ctx context.Context, p *part) error
	commit(ctx context.Context, parts int) error
	abort(ctx context.Context) error
}

type download struct {
	body io.ReadCloser
	// length is that of body, not of the object.
	length  int64
	version string
}

type store struct {
	driver   driver
	location Location
	endpoint string
	secrets  []string
	wire     *wire
	plan     plan
	patience patience
	proven   atomic.Bool
	onRetry  func(error)
}

// Open checks a Profile and returns its Store. It sends no request. Credentials
// are renewed until ctx ends.
func Open(ctx context.Context, profile Profile, options Options) (Store, error) {
	return open(ctx, profile, options)
}

func open(ctx context.Context, profile Profile, options Options) (*store, error) {
	login, err := profile.login()
	if err != nil {
		return nil, err
	}
	if err := profile.validate(profile.Location.Type); err != nil {
		return nil, err
	}
	if err := CheckConfined(profile, options.Transport); err != nil {
		return nil, err
	}
	s := &store{
		location: profile.Location, secrets: login.secrets(), patience: defaultPatience, onRetry: options.OnRetry,
	}
	if s.endpoint, err = profile.Location.url(login); err != nil {
		return nil, err
	}
	if s.plan, err = planFor(profile.Location.Type, s.endpoint, options); err != nil {
		return nil, err
	}
	if s.wire, err = newWire(options.Transport, s.endpoint, profile.SkipSSLVerify); err != nil {
		return nil, err
	}
	switch profile.Location.Type {
	case S3:
		s.driver, err = newS3(profile.Location, s.endpoint, login, s.wire.client())
	case GCS:
		s.driver, err = newGCS(ctx, profile.Location.Bucket, s.endpoint, login, s.wire.client())
	case Azure:
		s.driver, err = newAzure(profile.Location.Bucket, s.endpoint, login, s.wire.client())
	default:
		s.driver = folder(profile.Location.Bucket)
	}
	return s, err
}

func (s *store) Put(ctx context.Context, path string, source io.Reader) error {
	key, err := s.location.writableKey(path)
	if err != nil {
		return err
	}
	err = s.put(ctx, s.driver, key, source)
	if hasCode(err, "AccessDenied") {
		// Some S3 servers say this to a write into a bucket that is missing.
		if _, _, listing := s.driver.list(ctx, key+"/", "", shortPage); errors.Is(listing, ErrNoBucket) {
			err = listing
		}
	}
	return s.explain("write", key, err)
}

func (s *store) Create(ctx context.Context, path string, content []byte) error {
	key, err := s.location.writableKey(path)
	if err != nil {
		return err
	}
	return s.explain("create", key, s.create(ctx, key, content))
}

// Some S3 servers ignore If-None-Match and others refuse it, so create looks before and after it writes.
func (s *store) create(ctx context.Context, key string, content []byte) error {
	exists := &refusal{kind: ErrExists}
	if _, err := s.holds(ctx, key, content); !errors.Is(err, ErrNotFound) {
		return cmp.Or(err, error(exists))
	}
	write := func(ifAbsent bool) error {
		return s.retry(ctx, func() error { return s.driver.put(ctx, key, partOf(content), ifAbsent) })
	}
	err := write(true)
	if hasStatus(err, http.StatusNotImplemented) {
		err = write(false)
	}
	// ErrExists may answer the repeat of a write that had succeeded.
	if err != nil && !errors.Is(err, ErrExists) {
		return err
	}
	if ours, err := s.holds(ctx, key, content); err != nil || ours {
		return err
	}
	return exists
}

func (s *store) holds(ctx context.Context, key string, content []byte) (bool, error) {
	object, err := s.get(ctx, key)
	if err != nil {
		return false, err
	}
	defer object.Close()
	if object.Size != int64(len(content)) {
		return false, nil
	}
	stored, err := io.ReadAll(object)
	return bytes.Equal(stored, content), err
}

func (s *store) Get(ctx context.Context, path string) (*Object, error) {
	key, err := s.location.key(path)
	if err != nil {
		return nil, err
	}
	object, err := s.get(ctx, key)
	if old, differs := s.location.kanisterKey(key); differs && errors.Is(err, ErrNotFound) {
		object, err = s.get(ctx, old)
	}
	return object, s.explain("read", key, err)
}

func (s *store) List(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return s.listFolder(ctx, s.driver, dir)
}

func (s *store) listFolder(ctx context.Context, from driver, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		prefix, err := s.location.folderKey(dir)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		for entry, err := range s.listBy(ctx, from, prefix, fullPage) {
			entry.Path = strings.TrimPrefix(entry.Path, s.location.root())
			if !yield(entry, s.explain("list", prefix, err)) {
				return
			}
		}
	}
}

func (s *store) list(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return s.listBy(ctx, s.driver, prefix, fullPage)
}

func (s *store) listBy(ctx context.Context, from driver, prefix string, pageSize int32) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for token := ""; ; {
			var page []Entry
			var next string
			err := s.retry(ctx, func() (err error) {
				page, next, err = from.list(ctx, prefix, token, pageSize)
				return err
			})
			if err == nil && next != "" && next == token {
				err = errors.New("the store keeps sending the same page of the listing")
			}
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}

func (s *store) Delete(ctx context.Context, path string) error {
	key, err := s.location.DeletableKey(path)
	if err != nil {
		return err
	}
	found, err := s.removeTree(ctx, key)
	if old, differs := s.location.kanisterKey(key); differs && err == nil && !found {
		err = s.checkAbsent(ctx, old)
	}
	return s.explain("delete", key, err)
}

// One request for each object is slower than a batch, but S3's batch needs a
// checksum header on which compatible stores disagree.
const parallelDeletes = 16

// removeTree reports whether it found anything, as far as the store tells.
func (s *store) removeTree(ctx context.Context, key string) (found bool, err error) {
	group, listing := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for entry, err := range s.list(listing, key+"/") {
		if err != nil {
			return found, cmp.Or(group.Wait(), err)
		}
		if !strings.HasPrefix(entry.Path, key+"/") {
			return found, cmp.Or(group.Wait(), fmt.Errorf("the store listed %q, which is not below this path", entry.Path))
		}
		found = true
		group.Go(func() error {
			_, err := s.remove(listing, entry.Path)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return found, err
	}
	exact, err := s.remove(ctx, key)
	return found || exact, err
}

func (s *store) remove(ctx context.Context, key string) (found bool, err error) {
	tries := 0
	err = s.retry(ctx, func() error {
		tries++
		return s.driver.remove(ctx, key)
	})
	if errors.Is(err, ErrNotFound) {
		return tries > 1, nil // An earlier try may have removed it.
	}
	return true, err
}
