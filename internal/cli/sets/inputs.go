package sets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Inputs are the flags that give an action its inputs, in run, restore and schedule create.
type Inputs struct {
	// From names the set, Backup or file to inherit from. Only some commands bind it and Artifacts to a flag.
	From      string
	Artifacts []string
	// ServiceAccount is the set's spec.serviceAccountName.
	ServiceAccount string
	// Embedded is --embedded, in the commands that have it.
	Embedded bool
	// TypedAction finds the Blueprint and the action for completion, if the arguments do not name them.
	TypedAction func(ctx context.Context, cluster *connect.Cluster, args []string) (name, action string)

	session                      *session.Session
	profile, podOverride         string
	options, secrets, configMaps []string
}

// InputFlags gives a command the flags.
func InputFlags(cmd *cobra.Command, s *session.Session) *Inputs {
	in := &Inputs{session: s}
	flags := cmd.Flags()
	flags.StringVarP(&in.profile, "profile", "p", "", "the Profile, as `[NAMESPACE/]NAME`")
	flags.StringArrayVar(&in.options, "option", nil, "an option, as `KEY=VALUE`")
	flags.StringArrayVar(&in.secrets, "secret", nil, "a Secret, as `KEY=[NAMESPACE/]NAME`")
	flags.StringArrayVar(&in.configMaps, "configmap", nil, "a ConfigMap, as `KEY=[NAMESPACE/]NAME`")
	flags.StringVar(&in.podOverride, "pod-override", "", "a patch on the spec of created pods, as `YAML`")
	flags.StringVar(&in.ServiceAccount, "service-account", "",
		"in a team's namespace, act as the service account `NAME` (default: davit)")
	session.CompleteFlag(cmd, "profile", s.CompleteProfiles)
	session.CompleteFlag(cmd, "option", in.completeOption)
	return in
}

// Parse reads the flags, and the arguments [BLUEPRINT] ACTION [TARGET...].
// The Blueprint may be left out if inFiles names just one.
func (in *Inputs) Parse(cluster *connect.Cluster, args, inFiles []string) (request.Request, error) {
	var wanted request.Request
	words, targets, err := parseTargets(cluster, args)
	if err != nil {
		return wanted, err
	}
	wanted.Targets = targets
	switch {
	case len(words) == 2:
		wanted.Blueprint, wanted.Action = words[0], words[1]
	case len(words) == 1 && in.From != "":
		wanted.Action = words[0]
	case len(words) == 1 && len(inFiles) == 1:
		wanted.Blueprint, wanted.Action = inFiles[0], words[0]
	default:
		return wanted, errors.New("give a Blueprint, an action and a target, as in: postgres backup statefulset/db")
	}
	if len(targets) == 0 && in.From == "" {
		return wanted, errors.New("give a target, such as statefulset/db or namespace/shop, or --from")
	}
	err = in.parseFlags(&wanted, cluster.Namespace)
	return wanted, err
}

func isTarget(arg string) bool { return strings.Contains(arg, "/") && !blueprints.IsBuiltin(arg) }

// KindMapper knows the cluster's kinds by all the names that kubectl takes.
func KindMapper(cluster *connect.Cluster) meta.RESTMapper {
	discovery := memory.NewMemCacheClient(cluster.Client.Discovery())
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
}

// parseTargets separates the targets from the other words.
func parseTargets(
	cluster *connect.Cluster, args []string,
) (words []string, targets []v1alpha1.ObjectReference, err error) {
	mapper := KindMapper(cluster)
	for _, arg := range args {
		if !isTarget(arg) {
			words = append(words, arg)
			continue
		}
		target, err := request.Target(arg, cluster.Namespace, mapper)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return words, targets, nil
}

func (in *Inputs) parseFlags(wanted *request.Request, namespace string) error {
	if in.profile != "" {
		profile, err := request.Reference(in.profile, namespace)
		if err != nil {
			return fmt.Errorf("--profile: %w", err)
		}
		wanted.Profile = &profile
	}
	var err error
	wanted.Options, err = request.Pairs(in.options)
	if err != nil {
		return fmt.Errorf("--option: %w", err)
	}
	wanted.Secrets, err = request.References(in.secrets, namespace)
	if err != nil {
		return fmt.Errorf("--secret: %w", err)
	}
	wanted.ConfigMaps, err = request.References(in.configMaps, namespace)
	if err != nil {
		return fmt.Errorf("--configmap: %w", err)
	}
	wanted.Artifacts, err = request.Artifacts(in.Artifacts)
	if err != nil {
		return fmt.Errorf("--artifact: %w", err)
	}
	wanted.PodOverride, err = request.PodOverride(in.podOverride)
	if err != nil {
		return fmt.Errorf("--pod-override: %w", err)
	}
	return nil
}

// NewSet lays a request over what From hands on, and checks the result against the Blueprint.
func (in *Inputs) NewSet(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, wanted request.Request,
) (*v1alpha1.ActionSet, error) {
	if in.From == "" {
		return in.NewSetFrom(ctx, cluster, reader, wanted, request.Parent{})
	}
	parent, err := readParent(ctx, in.session, cluster, in.From)
	if err != nil {
		return nil, err
	}
	if len(parent.Actions) > 1 && len(wanted.Targets) > 0 {
		return nil, fmt.Errorf("%s has %d actions, which would all run on each target at once; leave the target out, "+
			"name one of its Backups, or pass one action's artifacts with --artifact", parent.Name, len(parent.Actions))
	}
	return in.NewSetFrom(ctx, cluster, reader, wanted, parent)
}

// NewSetFrom is NewSet for a parent that has been read.
func (in *Inputs) NewSetFrom(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, wanted request.Request, parent request.Parent,
) (*v1alpha1.ActionSet, error) {
	sources := request.NewBlueprints(ctx, reader, cluster.Namespace)
	resolved, err := wanted.Resolve(parent.Actions, sources)
	if err != nil {
		return nil, err
	}
	resolved.Report(in.session.Messages)
	err = wanted.Check(resolved.Actions, sources)
	if err != nil {
		return nil, session.UsageErrorf("%w", err)
	}
	set := request.NewSet(cluster.Namespace, request.Name(wanted.Action), resolved.Actions)
	set.Spec.ServiceAccountName = in.ServiceAccount
	if in.ServiceAccount == "" && !in.Embedded {
		set.Spec.ServiceAccountName = cluster.InheritAccount(ctx, parent.ServiceAccountName)
	}
	if in.ServiceAccount != "" && in.Embedded {
		return nil, session.UsageErrorf(
			"an embedded run has your own rights, so it takes no --service-account; use --as")
	}
	parent.NameBackups(set)
	return set, nil
}

// CheckNames finds a mistyped name before it leaves a failed set behind. What the
// user may not read is left to the operator.
func CheckNames(
	ctx context.Context, cluster *connect.Cluster, set *v1alpha1.ActionSet, targets []v1alpha1.ObjectReference,
) error {
	action := set.Spec.Actions[0]
	source, err := cluster.ReadBlueprint(ctx, action.Blueprint)
	if blueprints.IsBuiltin(action.Blueprint) {
		// Without an object to miss, nothing else would show a wrong -n.
		err = cmp.Or(err, cluster.RequireOperator(ctx))
		if err != nil {
			return err
		}
	}
	if apierrors.IsNotFound(err) {
		// A wrong -n is the likelier cause.
		return cmp.Or(cluster.RequireOperator(ctx), connect.Explain(err, set.Namespace))
	}
	if err == nil {
		names := slices.Sorted(maps.Keys(source.Actions))
		if !slices.Contains(names, action.Name) {
			return fmt.Errorf("the Blueprint %q has no action %q; %s",
				source.Name, action.Name, suggest.Among(action.Name, names))
		}
	}
	for _, target := range targets {
		kind := param.ResourceOf(target)
		namespace := target.Namespace
		if kind.Resource == "namespaces" {
			namespace = ""
		}
		_, err := cluster.Dynamic.Resource(kind).Namespace(namespace).Get(ctx, target.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("the target %s does not exist; "+
				"check the name, and write KIND/NAMESPACE/NAME for another namespace", request.ShowTarget(target))
		}
	}
	return nil
}
