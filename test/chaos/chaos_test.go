//go:build e2e

package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
)

var (
	runs = flag.Int("runs", 4*places*runsPerWave, "the number of ActionSets")
	seed = flag.Uint64("seed", 1, "the seed of the plan; 0 picks one")

	operatorOnly = flag.Bool("operator-only", false, "leave the kubelets and the API server alone, for a cluster that others use")
)

// The share of phases that may be Interrupted. A round shorter than fullRound is too small a sample.
const (
	interruptedTarget = 0.02
	fullRound         = 200
)

func TestMain(m *testing.M) { e2e.Main(m) }

// The places are the first shard's own namespace, and two teams that start on different shards.
const places = 3

// shardLabel holds the namespace of the shard that serves a team.
const shardLabel = "davit.dev/e2e-shard"

type ChaosSuite struct {
	shards [2]*e2e.Operator
	places [places]*place
	nodes  []string
}

var _ = check.Suite(&ChaosSuite{})

func (s *ChaosSuite) SetUpSuite(c *check.C) {
	for i := range s.shards {
		s.shards[i] = e2e.Install(c, e2e.Options{Values: "tenants: {selector: {" + shardLabel + `: "${NAMESPACE}"}}`})
	}
	s.nodes = s.shards[0].Nodes(c)
	s.places[0] = newPlace(c, s.shards[0], s.nodes)
	for i, shard := range s.shards {
		namespace := shard.NewNamespace(c)
		shard.GiveAccount(c, namespace, "davit")
		shard.Label(c, namespace, shardLabel, shard.Namespace)
		s.places[1+i] = newPlace(c, shard.Team(namespace), s.nodes)
		s.places[1+i].shard = i
	}
}

func (s *ChaosSuite) TestChaos(c *check.C) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	fmt.Printf("chaos: %d runs from seed %d\n", *runs, *seed)
	faults := OperatorFaults
	if !*operatorOnly {
		faults = AllFaults
		defer s.shards[0].Exclusive(c)()
	}
	watching, stop := context.WithCancel(context.Background())
	defer stop()
	for i, p := range s.places {
		p.waves = Plan(*seed+uint64(i), (*runs+places-1-i)/places, len(s.nodes), faults)
		p.seen = watchSets(watching, c, p.op)
		// The faults of the first place's plan hit all of them.
		for wave := range p.waves {
			p.waves[wave].Strikes = s.places[0].waves[wave].Strikes
		}
	}
	for wave := range s.places[0].waves {
		s.play(c, wave)
	}
	// A leftover ends the test, and must not hide what else is wrong.
	defer s.judge(c)
	s.checkNothingIsLeft(c)
}

func (s *ChaosSuite) play(c *check.C, wave int) {
	for _, shard := range s.shards {
		shard.Leader(c)
	}
	type submission struct {
		Run
		set *e2e.Set
	}
	var submissions []*submission
	var users sync.WaitGroup
	for _, p := range s.places {
		if wave >= len(p.waves) {
			continue
		}
		for _, run := range p.waves[wave].Runs {
			own := &submission{Run: run}
			submissions = append(submissions, own)
			users.Go(func() { own.set = p.submit(c, run) })
		}
	}
	for _, strike := range s.places[0].waves[wave].Strikes {
		time.Sleep(strike.After)
		s.strike(c, strike)
	}
	users.Wait()
	if c.Failed() {
		c.FailNow()
	}
	// A set that is stuck ends the round here, with its status and log.
	for _, own := range submissions {
		if own.deleted() {
			own.set.WaitGone(c)
		} else {
			own.set.Wait(c).WaitClean(c)
		}
	}
}

func (s *ChaosSuite) strike(c *check.C, strike Strike) {
	which := strike.Node % len(s.shards)
	shard := s.shards[which]
	switch strike.Fault {
	case KillOperator:
		shard.Kill(c)
	case RestartOperator:
		shard.Restart(c)
	case MoveTeam:
		team := s.places[1+which]
		team.shard = 1 - team.shard
		shard.Label(c, team.op.Namespace, shardLabel, s.shards[team.shard].Namespace)
	case KillKubelet:
		shard.CrashKubelet(c, s.nodes[strike.Node])
	case KillAPIServer:
		shard.CrashAPIServer(c)
	}
	shard.AwaitHealthy(c)
}

func (s *ChaosSuite) checkNothingIsLeft(c *check.C) {
	for _, p := range s.places {
		p.checkNothingIsLeft(c, len(s.nodes))
	}
	for _, shard := range s.shards {
		e2e.Eventually(c, "every lock and place to be given up", func() error {
			metrics := shard.Get(c, "/metrics")
			isZero := func(name string) bool { return strings.Contains(metrics, "\ndavit_phases_"+name+" 0\n") }
			return e2e.Unless(isZero("running") && isZero("queued"), "the metrics count some")
		})
	}
}

func (s *ChaosSuite) judge(c *check.C) {
	faults := map[Fault]int{}
	for _, wave := range s.places[0].waves {
		for _, strike := range wave.Strikes {
			faults[strike.Fault]++
		}
	}
	counts := &tally{ends: map[string]int{}}
	for _, p := range s.places {
		p.judge(c, counts)
	}
	share := float64(counts.interrupted) / float64(counts.started)
	fmt.Printf("chaos: faults %v\nchaos: sets %v\n", faults, counts.ends)
	fmt.Printf("chaos: %d broken promises; %d of %d phases Interrupted (%.2f%%, target under %.0f%%)\n",
		counts.violations, counts.interrupted, counts.started, 100*share, 100*interruptedTarget)
	c.Check(counts.ends["complete"] > 0, check.Equals, true)
	if *runs >= fullRound {
		c.Check(share < interruptedTarget, check.Equals, true)
	}
}
