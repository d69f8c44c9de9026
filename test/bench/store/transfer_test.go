//go:build bench

// Package store times kando beside rclone, in one run on one SeaweedFS.
package store

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

var rounds = flag.Int("rounds", 5, "how often each program moves 1 GiB")

const (
	mib = 1 << 20
	gib = 1 << 30

	// In MiB.
	memoryTarget          = 128
	encryptedMemoryTarget = 100
)

type TransferSuite struct {
	cluster *e2e.Cluster
	server  *teststore.Server
	env     []string
}

var _ = check.Suite(&TransferSuite{})

func (s *TransferSuite) SetUpSuite(c *check.C) {
	s.cluster, s.server = e2e.Connect(c), teststore.Start(c, location.S3)
	input, noise := filepath.Join(c.MkDir(), "input"), make([]byte, 64*mib)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	teststore.NoError(c, os.WriteFile(input, noise, 0o600))
	profile := s.server.Profile()
	s.env = []string{
		"input=" + input, "kando=" + e2e.Build(c, "./cmd/kando"), "KANDO_PROFILE=" + teststore.JSON(profile),
		"rclone=" + e2e.Tool(c, "conda", "rclone", "rclone=1.73"), "remote=:s3:" + teststore.Bucket + "/" + profile.Location.Prefix,
		"RCLONE_CONFIG=/dev/null", "RCLONE_S3_PROVIDER=SeaweedFS", "RCLONE_S3_NO_CHECK_BUCKET=true", "RCLONE_S3_ENDPOINT=" + profile.Location.Endpoint,
		"RCLONE_S3_ACCESS_KEY_ID=" + profile.Credential.KeyPair.ID, "RCLONE_S3_SECRET_ACCESS_KEY=" + profile.Credential.KeyPair.Secret,
	}
	// As under the operator, a push hashes what it stores, and looks at its key before and after.
	s.env = append(s.env, receipt.TokenVariable+"=bench")
	keys := teststore.NewKeys(c)
	keyFile := filepath.Join(c.MkDir(), "key")
	teststore.NoError(c, os.WriteFile(keyFile, []byte(keys.Text()), 0o600))
	profile.Recipients = keys.Recipients()
	s.env = append(s.env, "keyed="+teststore.JSON(profile), crypt.KeyVariable+"="+keys.Text(),
		"age="+e2e.Tool(c, "conda", "age", "age"), "key="+keyFile, "recipient="+keys.Recipient())
	s.push(c, gib, encryptedPush)
	s.push(c, gib, kandoPush) // Warms the server, and is what TestPull reads.
}

func (s *TransferSuite) TearDownSuite(*check.C) { s.server.Stop() }

func (s *TransferSuite) push(c *check.C, size int64, command string) e2e.Cost {
	cost, _ := s.cluster.Measure(c, s.env, fmt.Sprintf(`for _ in $(seq %d); do cat "$input"; done | $measured %s`, size/(64*mib), command))
	return cost
}

func (s *TransferSuite) pull(c *check.C, size int64, command string) e2e.Cost {
	cost, count := s.cluster.Measure(c, s.env, "$measured "+command+" | wc -c")
	c.Assert(count, check.Equals, fmt.Sprint(size))
	return cost
}

const (
	kandoPush = `"$kando" location push --path object -`
	kandoPull = `"$kando" location pull --path object -`

	encryptedPush = `"$kando" location push --profile "$keyed" --path secret -`
	encryptedPull = `"$kando" location pull --profile "$keyed" --path secret -`
)

func race(c *check.C, what string, move func(*check.C, int64, string) e2e.Cost, kando, rclone string) {
	ours, theirs := e2e.Race(*rounds, func() e2e.Cost { return move(c, gib, kando) }, func() e2e.Cost { return move(c, gib, rclone) })
	fmt.Printf("kando: %v; rclone: %v\n", ours, theirs)
	e2e.Ratio(c, what+" of 1 GiB", ours.Seconds, theirs.Seconds, 0.9)
	e2e.Figure(c, "peak memory for a "+what+" of 1 GiB", ours.MiB, memoryTarget, "MiB")
}

func (s *TransferSuite) TestPull(c *check.C) {
	race(c, "pull", s.pull, kandoPull, `"$rclone" cat "$remote/object"`)
}

func (s *TransferSuite) TestPush(c *check.C) {
	race(c, "push with a receipt", s.push, kandoPush, `"$rclone" rcat "$remote/object"`)
}

// The time is that of the whole pipeline, and the memory that of its larger program.
func (s *TransferSuite) TestEncryptedPull(c *check.C) {
	race(c, "pull with a key", s.pull, encryptedPull, `bash -c '"$rclone" cat "$remote/secret" | "$age" -d -i "$key"'`)
}

func (s *TransferSuite) TestEncryptedPush(c *check.C) {
	race(c, "push with a key", s.push, encryptedPush, `bash -c '"$age" -r "$recipient" | "$rclone" rcat "$remote/secret"'`)
}

func (s *TransferSuite) TestLargeEncryptedPush(c *check.C) {
	cost := s.push(c, 10*gib, encryptedPush)
	e2e.Figure(c, "peak memory for a push with a key of 10 GiB", cost.MiB, encryptedMemoryTarget, "MiB")
}

func (s *TransferSuite) TestTenTimesTheSizeTakesTheSameMemory(c *check.C) {
	measure := func(size int64) map[string]e2e.Cost {
		return map[string]e2e.Cost{"push": s.push(c, size, kandoPush), "pull": s.pull(c, size, kandoPull)}
	}
	small, large := measure(gib), measure(10*gib)
	for _, what := range []string{"push", "pull"} {
		e2e.Figure(c, "peak memory for a "+what+" of 10 GiB", large[what].MiB, min(memoryTarget, small[what].MiB+e2e.MemoryNoise), "MiB")
	}
}
