//go:build bench

// Package store times kando beside rclone, in one run on one SeaweedFS.
package store

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/e2e"
	"github.com/davit/davit/internal/location"
	"github.com/davit/davit/internal/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

var rounds = flag.Int("rounds", 5, "how often each program moves 1 GiB")

const (
	mib = 1 << 20
	gib = 1 << 30

	timeTarget   = 0.9
	memoryTarget = 128 * mib
	// What "the same memory" allows between two runs.
	memoryNoise = 16 * mib
)

type TransferSuite struct {
	cluster *e2e.Cluster
	server  *teststore.Server
	env     []string
}

var _ = check.Suite(&TransferSuite{})

func (s *TransferSuite) SetUpSuite(c *check.C) {
	s.cluster, s.server = e2e.Connect(c), teststore.Start(c, location.S3)
	// GNU time, because Linux gives a child of this process its parent's peak memory.
	e2e.Tool(c, "apt", "/usr/bin/time=time")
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
	s.push(c, gib, kandoPush) // Warms the server, and is what TestPull reads.
}

func (s *TransferSuite) TearDownSuite(*check.C) { s.server.Stop() }

type cost struct {
	wall, cpu time.Duration
	memory    int64
}

func (t cost) String() string {
	return fmt.Sprintf("%6.2f s, %5.2f s of CPU, %4d MiB", t.wall.Seconds(), t.cpu.Seconds(), t.memory/mib)
}

// run times a pipeline, and measures its command that starts with $measured.
func (s *TransferSuite) run(c *check.C, pipeline string) (cost, string) {
	report := filepath.Join(c.MkDir(), "report")
	cmd := s.cluster.Inside("bash", "-o", "pipefail", "-c", pipeline)
	cmd.Env = append(append(cmd.Environ(), s.env...), "measured=/usr/bin/time -f %e,%U,%S,%M -o "+report)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	c.Assert(err, check.IsNil, check.Commentf("%s: %s", pipeline, &stderr))
	text, err := os.ReadFile(report)
	teststore.NoError(c, err)
	var wall, user, system float64
	var kib int64
	_, err = fmt.Sscanf(string(text), "%g,%g,%g,%d", &wall, &user, &system, &kib)
	teststore.NoError(c, err)
	seconds := func(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }
	return cost{seconds(wall), seconds(user + system), kib << 10}, strings.TrimSpace(string(stdout))
}

func (s *TransferSuite) push(c *check.C, size int64, command string) cost {
	spent, _ := s.run(c, fmt.Sprintf(`for _ in $(seq %d); do cat "$input"; done | $measured %s`, size/(64*mib), command))
	return spent
}

func (s *TransferSuite) pull(c *check.C, size int64, command string) cost {
	spent, count := s.run(c, "$measured "+command+" | wc -c")
	c.Assert(count, check.Equals, fmt.Sprint(size))
	return spent
}

// summary has the median times and the highest memory.
func summary(costs []cost) cost {
	var walls, cpus []time.Duration
	var memory int64
	for _, spent := range costs {
		walls, cpus, memory = append(walls, spent.wall), append(cpus, spent.cpu), max(memory, spent.memory)
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	return cost{walls[len(walls)/2], cpus[len(cpus)/2], memory}
}

const (
	kandoPush = `"$kando" location push --path object -`
	kandoPull = `"$kando" location pull --path object -`
)

// race takes turns, with each program going first in every other round.
func race(c *check.C, what string, kando, rclone func() cost) {
	var ours, theirs []cost
	for round := range *rounds {
		if round%2 == 1 {
			theirs = append(theirs, rclone())
		}
		ours = append(ours, kando())
		if round%2 == 0 {
			theirs = append(theirs, rclone())
		}
	}
	our, their := summary(ours), summary(theirs)
	ratio := our.wall.Seconds() / their.wall.Seconds()
	fmt.Printf("%s 1 GiB: kando %v; rclone %v; time ratio %.2f (target %.1f)\n", what, our, their, ratio, timeTarget)
	c.Check(ratio <= timeTarget, check.Equals, true, check.Commentf("%s misses the time target", what))
	c.Check(our.memory <= memoryTarget, check.Equals, true, check.Commentf("%s misses the memory target", what))
}

func (s *TransferSuite) TestPull(c *check.C) {
	race(c, "pull", func() cost { return s.pull(c, gib, kandoPull) }, func() cost { return s.pull(c, gib, `"$rclone" cat "$remote/object"`) })
}

func (s *TransferSuite) TestPush(c *check.C) {
	race(c, "push", func() cost { return s.push(c, gib, kandoPush) }, func() cost { return s.push(c, gib, `"$rclone" rcat "$remote/object"`) })
}

func (s *TransferSuite) TestTenTimesTheSizeTakesTheSameMemory(c *check.C) {
	measure := func(size int64) map[string]cost {
		return map[string]cost{"push": s.push(c, size, kandoPush), "pull": s.pull(c, size, kandoPull)}
	}
	small, large := measure(gib), measure(10*gib)
	for _, what := range []string{"push", "pull"} {
		fmt.Printf("%s 10 GiB: kando %v; at 1 GiB %d MiB\n", what, large[what], small[what].memory/mib)
		c.Check(large[what].memory <= min(memoryTarget, small[what].memory+memoryNoise), check.Equals, true, check.Commentf("%s grows", what))
	}
}
