package doctor

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// probe reaches the store from a pod, as a backup does, and so with the cluster's
// network, trust and identity. The image has kando and no shell.
const probe = `
actions:
  probe:
    phases:
      - name: write
        func: KubeTask
        args:
          image: &image "{{ .Options.image }}"
          command:
            [kando, location, push, --path, &path "{{ .Options.path }}", --no-lock, --sha256-output, sum,
             --, kando, --version]
          podOverride: &pod
            securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: container
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                env: [{name: KANDO_PROFILE, value: '{{ toJson .Profile | replace "$" "$$" }}'}]
      - name: read
        func: KubeTask
        args:
          image: *image
          podOverride: *pod
          command: [kando, location, pull, --path, *path, --sha256, "{{ .Phases.write.Output.sum }}", "-"]
    deferPhase:
      name: delete
      func: KubeTask
      if: '{{ hasKey .Phases.write.Output "sum" }}'
      timeout: 1m
      args: {image: *image, podOverride: *pod, command: [kando, location, delete, --path, *path]}
`

// probeTimeout leaves time to pull the image.
const probeTimeout = 2 * time.Minute

func (e *exam) checkProfiles(ctx context.Context, probed []v1alpha1.ObjectReference) error {
	if !e.needs(e.hasCRDs, "the CRDs") {
		return nil
	}
	for _, ref := range probed {
		if profile, ok := e.resolve(ctx, ref); ok &&
			e.needs(e.working && e.Images(ctx)["kandoImage"] != "", "a working operator") {
			if err := e.probe(ctx, ref, profile); err != nil {
				return err
			}
		}
	}
	if len(probed) > 0 {
		return nil
	}
	profiles, err := e.Profiles(e.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if len(profiles.Items) == 0 {
		e.found(OK, "", "there are none in this namespace")
	}
	for _, profile := range profiles.Items {
		if _, ok := e.resolve(ctx, v1alpha1.ObjectReference{Namespace: profile.Namespace, Name: profile.Name}); ok {
			e.found(Skipped, "pass --profile "+profile.Name+" to write, read and delete one small object",
				"%s is well-formed, but its store was not tried", profile.Name)
		}
	}
	return nil
}

// resolve reports what is wrong with a Profile or its Secret.
func (e *exam) resolve(ctx context.Context, ref v1alpha1.ObjectReference) (*param.Profile, bool) {
	profile, err := param.ReadProfile(ctx, param.APIReader{Client: e.Dynamic}, ref)
	if err == nil {
		_, err = profile.ForStore()
	}
	switch {
	case apierrors.IsForbidden(err):
		e.found(Skipped, "run doctor as an administrator", "you may not read %s or its Secret", ref.Name)
	case err != nil:
		cause := failure.From(err)
		fix := cause.Fix
		if cause.Fix = ""; fix == "" {
			fix = "correct the Profile"
		}
		e.found(Failed, fix, "%s: %v", ref.Name, cause)
	}
	return profile, err == nil
}

func (e *exam) probe(ctx context.Context, ref v1alpha1.ObjectReference, profile *param.Profile) error {
	if profile.Location.Type == v1alpha1.LocationLocal {
		e.found(Skipped, "try it with a run of that Blueprint", "%s is a folder that only a Blueprint's pod mounts",
			ref.Name)
		return nil
	}
	name := request.Name("davit-doctor")
	blueprint := &v1alpha1.Blueprint{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := yaml.Unmarshal([]byte(probe), blueprint); err != nil {
		return err
	}
	// An interrupt must not come between making these and removing them.
	lasting := context.WithoutCancel(ctx)
	if _, err := e.Blueprints(e.Namespace).Create(lasting, blueprint, metav1.CreateOptions{}); err != nil {
		return err
	}
	defer e.remove(lasting, "blueprint", name, e.Blueprints(e.Namespace).Delete)
	set := request.NewSet(e.Namespace, name, []v1alpha1.ActionSpec{{
		Name: "probe", Blueprint: name, Profile: &ref,
		Object:  v1alpha1.ObjectReference{Kind: "Namespace", Name: e.Namespace},
		Options: map[string]string{"image": e.Images(ctx)["kandoImage"], "path": name},
	}})
	set.Spec.Timeout = v1alpha1.Duration(probeTimeout.String())
	set, err := e.Sets(e.Namespace).Create(lasting, set, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	defer e.remove(lasting, "actionset", name, e.Sets(e.Namespace).Delete)
	waiting, cancel := context.WithTimeoutCause(ctx, 2*probeTimeout,
		errors.New("the operator did not finish the test of the Profile"))
	defer cancel()
	if set, err = follow.Wait(waiting, e.Cluster, set, silent{}); err != nil {
		return err
	}
	e.judge(ref.Name, set)
	return nil
}

func (e *exam) remove(
	ctx context.Context, kind, name string, remove func(context.Context, string, metav1.DeleteOptions) error,
) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := remove(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		e.found(Warning, fmt.Sprintf("kubectl delete %s %s -n %s", kind, name, e.Namespace),
			"could not remove the test's %s: %v", kind, err)
	}
}

func (e *exam) judge(profile string, set *v1alpha1.ActionSet) {
	if set.Status.State == v1alpha1.StateComplete {
		e.found(OK, "", "%s can write, read and delete", profile)
		return
	}
	reported := false
	for i := range set.Status.Actions {
		for _, phase := range set.Status.Actions[i].AllPhases() {
			cause := storesAnswer(phase)
			if cause == "" {
				continue
			}
			fix := "check the Profile's location and credential, and the store's policy"
			if phase.Name == "delete" {
				fix = fmt.Sprintf("allow deleting, which retention needs, and remove the object %s", set.Name)
			}
			reported = true
			e.found(Failed, fix, "%s cannot %s: %s", profile, phase.Name, cause)
			if phase.Attempt == 0 {
				// The launch's check says the same of every phase.
				return
			}
		}
	}
	if !reported {
		e.found(Failed, "make sure that a pod of kandoImage can start in this namespace and reach the store",
			"%s could not be tried: %s", profile, set.Status.Error.Message)
	}
}

// storesAnswer is how the store refused a phase, or the launch's check of it. It is empty for any other fault.
func storesAnswer(phase *v1alpha1.Phase) string {
	refusedAhead := phase.Reason == v1alpha1.ReasonInvalidProfile || phase.Reason == v1alpha1.ReasonNotFound
	switch {
	case phase.Reason == v1alpha1.ReasonCommandFailed && len(phase.LastLines) > 0:
		return strings.TrimPrefix(phase.LastLines[len(phase.LastLines)-1], "Error: ")
	case refusedAhead && phase.Attempt == 0:
		// The place is in a Blueprint that the user never sees.
		return placeInProbe.ReplaceAllString(phase.Message, "")
	}
	return ""
}

var placeInProbe = regexp.MustCompile(`^.*?actions\.probe\.\S+: `)

type silent struct{}

func (silent) Status(*v1alpha1.ActionSet) {}
func (silent) Note(string)                {}
