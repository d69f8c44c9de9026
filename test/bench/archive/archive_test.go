//go:build bench

// Package archive measures the backup and the restore of a namespace's objects beside kubectl.
package archive

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

type ArchiveBench struct {
	op    *e2e.Operator
	minio *teststore.MinIO
	// made is how many ConfigMaps the target has.
	made int
}

var _ = check.Suite(&ArchiveBench{})

func (b *ArchiveBench) SetUpSuite(c *check.C) {
	b.minio = teststore.StartMinIO(c, c.MkDir())
	b.op = e2e.Install(c, e2e.Options{Values: "rbac: {allNamespaces: true}"})
	args, _ := teststore.CreateArgs(c, "store", b.minio.NewBucket(c, "store", false))
	b.davit(c, strings.Join(args, " "))
}

func (b *ArchiveBench) TearDownSuite(*check.C) { b.minio.Stop() }

// davit returns the seconds that a command takes.
func (b *ArchiveBench) davit(c *check.C, line string) float64 {
	began := time.Now()
	b.op.Davit(c, 0, append([]string{"-n", b.op.Namespace}, strings.Fields(b.op.Expand(line))...)...)
	return time.Since(began).Seconds()
}

// fill adds ConfigMaps of twenty settings, and about 1 KB, until there are so many.
func (b *ArchiveBench) fill(c *check.C, count int) {
	var writers errgroup.Group
	writers.SetLimit(16)
	for ; b.made < count; b.made++ {
		settings := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: b.op.Target, Name: fmt.Sprint("settings-", b.made)},
			Data:       map[string]string{},
		}
		for key := range 20 {
			settings.Data[fmt.Sprint("setting-", key)] = fmt.Sprintf("https://service-%d.example.com/v%d", b.made, key)
		}
		writers.Go(func() error { return b.op.Client.Create(context.Background(), settings) })
	}
	c.Assert(writers.Wait(), check.IsNil)
}

const backUp = "run builtin/objects backup namespace/${TARGET} --profile store --name "

func (b *ArchiveBench) TestFiveThousand(c *check.C) {
	b.fill(c, 5000)
	file := filepath.Join(c.MkDir(), "objects.yaml")
	var saving, getting []float64
	for i := range 3 {
		saving = append(saving, b.davit(c, fmt.Sprint(backUp, "timed-", i)))
		cost, _ := b.op.Measure(c, nil, `$measured kubectl get configmaps -n "$1" -o yaml >"$2"`, b.op.Target, file)
		getting = append(getting, cost.Seconds)
	}
	e2e.Ratio(c, "saving 5,000 objects", e2e.Median(saving), e2e.Median(getting), 0.5)

	restoring := b.davit(c, "restore timed-0 --yes --to namespace/"+b.op.NewNamespace(c))
	applying, _ := b.op.Measure(c, nil, `grep -Ev '^    (namespace|resourceVersion|uid):' "$2" |
  $measured kubectl apply -n "$1" -f - >/dev/null`, b.op.NewNamespace(c), file)
	e2e.Ratio(c, "restoring 5,000 objects", restoring, applying.Seconds, 0.5)
}

// The name puts it last, since it fills the target.
func (b *ArchiveBench) TestMemory(c *check.C) {
	peak := func(count int) float64 {
		b.fill(c, count)
		b.op.Restart(c)
		name := fmt.Sprint("of-", count)
		b.davit(c, backUp+name)
		b.davit(c, "restore "+name+" --yes --to namespace/"+b.op.NewNamespace(c))
		return b.op.PeakMemory(c)
	}
	few, many := peak(5000), peak(50_000)
	e2e.Figure(c, fmt.Sprintf("memory for 50,000 objects above the %.0f MiB for 5,000", few), many-few, 64, "MiB")
}
