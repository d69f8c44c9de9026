// Package chaos runs seeded ActionSets while the operator, the kubelets and the API
// server are killed, and compares what status says with what really happened.
package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// The phases of every run, in order, and its deferPhase.
var phaseNames = []string{"lock", "dump", "verify"}

const deferName = "unlock"

// followerName is the only phase of the action that comes after the first.
const followerName = "follow"

// Fault is something that is done to the cluster.
type Fault string

// The faults.
const (
	KillOperator    Fault = "operator killed"
	KillKubelet     Fault = "kubelet killed"
	KillAPIServer   Fault = "API server killed"
	RestartOperator Fault = "operator restarted"
	MoveTeam        Fault = "team moved to the other shard"
)

// The faults to choose from.
var (
	OperatorFaults = []Fault{KillOperator, MoveTeam, RestartOperator}
	AllFaults      = []Fault{KillOperator, MoveTeam, KillAPIServer, KillKubelet, RestartOperator}
)

// Stop is how a user ends a run early.
type Stop string

// The ways to end a run.
const (
	Leave            Stop = ""
	Cancel           Stop = "cancel"
	Delete           Stop = "delete"
	DeleteForeground Stop = "delete in the foreground"
)

// Step is what one phase is told to do.
type Step struct {
	Sleep    time.Duration
	ExitCode int32
}

// Run is the plan for one ActionSet.
type Run struct {
	Name string
	// Task says that the phase "dump" is a KubeTask. All others are KubeExecs.
	Task bool
	// Exclusive says that the action takes the lock of the target, which all runs share.
	Exclusive bool
	// Followed says that a second action, which takes that lock, comes after the first.
	Followed bool
	// Node selects the application pod.
	Node  int
	Steps map[string]Step
	// StartAt counts from the wave's start, and StopAfter from the set's creation.
	StartAt, StopAfter time.Duration
	Stop               Stop
}

// Strike is a fault, some time after the wave's start or the fault before it.
type Strike struct {
	After time.Duration
	Fault Fault
	// Node selects the kubelet, the shard or the team.
	Node int
}

// Wave is a few runs, and the faults that hit them. The next starts when they have ended.
type Wave struct {
	Runs    []Run
	Strikes []Strike
}

const runsPerWave = 8

// Plan returns the waves that a seed stands for. Their first faults take turns, so a short round has each kind.
func Plan(seed uint64, runs, nodes int, faults []Fault) []Wave {
	random := rand.New(rand.NewPCG(seed, 0))
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	stops := []Stop{Cancel, Delete, DeleteForeground}

	var waves []Wave
	for i := range runs {
		if i%runsPerWave == 0 {
			wave := Wave{Strikes: []Strike{{upTo(2500 * time.Millisecond), faults[len(waves)%len(faults)], random.IntN(nodes)}}}
			// A second fault hits the recovery from the first.
			if len(waves) >= 3 && random.IntN(3) == 0 {
				wave.Strikes = append(wave.Strikes, Strike{upTo(2 * time.Second), faults[random.IntN(len(faults))], random.IntN(nodes)})
			}
			waves = append(waves, wave)
		}
		run := Run{
			Name: fmt.Sprintf("run-%d", i), Task: random.IntN(3) == 0, Node: random.IntN(nodes),
			Steps: map[string]Step{}, StartAt: upTo(1500 * time.Millisecond),
		}
		run.Exclusive, run.Followed = random.IntN(3) == 0, random.IntN(4) == 0
		for _, name := range append([]string{deferName}, phaseNames...) {
			step := Step{Sleep: upTo(900 * time.Millisecond)}
			if random.IntN(14) == 0 {
				step.ExitCode = 2 + random.Int32N(60)
			}
			run.Steps[name] = step
		}
		if random.IntN(4) == 0 {
			run.Stop, run.StopAfter = stops[random.IntN(len(stops))], upTo(4*time.Second)
		}
		wave := &waves[len(waves)-1]
		wave.Runs = append(wave.Runs, run)
	}
	return waves
}
