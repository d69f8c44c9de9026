package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Suggest writes a command of davit for a namespace. Without one, it leaves the namespace to the command.
type Suggest func(namespace string, args ...string) string

// Stock is all that an overview is made from.
type Stock struct {
	Contents  application.Contents
	Schedules []*davit.Schedule
	// Backups have the newest first. Their summaries are enough.
	Backups []*davit.Backup
	// InScope reports whether the overview is about a namespace.
	InScope func(namespace string) bool
	// Unread has the namespaces whose contents are not known.
	Unread  map[string]bool
	Suggest Suggest
	Now     time.Time
}

const uncovered = "no Schedule backs it up"

// overviewer has a Stock, with its Backups by their targets.
type overviewer struct {
	Stock
	backups map[string][]*davit.Backup
	// shown has the targets, and the actions of Schedules, that have an item.
	shownTargets map[string]bool
	shownActions map[actionKey]bool
	// exists has the targets of all workloads and claims.
	exists map[string]bool
}

type actionKey struct {
	schedule          *davit.Schedule
	blueprint, target string
}

func keyOf(cover application.Cover) actionKey {
	return actionKey{cover.Schedule, cover.Action.Blueprint, backup.TargetName(cover.Action.Object)}
}

// OverviewOf lists all that has data or backups, the unprotected first.
func OverviewOf(stock Stock) Overview {
	o := newOverviewer(stock)
	items := []Item{}
	covers := application.CoversOf(stock.Schedules)
	for _, holder := range stock.Contents.Holders() {
		if stock.InScope(holder.Target.Namespace) {
			items = append(items, o.itemOfHolder(holder, covers.Of(holder)))
		}
	}
	for _, schedule := range stock.Schedules {
		items = append(items, o.otherItemsOf(schedule)...)
	}
	for target, backups := range o.backups {
		item := itemAt(target)
		if o.shownTargets[target] || !stock.InScope(item.Namespace) || !o.isGone(target) {
			continue
		}
		o.addBackups(&item, backups)
		if item.LastBackup != nil {
			item.State, item.Why = Gone, "it does not exist any more"
			items = append(items, item)
		}
	}
	slices.SortStableFunc(items, func(x, y Item) int {
		return cmp.Or(x.State.rank()-y.State.rank(), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	return Overview{Time: stock.Now.UTC().Truncate(time.Second), Items: items}
}

func newOverviewer(stock Stock) *overviewer {
	o := &overviewer{
		Stock: stock, backups: map[string][]*davit.Backup{},
		shownTargets: map[string]bool{}, shownActions: map[actionKey]bool{}, exists: map[string]bool{},
	}
	for _, b := range stock.Backups {
		o.backups[b.Spec.Subject.Target] = append(o.backups[b.Spec.Subject.Target], b)
	}
	add := func(kind string, object metav1.Object) {
		ref := cr.ObjectReference{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
		o.exists[backup.TargetName(ref)] = true
	}
	for _, w := range stock.Contents.Workloads {
		add(w.Kind, w)
	}
	for _, claim := range stock.Contents.Claims {
		add("PVC", claim)
	}
	return o
}

// isGone is false for a kind that has not been listed.
func (o *overviewer) isGone(target string) bool {
	kind, _, _ := strings.Cut(target, "/")
	isListed := slices.Contains([]string{"statefulset", "deployment", "pvc"}, kind)
	return isListed && !o.Unread[itemAt(target).Namespace] && !o.exists[target]
}

// itemAt takes a target as Backups spell it.
func itemAt(target string) Item {
	words := strings.Split(target, "/")
	switch {
	case len(words) == 3:
		return Item{Namespace: words[1], Name: words[0] + "/" + words[2]}
	case len(words) == 2 && words[0] == "namespace":
		return Item{Namespace: words[1], Name: target}
	}
	return Item{Name: target}
}

func (o *overviewer) itemOfHolder(holder application.Holder, covers []application.Cover) Item {
	target := backup.TargetName(holder.Target)
	o.shownTargets[target] = true
	item := itemAt(target)
	switch {
	case len(covers) > 0:
		item = o.itemOfCovered(holder, covers)
	case !holder.NeedsBackup():
		item.State, item.Why = Exempt, holder.Exempt
	default:
		item.State, item.Why = Unprotected, cmp.Or(holder.Obstacle, uncovered)
		if holder.Obstacle == "" {
			item.Next = o.Suggest("", "protect", item.Namespace, "--profile", "PROFILE")
		}
		o.addBackups(&item, o.backups[target])
	}
	if holder.Target.Kind != "PVC" {
		item.Claims = holder.Claims
	}
	return item
}

func (o *overviewer) itemOfCovered(holder application.Holder, covers []application.Cover) Item {
	var each []Item
	var backups []*davit.Backup
	for _, cover := range covers {
		each = append(each, o.itemOfCover(cover))
		backups = append(backups, o.backupsOf(keyOf(cover))...)
	}
	// One Schedule that works must not hide another that fails.
	item := slices.MinFunc(each, func(x, y Item) int { return x.State.rank() - y.State.rank() })
	item.Name = holder.String()
	if unsaved := holder.Unsaved(backups); item.State == Protected && len(unsaved) > 0 {
		item.State, item.Why = Unprotected, "no backup has its claim "+strings.Join(unsaved, ", ")+" yet"
		item.Next = o.Suggest(item.Schedule.Namespace, "schedule", "trigger", item.Schedule.Name)
	}
	return item
}

// otherItemsOf returns an item for each action of a Schedule that has none yet.
func (o *overviewer) otherItemsOf(schedule *davit.Schedule) []Item {
	var items []Item
	for _, action := range schedule.Spec.ActionSetTemplate.Spec.Actions {
		cover := application.Cover{Schedule: schedule, Action: action}
		namespace := backup.NamespaceOf(action.Object)
		if o.shownActions[keyOf(cover)] || !o.InScope(cmp.Or(namespace, schedule.Namespace)) {
			continue
		}
		item := o.itemOfCover(cover)
		if o.isGone(keyOf(cover).target) && item.State.rank() > Failing.rank() {
			item.State, item.Why, item.Next = Failing, "it does not exist any more", item.Restore
		}
		items = append(items, item)
	}
	// The operator has looked where the user may not.
	if checked := schedule.Status.CoverageCheck; checked != nil && o.Unread[application.NamespaceOf(schedule)] {
		for _, name := range checked.Uncovered {
			items = append(items, Item{
				Namespace: application.NamespaceOf(schedule), Name: name, State: Unprotected, Why: uncovered,
			})
		}
	}
	return items
}

func (o *overviewer) backupsOf(key actionKey) []*davit.Backup {
	var own []*davit.Backup
	for _, b := range o.backups[key.target] {
		isSchedules := b.Namespace == key.schedule.Namespace && b.Spec.Origin.Schedule == key.schedule.Name
		if isSchedules && b.Spec.Subject.Blueprint == key.blueprint {
			own = append(own, b)
		}
	}
	return own
}

func (o *overviewer) itemOfCover(cover application.Cover) Item {
	key, schedule := keyOf(cover), cover.Schedule
	o.shownActions[key], o.shownTargets[key.target] = true, true
	item := itemAt(key.target)
	if key.blueprint == application.ObjectsBlueprint {
		item.Name = "objects"
	}
	item.Schedule, item.Blueprint = &Named{schedule.Namespace, schedule.Name}, key.blueprint
	own := o.backupsOf(key)
	o.addBackups(&item, own)
	if item.LastBackup != nil && application.NamespaceOf(schedule) != "" {
		item.Restore = o.Suggest(schedule.Namespace, "restore", schedule.Name)
	}
	if failed := schedule.Status.LastFailure; failed != nil && o.hasFailed(key) {
		item.LastFailure = &LastFailure{Set: failed.ActionSet, Time: failed.Time.UTC(), Cause: failed.Cause}
	}
	var next []string
	item.State, item.Why, next = o.judge(item, key, own)
	if next != nil {
		item.Next = o.Suggest(schedule.Namespace, next...)
	}
	return item
}

// addBackups takes an item's Backups, the newest first.
func (o *overviewer) addBackups(item *Item, backups []*davit.Backup) {
	for _, b := range backups {
		if proof := b.Status.Proof; proof != nil && (item.LastProof == nil || proof.Time.After(item.LastProof.Time)) {
			item.LastProof = &LastProof{b.Name, proof.Time.UTC(), proof.Passed(), proof.Seconds}
		}
		switch {
		case !b.IsAvailable():
		case item.LastBackup == nil:
			item.LastBackup = &LastBackup{
				Named: Named{b.Namespace, b.Name}, Time: b.Spec.StartTime.UTC().Truncate(time.Second),
				Bytes: b.Spec.Size, Encrypted: b.Spec.Encryption == davit.EncryptionFull,
			}
			item.Restore = o.Suggest(b.Namespace, "restore", b.Name)
		case b.IsSecondCopy() && b.Spec.CopyOf.Backup == item.LastBackup.Name:
			item.LastBackup.Copied = true
		}
	}
}
