package schedule

import (
	"cmp"
	"context"
	"fmt"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/operator/inventory"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// prune starts what retention calls for. A delete's set decides nothing: the inventory judges its backup again.
func (s *Scheduler) prune(ctx context.Context, round *plan.Round) error {
	adoptions, refused := round.Adoptions()
	for _, b := range adoptions {
		_, err := s.Inventory.Update(ctx, b, func(b *davit.Backup) { b.SetCustody(davit.CustodyAdopted) })
		if err != nil {
			return err
		}
		round.Tell("Adopted", "Adopted the imported backup %s", b.Name)
	}
	if len(adoptions) > 0 {
		// Their changes bring the Schedule back here.
		return nil
	}

	var unread error
	pruning := round.Prune(func() *backup.Guard {
		guard, err := s.Inventory.Guard(ctx)
		unread = err
		return guard
	})
	if unread != nil {
		return unread
	}
	for _, b := range pruning.Forget {
		if _, err := s.Inventory.Update(ctx, b, backup.Forget); err != nil {
			return err
		}
	}
	for _, try := range pruning.Delete {
		problem, err := s.startDelete(ctx, round, try)
		if err != nil {
			return err
		}
		if problem == nil {
			break
		}
		pruning.Problem = problem
	}
	pruning.Problem = cmp.Or(pruning.Problem, refused)
	round.NotePruning(pruning)
	return nil
}

// startDelete creates a try's set, or says why not.
func (s *Scheduler) startDelete(ctx context.Context, round *plan.Round, try plan.Try) (*backup.Problem, error) {
	e, err := s.Inventory.EngineAs(round.ServiceAccountName())
	if err != nil {
		return nil, err
	}
	if _, err := inventory.ProfileOf(ctx, e.Reader, try.Backup); err != nil {
		message := fmt.Sprintf("%s is not deleted: %v", try.Backup.Name, e.Cluster.Explained(err))
		return &backup.Problem{Reason: "ProfileChanged", Message: message}, nil
	}
	whole, err := s.Inventory.Whole(ctx, try.Backup)
	if err != nil {
		return nil, err
	}
	exists, err := s.create(ctx, round, round.DeleteSet(whole, try.Number))
	if !exists && err == nil {
		return &round.Problems[len(round.Problems)-1], nil
	}
	return nil, err
}
