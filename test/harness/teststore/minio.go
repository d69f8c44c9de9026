package teststore

import (
	"context"
	"crypto/rand"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/test/harness/e2e"
)

// MinIO is an S3 server that enforces object locks. Its one credential may do everything, and its data
// can outlast the cluster.
type MinIO struct {
	*Server
	folder string
	port   int
}

// StartMinIO starts a server without a bucket, whose data is in a folder.
func StartMinIO(c *check.C, folder string) *MinIO {
	m := &MinIO{Server: &Server{}, folder: folder, port: e2e.Connect(c).FreePort(c)}
	m.profile.Location = location.Location{Type: location.S3, Bucket: Bucket, Region: "us-east-1"}
	m.login("davit-tests", rand.Text())
	m.Resume(c)
	return m
}

// Resume starts a stopped server again at the same address, also in a new cluster.
func (m *MinIO) Resume(c *check.C) {
	m.cluster, m.stops = e2e.Connect(c), nil
	pair := m.profile.Credential.KeyPair
	env := []string{
		"MINIO_ROOT_USER=" + pair.ID, "MINIO_ROOT_PASSWORD=" + pair.Secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		// With this it takes a folder of the root's file system, and less memory.
		"MINIO_CI_CD=true",
	}
	m.serve(c, m.port, env, e2e.Tool(c, "conda", "minio", "minio-server"), "server", m.folder, "--quiet",
		"--certs-dir", filepath.Join(m.folder, ".certs"), "--address", net.JoinHostPort(e2e.Host, strconv.Itoa(m.port)))
	e2e.Eventually(c, "MinIO to answer", func() error {
		_, err := m.S3(c).ListBuckets(context.Background(), &s3.ListBucketsInput{})
		return err
	})
}

// S3 returns the SDK's own client, with the credential that Profiles have.
func (m *MinIO) S3(c *check.C) *s3.Client {
	pair := m.profile.Credential.KeyPair
	return s3.New(s3.Options{
		Region: m.profile.Location.Region, BaseEndpoint: &m.profile.Location.Endpoint, UsePathStyle: true,
		HTTPClient: m.httpClient(c), Credentials: credentials.NewStaticCredentialsProvider(pair.ID, pair.Secret, ""),
	})
}

// NewBucket creates a bucket, and returns a Profile for it.
func (m *MinIO) NewBucket(c *check.C, name string, canLock bool) location.Profile {
	input := &s3.CreateBucketInput{Bucket: &name, ObjectLockEnabledForBucket: &canLock}
	_, err := m.S3(c).CreateBucket(context.Background(), input)
	NoError(c, err)
	profile := m.Profile()
	profile.Location.Bucket = name
	return profile
}

// Objects opens a Profile's prefix.
func (m *MinIO) Objects(c *check.C, profile location.Profile) Objects {
	return Objects{m.Open(c, profile, location.Options{})}
}

// Version is one version of a key, or a delete marker.
type Version struct{ Key, ID string }

// Versions lists all that a bucket holds, hidden or not.
func (m *MinIO) Versions(c *check.C, bucket string) []Version {
	listing, err := m.S3(c).ListObjectVersions(context.Background(), &s3.ListObjectVersionsInput{Bucket: &bucket})
	NoError(c, err)
	var all []Version
	for _, version := range listing.Versions {
		all = append(all, Version{*version.Key, *version.VersionId})
	}
	for _, marker := range listing.DeleteMarkers {
		all = append(all, Version{*marker.Key, *marker.VersionId})
	}
	return all
}

// Wipe does all the harm that the credential can. It deletes each version that is not locked. Of the keys
// that are left, it hides one half behind a delete marker, and overwrites the other.
func (m *MinIO) Wipe(c *check.C, bucket string) {
	ctx, client := context.Background(), m.S3(c)
	for _, version := range m.Versions(c, bucket) {
		// The store refuses this for a locked one.
		_, _ = client.DeleteObject(ctx, &s3.DeleteObjectInput{
			Bucket: &bucket, Key: &version.Key, VersionId: &version.ID, BypassGovernanceRetention: new(true),
		})
	}
	for i, version := range m.Versions(c, bucket) {
		_, err := client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &bucket, Key: &version.Key, Body: strings.NewReader("pay"),
		})
		if err == nil && i%2 == 0 {
			_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &version.Key})
		}
		NoError(c, err)
	}
}
