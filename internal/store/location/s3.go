package location

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

type s3Bucket struct {
	client *s3.Client
	name   *string
	region atomic.Pointer[string]
}

func newS3(location Location, endpoint string, login login, client *http.Client) (*s3Bucket, error) {
	region := cmp.Or(strings.TrimSpace(location.Region), "us-east-1")
	credentials, err := awsCredentials(login, region, endpoint == amazonEndpoint, client)
	if err != nil {
		return nil, err
	}
	options := s3.Options{
		Region: region, Credentials: credentials, HTTPClient: client, Retryer: aws.NopRetryer{},
		APIOptions: []func(*middleware.Stack) error{leaveEncodingUnsigned},
		// Content-MD5 guards every write instead: all compatible stores take it, and
		// buckets with an object lock demand it or a checksum.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if endpoint != amazonEndpoint {
		options.BaseEndpoint, options.UsePathStyle = &endpoint, true
	}
	bucket := &s3Bucket{client: s3.New(options), name: &location.Bucket}
	bucket.region.Store(&region)
	return bucket, nil
}

// leaveEncodingUnsigned sets Accept-Encoding after the signature. Google's S3 API and
// some proxies rewrite that header, which would make a good key look wrong.
func leaveEncodingUnsigned(stack *middleware.Stack) error {
	setter, err := stack.Finalize.Remove("DisableAcceptEncodingGzip")
	if err != nil {
		return err
	}
	return stack.Finalize.Add(setter, middleware.After)
}

// The signed Content-MD5 covers the body, so hashing it again is wasted.
var unsignedPayload = s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)

// s3Call makes one request. If the server names another region for the bucket,
// that region stands over the Profile's.
func s3Call[In, Out any](ctx context.Context, b *s3Bucket, call func(context.Context, In, ...func(*s3.Options)) (Out, error),
	input func() In, options ...func(*s3.Options),
) (Out, error) {
	region := *b.region.Load()
	options = append(options, func(o *s3.Options) { o.Region = region })
	output, err := call(ctx, input(), options...)
	if named := regionNamedBy(err); named != "" && named != region {
		region = named
		b.region.Store(&named)
		output, err = call(ctx, input(), options...)
	}
	return output, s3Error(err)
}

var expectedRegion = regexp.MustCompile(`region .*is wrong; expecting '([a-zA-Z0-9_-]+)'`)

func regionNamedBy(err error) string {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || response.Response == nil || response.Response.Response == nil {
		return ""
	}
	if match := expectedRegion.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return response.Response.Header.Get("X-Amz-Bucket-Region")
}

func s3Error(err error) error {
	if token, ok := errors.AsType[*refusal](err); ok {
		return token
	}
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if _, cut := errors.AsType[*connectionError](err); cut || !answered || response.HTTPStatusCode() == 0 {
		return err
	}
	r := refused(response.HTTPStatusCode(), "", "the answer is not S3's")
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		r.code, r.message = api.ErrorCode(), api.ErrorMessage()
	}
	switch r.code {
	case "NoSuchKey":
		r.kind = ErrNotFound
	case "NoSuchBucket":
		r.kind = ErrNoBucket
	case "InvalidObjectState":
		r.kind = ErrArchived
	case "RequestTimeTooSkewed":
		r.kind = ErrClock
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired":
		r.kind = ErrDenied
	case "PermanentRedirect", "IllegalLocationConstraintException", "InvalidRegion", "InvalidRegionName":
		r.kind = ErrRegion
	case "AuthorizationHeaderMalformed":
		if r.kind = ErrDenied; strings.Contains(strings.ToLower(r.message), "region") {
			r.kind = ErrRegion
		}
	case "QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded":
		r.kind, r.transient = ErrFull, false
	case "InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout", "OperationAborted", "ConditionalRequestConflict", "BadDigest", "IncompleteBody":
		r.transient = true // Whatever the status: a commit reports errors under 200.
	}
	return r
}

func hasStatus(err error, status int) bool {
	answer, ok := errors.AsType[*refusal](err)
	return ok && answer.status == status
}

func hasCode(err error, code string) bool {
	answer, ok := errors.AsType[*refusal](err)
	return ok && answer.code == code
}

// conditionFailed says what a failed precondition means for this request.
func conditionFailed(err, meaning error) error {
	if hasStatus(err, http.StatusPreconditionFailed) {
		return &refusal{kind: meaning}
	}
	return err
}

func (b *s3Bucket) put(ctx context.Context, key string, content *part, ifAbsent bool) error {
	return b.putObject(ctx, key, content, ifAbsent, nil)
}

func (b *s3Bucket) putObject(ctx context.Context, key string, content *part, ifAbsent bool, lock *objectLock) error {
	digest := base64.StdEncoding.EncodeToString(content.md5())
	output, err := s3Call(ctx, b, b.client.PutObject, func() *s3.PutObjectInput {
		input := &s3.PutObjectInput{
			Bucket: b.name, Key: &key, Body: content.reader(), ContentLength: &content.size, ContentMD5: &digest,
		}
		input.ObjectLockMode, input.ObjectLockRetainUntilDate = lock.request()
		if ifAbsent {
			input.IfNoneMatch = new("*")
		}
		return input
	}, unsignedPayload)
	if err == nil {
		lock.answer(output.VersionId)
	}
	return conditionFailed(err, ErrExists)
}

func (b *s3Bucket) get(ctx context.Context, key string, offset int64, version string) (*download, error) {
	return b.getObject(ctx, key, offset, version, nil)
}

func (b *s3Bucket) getObject(
	ctx context.Context, key string, offset int64, version string, versionID *string,
) (*download, error) {
	output, err := s3Call(ctx, b, b.client.GetObject, func() *s3.GetObjectInput {
		input := &s3.GetObjectInput{Bucket: b.name, Key: &key, VersionId: versionID}
		if offset > 0 {
			input.Range, input.IfMatch = new(rangeFrom(offset)), &version
		}
		return input
	})
	if err != nil {
		return nil, conditionFailed(err, ErrChanged)
	}
	// SeaweedFS serves a folder like this, and a restore must not take it for an empty dump.
	if aws.ToInt64(output.ContentLength) == 0 && aws.ToString(output.ETag) == `""` {
		_ = output.Body.Close()
		return nil, &refusal{kind: ErrNotFound}
	}
	return &download{body: output.Body, length: *cmp.Or(output.ContentLength, new(int64(-1))), version: aws.ToString(output.ETag)}, nil
}

func (b *s3Bucket) list(ctx context.Context, prefix, token string, size int32) ([]Entry, string, error) {
	output, err := s3Call(ctx, b, b.client.ListObjectsV2, func() *s3.ListObjectsV2Input {
		// XML cannot carry every key.
		input := &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
		if size < fullPage {
			input.MaxKeys = &size
		}
		if token != "" {
			input.ContinuationToken = &token
		}
		return input
	})
	if err != nil {
		return nil, "", err
	}
	page := make([]Entry, len(output.Contents))
	for i, object := range output.Contents {
		page[i] = Entry{Path: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified)}
		page[i].Version = etagVersion(aws.ToString(object.ETag))
	}
	if err := decodeKeys(page, output.EncodingType); err != nil {
		return nil, "", err
	}
	if !aws.ToBool(output.IsTruncated) {
		return page, "", nil
	}
	if aws.ToString(output.NextContinuationToken) == "" {
		return nil, "", errors.New("the store cut the listing short and gave no token for the rest; it must support ListObjectsV2")
	}
	return page, *output.NextContinuationToken, nil
}

func decodeKeys(page []Entry, encoding types.EncodingType) error {
	if encoding != types.EncodingTypeUrl {
		return nil
	}
	for i := range page {
		var err error
		page[i].Path, err = url.QueryUnescape(page[i].Path)
		if err != nil {
			return fmt.Errorf("decode a listed key: %w", err)
		}
	}
	return nil
}

func (b *s3Bucket) remove(ctx context.Context, key string) error {
	_, err := s3Call(ctx, b, b.client.DeleteObject, func() *s3.DeleteObjectInput { return &s3.DeleteObjectInput{Bucket: b.name, Key: &key} })
	return err
}

func (b *s3Bucket) begin(ctx context.Context, key string) (upload, error) {
	return b.beginUpload(ctx, key, nil)
}

func (b *s3Bucket) beginUpload(ctx context.Context, key string, lock *objectLock) (upload, error) {
	output, err := s3Call(ctx, b, b.client.CreateMultipartUpload, func() *s3.CreateMultipartUploadInput {
		input := &s3.CreateMultipartUploadInput{Bucket: b.name, Key: &key}
		input.ObjectLockMode, input.ObjectLockRetainUntilDate = lock.request()
		return input
	})
	if err != nil {
		return nil, err
	}
	return &s3Upload{bucket: b, key: &key, id: output.UploadId, lock: lock, etags: map[int]string{}}, nil
}

type s3Upload struct {
	bucket  *s3Bucket
	key, id *string
	lock    *objectLock

	mu    sync.Mutex
	etags map[int]string
}

func (u *s3Upload) send(ctx context.Context, p *part) error {
	digest := base64.StdEncoding.EncodeToString(p.md5())
	output, err := s3Call(ctx, u.bucket, u.bucket.client.UploadPart, func() *s3.UploadPartInput {
		return &s3.UploadPartInput{
			Bucket: u.bucket.name, Key: u.key, UploadId: u.id, PartNumber: new(int32(p.number)),
			Body: p.reader(), ContentLength: &p.size, ContentMD5: &digest,
		}
	}, unsignedPayload)
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.etags[p.number] = aws.ToString(output.ETag)
	return nil
}

func (u *s3Upload) commit(ctx context.Context, count int) error {
	parts := make([]types.CompletedPart, count)
	for i := range parts {
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: new(u.etags[i+1])}
	}
	output, err := s3Call(ctx, u.bucket, u.bucket.client.CompleteMultipartUpload, func() *s3.CompleteMultipartUploadInput {
		return &s3.CompleteMultipartUploadInput{Bucket: u.bucket.name, Key: u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts}}
	})
	answer, _ := errors.AsType[*refusal](err)
	switch {
	case err == nil && output.ETag == nil && output.Key == nil:
		// The status is sent before the work is done, so only the body is proof.
		return u.confirm(ctx, count, &connectionError{errors.New("the store did not confirm the upload")})
	case err == nil:
		u.lock.answer(output.VersionId)
	case hasCode(err, "NoSuchUpload"):
		return u.confirm(ctx, count, err)
	case hasCode(err, "InvalidPart"), hasCode(err, "EntityTooSmall"), hasCode(err, "EntityTooLarge"):
		answer.fix = "if the store needs equal parts, or parts of another size, set --part-size"
	}
	return err
}

// confirm finds out whether a commit whose answer was lost took effect.
func (u *s3Upload) confirm(ctx context.Context, count int, otherwise error) error {
	digest := md5.New()
	for number := 1; number <= count; number++ {
		sum, err := hex.DecodeString(strings.Trim(u.etags[number], `"`))
		if err != nil {
			return otherwise
		}
		digest.Write(sum)
	}
	head, err := s3Call(ctx, u.bucket, u.bucket.client.HeadObject, func() *s3.HeadObjectInput { return &s3.HeadObjectInput{Bucket: u.bucket.name, Key: u.key} })
	switch {
	case isTransient(err):
		return err
	case err != nil || strings.Trim(aws.ToString(head.ETag), `"`) != fmt.Sprintf("%x-%d", digest.Sum(nil), count):
		return otherwise
	}
	u.lock.answer(head.VersionId)
	return nil
}

func (u *s3Upload) abort(ctx context.Context) error {
	_, err := s3Call(ctx, u.bucket, u.bucket.client.AbortMultipartUpload, func() *s3.AbortMultipartUploadInput {
		return &s3.AbortMultipartUploadInput{Bucket: u.bucket.name, Key: u.key, UploadId: u.id}
	})
	if hasCode(err, "NoSuchUpload") {
		return nil
	}
	return err
}
