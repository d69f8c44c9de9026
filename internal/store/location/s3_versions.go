package location

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

func (b *s3Bucket) checkLocking(ctx context.Context) error {
	output, err := s3Call(ctx, b, b.client.GetObjectLockConfiguration, func() *s3.GetObjectLockConfigurationInput {
		return &s3.GetObjectLockConfigurationInput{Bucket: b.name}
	})
	switch {
	case hasCode(err, "ObjectLockConfigurationNotFoundError"), hasStatus(err, http.StatusNotImplemented):
	case err != nil:
		return err
	case valueOf(output.ObjectLockConfiguration).ObjectLockEnabled == types.ObjectLockEnabledEnabled:
		return nil
	}
	return cannotLock("object lock is off")
}

// objectLock is the lock that one write asks for. A nil one asks for none.
type objectLock struct {
	until time.Time
	// versionID is what the store has answered.
	versionID string
}

// request returns the fields of a write. In the other mode, governance, a credential with enough rights lifts a lock.
func (l *objectLock) request() (types.ObjectLockMode, *time.Time) {
	if l == nil {
		return "", nil
	}
	return types.ObjectLockModeCompliance, &l.until
}

func (l *objectLock) answer(versionID *string) {
	if l != nil {
		l.versionID = aws.ToString(versionID)
	}
}

// lockingS3 is the driver for one write with a lock.
type lockingS3 struct {
	*s3Bucket
	lock *objectLock
}

func (b lockingS3) put(ctx context.Context, key string, content *part, ifAbsent bool) error {
	return b.putObject(ctx, key, content, ifAbsent, b.lock)
}

func (b lockingS3) begin(ctx context.Context, key string) (upload, error) {
	return b.beginUpload(ctx, key, b.lock)
}

// confirm reads the lock back, since a compatible store may accept the request and do nothing.
func (b lockingS3) confirm(ctx context.Context, key string) error {
	if b.lock.versionID == "" || b.lock.versionID == "null" {
		return cannotLock("the object was stored, but has no version")
	}
	output, err := s3Call(ctx, b.s3Bucket, b.client.GetObjectRetention, func() *s3.GetObjectRetentionInput {
		return &s3.GetObjectRetentionInput{Bucket: b.name, Key: &key, VersionId: &b.lock.versionID}
	})
	if err != nil && !hasCode(err, "NoSuchObjectLockConfiguration") {
		return err
	}
	kept := valueOf(valueOf(output).Retention)
	if kept.Mode != types.ObjectLockRetentionModeCompliance || valueOf(kept.RetainUntilDate).Before(b.lock.until) {
		return cannotLock("the object was stored, but not locked")
	}
	return nil
}

// s3Version is the driver for one version of a key.
type s3Version struct {
	*s3Bucket
	id string
}

func (v s3Version) get(ctx context.Context, key string, offset int64, version string) (*download, error) {
	return v.getObject(ctx, key, offset, version, &v.id)
}

func (v s3Version) stat(ctx context.Context, key string) (Entry, error) {
	head, err := s3Call(ctx, v.s3Bucket, v.client.HeadObject, func() *s3.HeadObjectInput {
		return &s3.HeadObjectInput{Bucket: v.name, Key: &key, VersionId: &v.id}
	})
	if err != nil {
		return Entry{}, err
	}
	return Entry{
		Size: aws.ToInt64(head.ContentLength), Modified: aws.ToTime(head.LastModified),
		Version: etagVersion(aws.ToString(head.ETag)), VersionID: v.id,
	}, nil
}

func (v s3Version) remove(ctx context.Context, key string) error {
	_, err := s3Call(ctx, v.s3Bucket, v.client.DeleteObject, func() *s3.DeleteObjectInput {
		return &s3.DeleteObjectInput{Bucket: v.name, Key: &key, VersionId: &v.id}
	})
	return err
}

// s3Versions is the driver that lists every version, and every delete marker.
type s3Versions struct{ *s3Bucket }

// list has a key and a version's ID in its token, with a zero byte between them.
func (b s3Versions) list(ctx context.Context, prefix, token string, _ int32) ([]Entry, string, error) {
	output, err := s3Call(ctx, b.s3Bucket, b.client.ListObjectVersions, func() *s3.ListObjectVersionsInput {
		input := &s3.ListObjectVersionsInput{Bucket: b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
		if key, id, found := strings.Cut(token, "\x00"); found {
			input.KeyMarker, input.VersionIdMarker = &key, &id
		}
		return input
	})
	if err != nil {
		return nil, "", err
	}
	var page []Entry
	for _, version := range output.Versions {
		page = append(page, Entry{
			Path: aws.ToString(version.Key), Size: aws.ToInt64(version.Size),
			Modified: aws.ToTime(version.LastModified),
			Version:  etagVersion(aws.ToString(version.ETag)), VersionID: aws.ToString(version.VersionId),
		})
	}
	for _, marker := range output.DeleteMarkers {
		entry := Entry{Path: aws.ToString(marker.Key), VersionID: aws.ToString(marker.VersionId), isMarker: true}
		page = append(page, entry)
	}
	if err := decodeKeys(page, output.EncodingType); err != nil || !aws.ToBool(output.IsTruncated) {
		return page, "", err
	}
	next := []Entry{{Path: aws.ToString(output.NextKeyMarker)}}
	err = decodeKeys(next, output.EncodingType)
	return page, next[0].Path + "\x00" + aws.ToString(output.NextVersionIdMarker), err
}
