package notifier

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup/notice"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/config"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// The pause after a failed delivery doubles from the first to the longest.
	firstPause   = 2 * time.Second
	longestPause = 2 * time.Minute
	// A team can write its Schedules' status. After a burst, its messages wait for their turn.
	teamBurst = 10
	teamPause = 5 * time.Minute
)

// Dependencies are what a Notifier gets from the operator.
type Dependencies struct {
	// Client reads from the namespace's cache, and writes.
	Client client.Client
	// Live reads from the API server.
	Live   client.Reader
	Sender *Sender
	// Home is the operator's namespace. A failure is told only there, since it names the receiver.
	Home   string
	Events record.EventRecorder
	Log    *logrus.Entry
	Now    func() time.Time
}

// Notifier tells of the faults in one namespace. It is for one worker.
type Notifier struct {
	Dependencies
	quota *rate.Limiter
	// tries is by Schedule.
	tries map[string]try
}

// try is what a Notifier remembers of a message that status does not show as told.
type try struct {
	// taken is its ID if the receiver has it, so that a failed write does not repeat it.
	taken string
	// After a failure the next is due after a pause, or once the settings have changed.
	pause    time.Duration
	due      time.Time
	settings *config.Snapshot
}

// New returns the Notifier of a namespace.
func New(deps Dependencies, namespace string) *Notifier {
	quota := rate.NewLimiter(rate.Every(teamPause), teamBurst)
	if namespace == deps.Home {
		quota = rate.NewLimiter(rate.Inf, teamBurst)
	}
	return &Notifier{Dependencies: deps, quota: quota, tries: map[string]try{}}
}

// Reconcile implements reconcile.Reconciler. It sends one message, whose write brings the Schedule back here.
func (n *Notifier) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var cached davit.Schedule
	err := n.Client.Get(ctx, request.NamespacedName, &cached, client.UnsafeDisableDeepCopy)
	if err != nil || !slices.ContainsFunc(cached.Status.Faults, plan.IsNews) {
		delete(n.tries, request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	settings := n.Sender.settings.Snapshot()
	if settings.NotifyURL == "" {
		return reconcile.Result{}, n.dropEnded(ctx, &cached)
	}
	if wait := n.wait(request.Name, settings); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	// The cache may not show yet that the message was told.
	var schedule davit.Schedule
	if err := n.Live.Get(ctx, request.NamespacedName, &schedule); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	i := slices.IndexFunc(schedule.Status.Faults, plan.IsNews)
	if i < 0 {
		return reconcile.Result{}, nil
	}
	return n.tell(ctx, &schedule, schedule.Status.Faults[i], settings)
}

// wait is how long the Schedule's next message must wait.
func (n *Notifier) wait(name string, settings *config.Snapshot) time.Duration {
	wait := n.Sender.pause()
	if last := n.tries[name]; last.settings == settings {
		wait = max(wait, last.due.Sub(n.Now()))
	}
	if lacking := 1 - n.quota.TokensAt(n.Now()); lacking > 0 {
		wait = max(wait, time.Duration(lacking*float64(teamPause)))
	}
	return wait
}

func (n *Notifier) tell(
	ctx context.Context, schedule *davit.Schedule, fault davit.Fault, settings *config.Snapshot,
) (reconcile.Result, error) {
	set := client.ObjectKey{Namespace: schedule.Namespace, Name: fault.Object}
	message := notice.Of(schedule, fault, n.Client.Get(ctx, set, &cr.ActionSet{}) == nil)
	log := n.Log.WithFields(logrus.Fields{"Schedule": schedule.Name, "reason": fault.Reason, "event": message.Event})
	if last := n.tries[schedule.Name]; last.taken != message.ID {
		if err := n.Sender.send(ctx, message); err != nil {
			pause := min(max(2*last.pause, firstPause), longestPause)
			n.tries[schedule.Name] = try{pause: pause, due: n.Now().Add(pause), settings: settings}
			n.warn(ctx, log, schedule, err)
			return reconcile.Result{RequeueAfter: pause}, nil
		}
		n.quota.ReserveN(n.Now(), 1)
		n.tries[schedule.Name] = try{taken: message.ID}
		log.Info("Sent a notification")
	}
	// An operator that is being stopped still notes it, or the next would send it again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	err := n.update(ctx, schedule, func(status *davit.ScheduleStatus) { plan.NoteTold(status, fault) })
	if err == nil {
		delete(n.tries, schedule.Name)
	}
	return reconcile.Result{}, err
}

func (n *Notifier) warn(ctx context.Context, log *logrus.Entry, schedule *davit.Schedule, cause error) {
	if ctx.Err() != nil {
		return
	}
	log.WithError(cause).Warn("Could not send a notification, and will try again")
	n.Events.Eventf(n.Sender.settings.Report().Source.Reference(n.Home), corev1.EventTypeWarning, "NotifyFailed",
		"The message about the Schedule %s/%s is tried again: %v", schedule.Namespace, schedule.Name, cause)
}

// dropEnded keeps only the faults that last, for a URL that is set later.
func (n *Notifier) dropEnded(ctx context.Context, cached *davit.Schedule) error {
	// Settings that could not be loaded may have a URL.
	if !slices.ContainsFunc(cached.Status.Faults, plan.HasEnded) || n.Sender.settings.Report().IsRejected() {
		return nil
	}
	return n.update(ctx, cached, func(status *davit.ScheduleStatus) {
		status.Faults = slices.DeleteFunc(status.Faults, plan.HasEnded)
	})
}

// update changes the status of a Schedule, whatever else has changed in it meanwhile.
func (n *Notifier) update(ctx context.Context, of *davit.Schedule, change func(*davit.ScheduleStatus)) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var live davit.Schedule
		if err := n.Live.Get(ctx, client.ObjectKeyFromObject(of), &live); err != nil || live.UID != of.UID {
			return err
		}
		change(&live.Status)
		return n.Client.Status().Update(ctx, &live)
	}))
}
