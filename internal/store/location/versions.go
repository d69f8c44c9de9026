package location

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"
)

// Versions is the part of a Store that object lock needs. A lock holds one version of a key. A delete or a
// later write only hides that version, so whoever wants the locked bytes asks for them by their ID.
type Versions interface {
	// CheckLocking returns ErrNoLock if the bucket cannot lock objects.
	CheckLocking(ctx context.Context) error
	// PutLocked is Put for an object that nobody can delete before a time. It confirms the lock, and returns
	// the version's ID.
	PutLocked(ctx context.Context, path string, source io.Reader, until time.Time) (id string, err error)
	// GetVersion is Get for one version. Without an ID, or if the store lacks that version, it opens the current
	// object: in a copy of a bucket, versions have other IDs.
	GetVersion(ctx context.Context, path, id string) (*Object, error)
	// StatVersion is the same for Stat.
	StatVersion(ctx context.Context, path, id string) (Entry, error)
	// ListVersions is List with every version of each object, hidden or not. Those of a key come newest first.
	ListVersions(ctx context.Context, dir string) iter.Seq2[Entry, error]
	// RemoveVersion deletes one version for good, or every version of the key for AllVersions.
	// No such version is a success.
	RemoveVersion(ctx context.Context, path, id string) error
}

// AllVersions stands for the ID of each version of a key.
const AllVersions = "*"

func cannotLock(why string) error {
	const fix = "use a bucket with S3's object lock turned on, or remove the Profile's lock"
	return fmt.Errorf("%s: %w", why, &refusal{kind: ErrNoLock, fix: fix})
}

func (s *store) CheckLocking(ctx context.Context) error {
	bucket, isS3 := s.driver.(*s3Bucket)
	err := cannotLock("it is not S3")
	if isS3 {
		err = s.retry(ctx, func() error { return bucket.checkLocking(ctx) })
	}
	return s.explain("lock", s.location.root(), err)
}

func (s *store) PutLocked(ctx context.Context, path string, source io.Reader, until time.Time) (string, error) {
	key, err := s.location.writableKey(path)
	if err != nil {
		return "", err
	}
	// A store that knows no locks may ignore the request for one, and overwrite the only copy.
	if err := s.CheckLocking(ctx); err != nil {
		return "", err
	}
	// Stores keep whole seconds, and none may be lost.
	lock := &objectLock{until: until.Truncate(time.Second).Add(time.Second)}
	bucket := lockingS3{s.driver.(*s3Bucket), lock}
	err = s.put(ctx, bucket, key, source)
	if err == nil {
		err = s.commit(ctx, func(ctx context.Context) error { return bucket.confirm(ctx, key) })
	}
	return lock.versionID, s.explain("write", key, err)
}

// version returns the driver that reads one version, if the store can have it.
func (s *store) version(id string) (s3Version, bool) {
	bucket, isS3 := s.driver.(*s3Bucket)
	return s3Version{bucket, id}, isS3 && id != ""
}

// lacksVersion takes a bad request too, which is the answer to an ID in another store's syntax.
func lacksVersion(err error) bool {
	return hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusBadRequest)
}

func (s *store) GetVersion(ctx context.Context, path, id string) (*Object, error) {
	key, err := s.location.key(path)
	if version, possible := s.version(id); possible && err == nil {
		object, err := s.getBy(ctx, version, key)
		if !lacksVersion(err) {
			return object, s.explain("read", key, err)
		}
	}
	return s.Get(ctx, path)
}

func (s *store) StatVersion(ctx context.Context, path, id string) (Entry, error) {
	key, err := s.location.key(path)
	if version, possible := s.version(id); possible && err == nil {
		var entry Entry
		err := s.retry(ctx, func() (err error) {
			entry, err = version.stat(ctx, key)
			return err
		})
		if !lacksVersion(err) {
			entry.Path = strings.TrimPrefix(key, s.location.root())
			return entry, s.explain("find", key, err)
		}
	}
	return s.Stat(ctx, path)
}

func (s *store) ListVersions(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	bucket, isS3 := s.driver.(*s3Bucket)
	if !isS3 {
		return s.List(ctx, dir)
	}
	return func(yield func(Entry, error) bool) {
		for entry, err := range s.listFolder(ctx, s3Versions{bucket}, dir) {
			if !entry.isMarker && !yield(entry, err) {
				return
			}
		}
	}
}

func (s *store) RemoveVersion(ctx context.Context, path, id string) error {
	key, err := s.location.DeletableKey(path)
	bucket, isS3 := s.driver.(*s3Bucket)
	if err != nil || !isS3 {
		return err
	}
	return s.explain("delete", key, s.removeVersion(ctx, bucket, key, id))
}

// removeVersion deletes only what is listed. A store without versions would ignore the ID, and delete what it has.
func (s *store) removeVersion(ctx context.Context, bucket *s3Bucket, key, id string) error {
	var doomed, markers []string
	othersStay := false
	for entry, err := range s.listBy(ctx, s3Versions{bucket}, key, fullPage) {
		switch {
		case hasStatus(err, http.StatusNotImplemented):
			return nil
		case err != nil:
			return err
		case entry.Path != key:
		case entry.isMarker:
			markers = append(markers, entry.VersionID)
		case id == AllVersions || id == entry.VersionID:
			doomed = append(doomed, entry.VersionID)
		default:
			othersStay = true
		}
	}
	// Without its marker, a version that stays would come back into view.
	if !othersStay {
		doomed = append(doomed, markers...)
	}
	for _, id := range doomed {
		err := s.retry(ctx, func() error { return s3Version{bucket, id}.remove(ctx, key) })
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return err
		}
	}
	return nil
}
