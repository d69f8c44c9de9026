package pod

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
)

// MainContainer is the name under which a podOverride finds a function's container.
const MainContainer = "container"

// Args are the arguments of every function that creates a pod. Embed them.
type Args struct {
	PodOverride    map[string]any    `json:"podOverride" doc:"A strategic merge patch for the pod's spec. The ActionSet's podOverride is applied after it."`
	PodLabels      map[string]string `json:"podLabels" doc:"Labels for the pod. They win over the ActionSet's podLabels."`
	PodAnnotations map[string]string `json:"podAnnotations" doc:"Annotations for the pod. They win over the ActionSet's podAnnotations."`
	Env            map[string]string `json:"env" doc:"Variables for the function's containers. They arrive unchanged, and secret ones by Secret."`
	Restricted     bool              `json:"restricted" doc:"Passes Pod Security restricted, with a read-only root, an empty /tmp and no token."`
	RunAs          string            `json:"runAs" doc:"The user of a restricted pod: target, the default, or nobody."`
	PodTraits      string            `json:"podTraits" doc:"An earlier .Target.PodTraits, to stand in for the target's pull secrets, tolerations and user."`
}

// Validate finds what the API server would refuse.
func (a Args) Validate() error {
	if err := validateMetadata(a.PodLabels, a.PodAnnotations); err != nil {
		return err.At("args")
	}
	if err := validateEnv(a.Env); err != nil {
		return err.At("args.env")
	}
	if !slices.Contains([]string{"", runAsTarget, runAsNobody}, a.RunAs) {
		return failure.InvalidArgument("%.40q is neither target nor nobody", a.RunAs).At("args.runAs")
	}
	if a.RunAs != "" && !a.Restricted {
		return failure.InvalidArgument("it applies only to a restricted pod").WithFix("set restricted").At("args.runAs")
	}
	if _, err := patch(Command("image").Pod, a.PodOverride); err != nil {
		return err.At("args.podOverride")
	}
	return nil
}

func validateMetadata(labels, annotations map[string]string) *failure.Error {
	problems := append(metavalidation.ValidateLabels(labels, field.NewPath("podLabels")),
		apivalidation.ValidateAnnotations(annotations, field.NewPath("podAnnotations"))...)
	if len(problems) > 0 {
		return failure.InvalidArgument("%w", problems.ToAggregate())
	}
	return nil
}

// Spec describes a pod to run.
type Spec struct {
	// The pod's name is Prefix, the attempt's ID and Suffix. Suffix tells the
	// pods of one attempt apart.
	Prefix, Suffix string
	// Namespace defaults to the operator's.
	Namespace string
	// Pod is the spec before any override. Its first container's markers are the outputs.
	Pod corev1.PodSpec
	// Annotations are the function's own, which Args and the ActionSet override.
	Annotations map[string]string
	Args        Args
	// SecretEnv are variables for the first container, passed by Secret and never expanded.
	SecretEnv map[string]string
	// InjectKando puts Davit's kando on the PATH of every container.
	InjectKando bool
	// JobID copies the ActionSet's label kanister.io/JobID.
	JobID bool
	// FailFast fails at the first container that exits non-zero, without waiting for the others.
	FailFast bool
}

// Command returns the Spec of a pod with one container. The kubelet expands
// $(VAR) and $$ in the command; see Literal.
func Command(image string, command ...string) Spec {
	return Spec{Pod: corev1.PodSpec{Containers: []corev1.Container{{
		Name: MainContainer, Image: image, Command: command, ImagePullPolicy: corev1.PullIfNotPresent,
	}}}}
}

func (s Spec) namespace(env *phaseenv.Env) string {
	if s.Namespace == "" {
		return env.Namespace
	}
	return s.Namespace
}

// Rights lists what running the pod needs. Without the right to watch, pods are polled.
func (s Spec) Rights(env *phaseenv.Env) []access.Right {
	namespace := s.namespace(env)
	rights := []access.Right{
		right("create", "pods", namespace), right("get", "pods", namespace),
		right("delete", "pods", namespace), right("get", "pods/log", namespace),
	}
	if plan, err := s.plan(env, nil); err == nil && len(plan.secrets) > 0 {
		rights = append(rights, right("create", "secrets", namespace), right("delete", "secrets", namespace))
	}
	return rights
}

// Check finds what is wrong with the spec and its overrides, without a request.
func (s Spec) Check(env *phaseenv.Env) error {
	_, err := s.plan(env, nil)
	return err
}

func right(verb, resource, namespace string) access.Right {
	return access.Right{Verb: verb, Resource: resource, Namespace: namespace}
}

// plan is a pod as it will be submitted.
type plan struct {
	pod *corev1.Pod
	// secrets is the data of the Secret that has the pod's name.
	secrets map[string][]byte
	traits  param.PodTraits
	// restricted says that the pod has been changed to pass Pod Security.
	restricted bool
}

// sourceKeys returns the names of the variables that one of envFrom defines.
type sourceKeys func(corev1.EnvFromSource) []string

func (s Spec) plan(env *phaseenv.Env, keys sourceKeys) (*plan, error) {
	if err := validateMetadata(env.Params.PodLabels, env.Params.PodAnnotations); err != nil {
		return nil, err.At("the ActionSet")
	}
	p := &plan{pod: &corev1.Pod{ObjectMeta: s.metadata(env), Spec: *s.Pod.DeepCopy()}, secrets: map[string][]byte{}}
	p.pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	main := s.Pod.Containers[0].Name
	for _, name := range slices.Sorted(maps.Keys(s.SecretEnv)) {
		first := &p.pod.Spec.Containers[0]
		first.Env = append(first.Env, p.secretVar(name, s.SecretEnv[name]))
	}
	if err := p.inherit(env, s); err != nil {
		return nil, err
	}
	if err := p.addEnv(env, s); err != nil {
		return nil, err
	}
	if err := p.override("args.podOverride", s.Args.PodOverride); err != nil {
		return nil, err
	}
	if err := p.override("the ActionSet's podOverride", spread(env.Params.PodOverride, s.Pod)); err != nil {
		return nil, err
	}
	if err := p.settle(main); err != nil {
		return nil, err
	}
	if s.Args.Restricted {
		p.lockDown()
	}
	p.chooseAccount(env)
	for container := range allContainers(&p.pod.Spec) {
		if err := checkSizes(container); err != nil {
			return nil, err
		}
		p.moveSecrets(container, env)
	}
	if err := p.checkLeaks(env); err != nil {
		return nil, err
	}
	p.equip(env, s.InjectKando || env.NeedsOwnKando(), keys)
	return p, nil
}

func (s Spec) metadata(env *phaseenv.Env) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: s.Prefix + env.ID + s.Suffix, Namespace: s.namespace(env),
		Labels:      merged(createdByLabel(), env.Params.PodLabels, s.Args.PodLabels, s.jobID(env), env.Set.Labels()),
		Annotations: merged(defaultAnnotations, s.Annotations, env.Params.PodAnnotations, s.Args.PodAnnotations, env.Set.Annotations()),
	}
}

func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// chooseAccount comes after the overrides, since they may name an account.
func (p *plan) chooseAccount(env *phaseenv.Env) {
	spec := &p.pod.Spec
	switch {
	case spec.ServiceAccountName != "" || spec.DeprecatedServiceAccount != "":
	case !env.TokensForAll:
		spec.ServiceAccountName = "default"
		spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	case p.pod.Namespace == env.Namespace:
		spec.ServiceAccountName = env.ServiceAccount
	}
}

func (p *plan) override(place string, override map[string]any) error {
	spec, err := patch(p.pod.Spec, override)
	if err != nil {
		return err.At("%s", place)
	}
	p.pod.Spec = spec
	return nil
}

// patch applies a strategic merge patch.
func patch(spec corev1.PodSpec, override map[string]any) (patched corev1.PodSpec, _ *failure.Error) {
	if len(override) == 0 {
		return spec, nil
	}
	original, _ := json.Marshal(spec) // A PodSpec always encodes.
	changes, err := json.Marshal(override)
	var result []byte
	if err == nil {
		result, err = strategicpatch.StrategicMergePatch(original, changes, corev1.PodSpec{})
	}
	if err == nil {
		err = json.Unmarshal(result, &patched)
	}
	if err != nil {
		return patched, failure.InvalidArgument("%w", err).WithFix("write it like a pod's spec, with a name for each container, variable and volume")
	}
	return patched, unknownField(result)
}

// UnknownField finds a field of a podOverride that a pod's spec does not have, where templates do not hide it.
func UnknownField(override map[string]any) *failure.Error {
	changes, _ := json.Marshal(override) // It was decoded from JSON.
	result, err := strategicpatch.StrategicMergePatch([]byte("{}"), changes, corev1.PodSpec{})
	if err != nil {
		return nil //nolint:nilerr // A template may stand where the patch needs a list or a map.
	}
	return unknownField(result)
}

// unknownField refuses what would be dropped: a volume whose source is mistyped becomes an emptyDir.
func unknownField(spec []byte) *failure.Error {
	strict := json.NewDecoder(bytes.NewReader(spec))
	strict.DisallowUnknownFields()
	name, unknown := strings.CutPrefix(fmt.Sprint(strict.Decode(&corev1.PodSpec{})), "json: unknown field ")
	// A patch's directives, such as $patch, stay where there was nothing to apply them to.
	if !unknown || strings.HasPrefix(name, `"$`) || strings.Contains(name, "{{") {
		return nil
	}
	return failure.InvalidArgument("unknown field %s", name).WithFix("it patches the pod's spec, so check the spelling and the nesting")
}

// spread copies the ActionSet's entry for MainContainer to each container of a
// function that has none of that name, unless the container has an entry of its own.
func spread(override map[string]any, spec corev1.PodSpec) map[string]any {
	entries, _ := override["containers"].([]any)
	at := indexOfEntry(entries, MainContainer)
	if at < 0 || indexOfContainer(spec.Containers, MainContainer) >= 0 {
		return override
	}
	shared, _ := entries[at].(map[string]any)
	spreadOut := maps.Clone(override)
	spreadOut["containers"] = slices.Delete(slices.Clone(entries), at, at+1)
	for list, containers := range map[string][]corev1.Container{"containers": spec.Containers, "initContainers": spec.InitContainers} {
		own, _ := spreadOut[list].([]any)
		for _, container := range containers {
			if indexOfEntry(own, container.Name) < 0 {
				entry := maps.Clone(shared)
				entry["name"] = container.Name
				own = append(slices.Clip(own), entry)
				spreadOut[list] = own
			}
		}
	}
	return spreadOut
}

func indexOfEntry(entries []any, name string) int {
	return slices.IndexFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["name"] == name
	})
}

func indexOfContainer(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}

// settle checks the overridden spec, and puts the main container first again.
func (p *plan) settle(main string) error {
	spec := &p.pod.Spec
	at := indexOfContainer(spec.Containers, main)
	if at < 0 {
		return failure.InvalidArgument("podOverride removes the container %q", main).WithFix("keep it: it runs the command")
	}
	first := spec.Containers[at]
	spec.Containers = slices.Insert(slices.Delete(spec.Containers, at, at+1), 0, first)
	if spec.RestartPolicy == "" || spec.RestartPolicy == corev1.RestartPolicyAlways {
		return failure.InvalidArgument("podOverride makes restartPolicy Always, so the command would run for ever").WithFix("remove it; a phase's retry repeats a command that fails")
	}
	for container := range allContainers(spec) {
		if container.Image == "" {
			return failure.InvalidArgument("container %q has no image", container.Name).WithFix("give it one; to change the function's own container, podOverride must name it %q", main)
		}
	}
	return nil
}

// allContainers yields the init containers and then the others.
func allContainers(spec *corev1.PodSpec) func(yield func(*corev1.Container) bool) {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// isSidecar reports whether an init container runs beside the others.
func isSidecar(init corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
