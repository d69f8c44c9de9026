// Package doctor finds what would keep an installation from running a set, and says how to fix it.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/crds"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Result is how a check came out.
type Result string

// The results.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
	// Skipped means that the check could not be made, so nothing is known.
	Skipped Result = "skipped"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// exam is one run of all checks. Later checks use what earlier ones learned.
type exam struct {
	*connect.Cluster
	report func(Finding)
	check  string

	hasCRDs bool
	// operator is one of the operator's pods, and working says that it can run a set.
	operator *corev1.Pod
	working  bool
	settings *config.Report
}

// Examine reports each finding as it is made. Only for the named Profiles does it change anything.
func Examine(ctx context.Context, cluster *connect.Cluster, profiles []v1alpha1.ObjectReference, report func(Finding)) {
	e := &exam{Cluster: cluster, report: report}
	for _, check := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"CRDs", e.checkCRDs},
		{"operator", e.checkOperator},
		{"rights", e.checkRights},
		{"configuration", e.checkConfiguration},
		{"Kanister", e.checkKanister},
		{"Blueprints", e.checkBlueprints},
		{"Profiles", func(ctx context.Context) error { return e.checkProfiles(ctx, profiles) }},
		{"Schedules", e.checkSchedules},
	} {
		e.check = check.name
		if err := check.run(ctx); ctx.Err() != nil {
			return
		} else if err != nil {
			e.unable(err)
		}
	}
}

func (e *exam) found(result Result, fix, format string, args ...any) {
	e.report(Finding{Check: e.check, Result: result, Message: fmt.Sprintf(format, args...), Fix: fix})
}

// failedWith reports an error whose text is a cause, a semicolon and a fix.
func (e *exam) failedWith(err error) {
	cause, fix, _ := strings.Cut(err.Error(), "; ")
	e.found(Failed, fix, "%s", cause)
}

func (e *exam) unable(err error) {
	if apierrors.IsForbidden(err) {
		e.found(Skipped, "run doctor as an administrator", "%v", err)
	} else {
		e.found(Failed, "check the cluster's health, and try again", "%v", err)
	}
}

// needs reports a check as skipped unless what it builds on is there.
func (e *exam) needs(there bool, what string) bool {
	if !there {
		e.found(Skipped, "fix the findings above", "needs %s", what)
	}
	return there
}

func (e *exam) checkCRDs(ctx context.Context) error {
	const publishing = 2 * time.Second
	definitions, err := crds.All()
	if err != nil {
		return err
	}
	groups := map[string]bool{}
	for _, definition := range definitions {
		groups[definition.Spec.Group] = true
	}
	current := true
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		version := v1alpha1.GroupVersion
		version.Group = group
		shortfall, err := crds.Await(ctx, e.Client.Discovery().RESTClient(), version, publishing)
		if err != nil {
			return err
		}
		if version == v1alpha1.GroupVersion {
			e.hasCRDs = len(shortfall.Kinds) == 0
		}
		if err := shortfall.Err(); err != nil {
			current = false
			e.failedWith(err)
		}
	}
	if current {
		e.found(OK, "", "all %d have every field of this release", len(definitions))
	}
	return nil
}

func (e *exam) checkConfiguration(ctx context.Context) error {
	if !e.needs(e.working, "a working operator") {
		return nil
	}
	report, err := e.Settings(ctx)
	if apierrors.IsForbidden(err) && e.Claim(ctx) != nil {
		e.found(Skipped, "", "it is the operator's, whose admin can check it")
		return nil
	}
	if err != nil {
		return err
	}
	e.settings = report
	healthy := true
	found := func(result Result, fix, format string, args ...any) {
		healthy = false
		e.found(result, fix, format, args...)
	}
	correct := "correct " + config.Name + "; davit config show has the details"
	switch rejected := report.Rejected; {
	case report.Holding && rejected != nil:
		e.working = false
		found(Failed, correct, "new runs are held, as %s was rejected: %s", rejected.Source, rejected.Cause)
	case report.IsRejected() && rejected.OnlyNotify:
		found(Failed, correct, "%s was rejected, and after a restart nobody is notified: %s", rejected.Source,
			rejected.Cause)
	case report.IsRejected():
		// At its next start, the operator will have no good settings to keep.
		found(Failed, correct, "%s was rejected, and a restart would hold all runs: %s", rejected.Source,
			rejected.Cause)
	}
	if report.Hidden != nil {
		found(Warning, "move its keys into the Secret, and delete it", "%s is ignored, because the Secret wins",
			report.Hidden)
	}
	for _, warning := range report.Warnings {
		found(Warning, correct, "%s", warning)
	}
	if report.Source.Kind == config.FromConfigMap && report.Value(config.NotifyKey) != "" {
		found(Warning, "move all keys into a Secret of that name", "the ConfigMap shows notifyURL, which is a secret")
	}
	if hosts := report.Value("dangerousSkipTLSVerify"); hosts != "" {
		found(Warning, "put their CA into caCerts instead", "the certificates of %s are not checked", hosts)
	}
	if level := report.Value("logLevel"); !slices.Contains([]string{"info", "debug", "trace"}, level) {
		found(Warning, "set logLevel to info", "the logLevel %s keeps what commands print from the log", level)
	}
	if healthy {
		e.found(OK, "", "loaded from %s", report.Source)
	}
	return nil
}
