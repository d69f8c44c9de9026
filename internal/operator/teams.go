package operator

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/operator/sweep"
	"github.com/davit/davit/internal/operator/tenancy"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// oneTeamsWorkers and allTeamsWorkers bound the calls of one reconciler.
	oneTeamsWorkers = 2
	allTeamsWorkers = 32
	// loadPatience is how long a run of the operator's waits to learn of the locks in a team's namespace.
	loadPatience = 30 * time.Second
)

// serveTeams returns once ctx has ended, and no team's work goes on.
func (l *leader) serveTeams(ctx context.Context, term metav1.MicroTime) {
	settled := sync.OnceFunc(func() { close(l.teamsSettled) })
	if l.Teams.IsZero() {
		settled()
		return
	}
	teams := &tenancy.Tenancy{
		Enrolment: l.Teams.Enrolment,
		Home:      l.Namespace,
		Term:      term,
		Marks:     l.claimMarks,
		Leases:    l.cluster.Client.CoordinationV1(),
		Metadata:  l.metadata,
		Open:      l.openTeam,
		Left:      l.forgetTeam,
		Settled:   settled,
		Log:       l.log,
	}
	teams.Run(ctx)
}

func (l *leader) claimMarks() map[string]string {
	now := l.settings.Snapshot()
	return map[string]string{davit.KandoImageAnnotation: now.KandoImage, davit.ToolsImageAnnotation: now.ToolsImage}
}

func (l *leader) openTeam(ctx context.Context, terms tenancy.Terms) tenancy.Team {
	s := l.newSpace(ctx, terms)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.teams[terms.Namespace] = s
	return s
}

// forgetTeam frees the locks and places of a namespace whose runs are no longer this operator's.
func (l *leader) forgetTeam(namespace string) {
	l.mu.Lock()
	delete(l.teams, namespace)
	l.mu.Unlock()
	for set := range l.queue.SetsIn(namespace) {
		l.queue.Forget(set)
	}
	l.metrics.Forget(namespace)
}

// confirmLocks makes sure that the queue knows the locks of every set that may share one with this
// set. A team shares those of its namespace with the operator's sets, and with nobody else.
func (s *space) confirmLocks(ctx context.Context, set *v1alpha1.ActionSet) error {
	if err := s.runner.ConfirmLocks(ctx); err != nil {
		return err
	}
	if s.team != "" {
		return s.leader.home.runner.ConfirmLocks(ctx)
	}
	select {
	case <-s.leader.teamsSettled:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for _, team := range s.leader.spaces() {
		if team.team != "" && hasTargetIn(set, team.team) {
			team.confirmLocksIfWell(ctx)
		}
	}
	return context.Cause(ctx)
}

// confirmLocksIfWell gives up on a namespace that cannot be loaded, since a team must not hold up the operator's sets.
func (s *space) confirmLocksIfWell(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	err := s.mirror.Await(ctx, s.sets)
	if err == nil {
		err = s.runner.ConfirmLocks(ctx)
	}
	if err != nil {
		s.log.WithError(err).Warn("Could not learn which locks the team's sets hold")
	}
}

func hasTargetIn(set *v1alpha1.ActionSet, namespace string) bool {
	return set.Spec != nil && slices.ContainsFunc(set.Spec.Actions, func(action v1alpha1.ActionSpec) bool {
		return cmp.Or(action.Object.Namespace, action.Object.Name) == namespace
	})
}

// sweep removes leftovers until ctx ends. A team's namespace is swept only at the start, and as its
// default account: leftovers come about only while no operator runs, and an idle team costs no request.
func (s *space) sweep(ctx context.Context) {
	l := s.leader
	sweeper := &sweep.Sweeper{Namespace: s.Namespace, Client: l.api, IsRunning: s.runner.IsRunning, Log: s.log}
	if s.team == "" {
		sweeper.TargetNamespaces = l.TargetNamespaces
		sweeper.SweepRegularly(ctx)
		return
	}
	done, err := l.teamWorkers.Acquire(ctx, "sweep")
	if err != nil {
		return
	}
	defer done()
	account, err := l.identities.of(s.Namespace, "")
	if err == nil {
		options := client.Options{Scheme: l.api.Scheme(), Mapper: l.api.RESTMapper(), HTTPClient: account.Cluster.HTTP}
		sweeper.Client, err = client.New(account.Cluster.REST, options)
	}
	if err != nil {
		s.log.WithError(err).Warn("Could not look for leftovers")
		return
	}
	sweeper.SweepNamespace(ctx)
}
