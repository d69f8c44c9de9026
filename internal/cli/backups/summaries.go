package backups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/cli/connect"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// ListSummaries returns Backups with only the fields that the CRD's printer columns have, the newest first.
// The API server makes that table from its cache, and spares itself and us the encoding of the
// objects. The cache may lag, so nothing is to be decided from a summary. The namespace "" means all.
func ListSummaries(ctx context.Context, cluster *connect.Cluster, namespace, selector string) ([]*davit.Backup, error) {
	result := cluster.Backups(namespace).GetClient().Get().Namespace(namespace).Resource("backups").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
		Param("includeObject", string(metav1.IncludeNone)).
		Param("resourceVersion", "0").
		Param("labelSelector", selector).
		Do(ctx)
	if err := result.Error(); err != nil {
		return nil, connect.Explain(err, namespace)
	}
	body, _ := result.Raw() // Its error is the one above.
	var table metav1.Table
	if err := json.Unmarshal(body, &table); err != nil {
		return nil, fmt.Errorf("read the list of Backups: %w", err)
	}
	return summariesIn(&table)
}

// summaryColumns put the cells of the CRD's printer columns back into a Backup. An empty cell is skipped.
var summaryColumns = map[string]func(*davit.Backup, cell){
	"Name":         func(b *davit.Backup, c cell) { b.Name = c.text },
	"Namespace":    func(b *davit.Backup, c cell) { b.Namespace = c.text },
	"Pinned":       func(b *davit.Backup, c cell) { b.Labels = map[string]string{davit.PinnedLabel: c.text} },
	"Target":       func(b *davit.Backup, c cell) { b.Spec.Subject.Target = c.text },
	"Blueprint":    func(b *davit.Backup, c cell) { b.Spec.Subject.Blueprint = c.text },
	"Schedule":     func(b *davit.Backup, c cell) { b.Spec.Origin.Schedule = c.text },
	"Set":          func(b *davit.Backup, c cell) { b.Spec.Origin.Set = c.text },
	"Origin":       func(b *davit.Backup, c cell) { b.Spec.Origin.Installation = c.text },
	"Started":      func(b *davit.Backup, c cell) { b.Spec.StartTime.Time = c.time() },
	"Size":         func(b *davit.Backup, c cell) { b.Spec.Size = c.number },
	"State":        func(b *davit.Backup, c cell) { b.Status.State = davit.BackupState(c.text) },
	"Custody":      func(b *davit.Backup, c cell) { b.Status.Custody.Kind = davit.CustodyKind(c.text) },
	"Encryption":   func(b *davit.Backup, c cell) { b.Spec.Encryption = davit.EncryptionState(c.text) },
	"Locked Until": func(b *davit.Backup, c cell) { b.Spec.LockedUntil = &metav1.Time{Time: c.time()} },
	"Copy Of":      func(b *davit.Backup, c cell) { b.Spec.CopyOf = &davit.Original{Backup: c.text} },
	"Loss":         func(b *davit.Backup, c cell) { b.Status.Loss = &davit.Loss{Reason: davit.LossReason(c.text)} },
	"Proof":        func(b *davit.Backup, c cell) { proofIn(b).Result = davit.ProofResult(c.text) },
	"Drilled":      func(b *davit.Backup, c cell) { proofIn(b).Time.Time = c.time() },
	"Claims":       func(b *davit.Backup, c cell) { application.SetSavedClaims(b, c.text) },
	"Seconds":      func(b *davit.Backup, c cell) { proofIn(b).Seconds = c.number },
}

// cell is a text or a number.
type cell struct {
	text   string
	number int64
}

func (c cell) time() time.Time {
	// The API server has checked the format.
	at, _ := time.Parse(time.RFC3339Nano, c.text)
	return at
}

func proofIn(b *davit.Backup) *davit.Proof {
	if b.Status.Proof == nil {
		b.Status.Proof = &davit.Proof{}
	}
	return b.Status.Proof
}

func summariesIn(table *metav1.Table) ([]*davit.Backup, error) {
	backups := make([]*davit.Backup, len(table.Rows))
	for i := range backups {
		backups[i] = &davit.Backup{}
	}
	for name, put := range summaryColumns {
		column := slices.IndexFunc(table.ColumnDefinitions, func(definition metav1.TableColumnDefinition) bool {
			return definition.Name == name
		})
		if column < 0 {
			return nil, errors.New("the CRD of Backups is of another release; see davit doctor, or add -o yaml")
		}
		for i, row := range table.Rows {
			switch value := row.Cells[column].(type) {
			case string:
				put(backups[i], cell{text: value})
			case float64:
				put(backups[i], cell{number: int64(value)})
			}
		}
	}
	slices.SortFunc(backups, backup.NewestFirst)
	return backups, nil
}
