package restic

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

var wholeID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// receiptOf names a snapshot of one of this store's repositories.
func (s store) receiptOf(repository, snapshot string) v1alpha1.Receipt {
	folder := strings.TrimPrefix(repository, strings.TrimSuffix(s.repository(s.Location.Bucket), "/"))
	named := phaseenv.ReceiptOf(receipt.At(s.Location, strings.Trim(path.Clean("/"+folder), "/")))
	named.Snapshot = snapshot
	return named
}

// prepareReceipts gives each job that makes a snapshot what its receipt will say besides that.
func (s *state) prepareReceipts(env *phaseenv.Env, where store, p plan, args RepositoryArgs) {
	for i, t := range p.tasks {
		switch {
		case t.receipt != nil:
			s.Jobs[i].Receipt = t.receipt
		case t.creates != "":
			prepared := where.receiptOf(t.creates, "")
			prepared.Created = true
			prepared.Password = passwordSource(env.Params, args.EncryptionKey)
			s.Jobs[i].Receipt = &prepared
		}
	}
}

// passwordSource finds a password among the Secrets that the action has read.
func passwordSource(params *param.Params, password *string) *v1alpha1.PasswordSource {
	if password == nil || *password == constantKey {
		return profilesPassword(params.Profile)
	}
	for _, secret := range secretsOf(params) {
		for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
			// A Blueprint may cut off the line break that a Secret made from a file has.
			stored := string(secret.Data[key])
			if stored == *password || strings.Trim(stored, "\r\n") == *password {
				ref := &v1alpha1.ObjectReference{Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}
				return &v1alpha1.PasswordSource{Secret: ref, Key: key}
			}
		}
	}
	return &v1alpha1.PasswordSource{}
}

// profilesPassword is where the password of a repository is that was given none.
func profilesPassword(profile *param.Profile) *v1alpha1.PasswordSource {
	if profile != nil && profile.Encrypts() {
		return &v1alpha1.PasswordSource{Profile: true}
	}
	return nil
}

func secretsOf(params *param.Params) []corev1.Secret {
	groups := []map[string]corev1.Secret{params.Secrets}
	for _, name := range slices.Sorted(maps.Keys(params.Phases)) {
		groups = append(groups, params.Phases[name].Secrets)
	}
	if params.DeferPhase != nil {
		groups = append(groups, params.DeferPhase.Secrets)
	}
	var secrets []corev1.Secret
	for _, group := range groups {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			secrets = append(secrets, group[name])
		}
	}
	if params.Profile != nil && params.Profile.Credential.Secret != nil {
		secrets = append(secrets, *params.Profile.Credential.Secret)
	}
	return secrets
}

// takeReceipt records what a line, which the report has read already, proves to be stored or gone.
func (w *worker) takeReceipt(line []byte) {
	if w.env.Receipts == nil {
		return
	}
	if gone, isGone := strings.CutPrefix(string(line), toldPrefix+"gone "); isGone {
		id, repository, _ := strings.Cut(gone, " ")
		if where, err := storeOf(w.env); err == nil && wholeID.MatchString(id) {
			deleted := where.receiptOf(repository, id)
			deleted.Deleted = true
			w.env.Receipts.Add(deleted)
		}
	}
	found := w.Report.get()
	if w.Receipt == nil || w.receipted || found.Summary == nil {
		return
	}
	if id := found.snapshotID(); id != "" {
		stored := *w.Receipt.DeepCopy()
		stored.Snapshot, stored.Size = id, cmp.Or(found.Summary.Bytes, stored.Size)
		w.env.Receipts.Add(stored)
		w.receipted = true
	}
}

// snapshotID returns the whole ID of the snapshot in the summary, or "".
func (f facts) snapshotID() string {
	for _, id := range append([]string{f.Summary.SnapshotID}, f.Found...) {
		if wholeID.MatchString(id) && strings.HasPrefix(id, f.Summary.SnapshotID) {
			return id
		}
	}
	return ""
}

// checkReceipt is for a job that has succeeded.
func (w *worker) checkReceipt() {
	found := w.Report.get()
	if w.env.Receipts != nil && w.Receipt != nil && found.Summary != nil && found.snapshotID() == "" {
		w.env.Receipts.Lose("restic did not tell the whole ID of the snapshot " + found.Summary.shortID())
	}
}

// checkDeletes asks whether the snapshots that a task deletes may go. Those that it names by
// a tag have been looked up, in the same order, by the plan's gate.
func (s *state) checkDeletes(ctx context.Context, env *phaseenv.Env, where store, t task) error {
	if t.args[0] != "delete" || env.CheckDelete == nil {
		return nil
	}
	byTags := s.Jobs[0].Report.get().Found
	for named := range slices.Chunk(t.args[2:], 3) {
		doomed := where.receiptOf(named[0], named[2])
		if named[1] == byTag {
			if len(byTags) == 0 {
				return unheard("snapshot for the tag " + named[2])
			}
			doomed.Snapshot, byTags = byTags[0], byTags[1:]
		}
		for _, own := range env.Briefing.Receipts {
			if own.Key == doomed.Key && strings.HasPrefix(own.Snapshot, doomed.Snapshot) {
				doomed.Snapshot = own.Snapshot
			}
		}
		if err := env.MayDelete(ctx, doomed); err != nil {
			return err
		}
	}
	return nil
}

// tagLookups returns the arguments that find the snapshots which a delete names by a tag, or nil.
func tagLookups(deleteArgs []string) []string {
	var lookups []string
	for named := range slices.Chunk(deleteArgs[2:], 3) {
		if named[1] == byTag {
			lookups = append(lookups, named...)
		}
	}
	if lookups == nil {
		return nil
	}
	return append([]string{"verify"}, lookups...)
}
