package pod

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/runtime/phaseenv"
)

const (
	// helperPrefix starts the names of Davit's own init containers.
	helperPrefix = "davit-"
	toolsVolume  = "davit-tools"
	toolsDir     = "/.davit"
	// imageKando is where Davit's image has kando.
	imageKando = "/usr/local/bin/kando"
	// InjectedKando is where every container of a pod with Spec.InjectKando has kando.
	InjectedKando = toolsDir + "/kando"
)

// Setting PATH would replace the image's own, which only the node knows. So
// kando is mounted into folders that are on it already.
var kandoOnPath = []string{"/usr/local/bin/kando", "/bin/kando"}

// Each of these replaces a tool's default roots, but for Node's, which adds to them.
var bundleVariables = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"}

// equip gives the containers the settings in force and, where needed, kando.
func (p *plan) equip(env *phaseenv.Env, injectKando bool, keys sourceKeys) {
	settings := env.Config()
	spec := &p.pod.Spec
	bundles := map[string]string{}
	var helpers []corev1.Container
	for container := range allContainers(spec) {
		own := ownVariables(container, keys)
		added := kandoVariables(env)
		for name, value := range env.KandoSecrets() {
			added = append(added, p.secretVar(name, value))
		}
		add := func(value string, names ...string) {
			// Tools differ in which spelling they prefer, so either one keeps both out.
			if value == "" || slices.ContainsFunc(names, func(name string) bool { return own[name] }) {
				return
			}
			for _, name := range names {
				added = append(added, p.settingVar(env, name, value))
			}
		}
		add("markers", "KANDO_PROGRESS")
		add(strings.Join(settings.DangerousSkipTLSVerify, ","), "KANDO_SKIP_TLS_VERIFY")
		add(settings.HTTPProxy, "http_proxy", "HTTP_PROXY")
		add(settings.HTTPSProxy, "https_proxy", "HTTPS_PROXY")
		if settings.HTTPProxy != "" || settings.HTTPSProxy != "" || len(settings.NoProxy) > 0 {
			add(strings.Join(settings.EffectiveNoProxy(), ","), "no_proxy", "NO_PROXY")
		}
		trusts := settings.CACerts != "" && !own["SSL_CERT_FILE"]
		if trusts {
			if bundles[container.Image] == "" {
				bundles[container.Image] = fmt.Sprintf("%s/ca-%d.pem", toolsDir, len(helpers))
				helpers = append(helpers, trustHelper(container, len(helpers), bundles[container.Image], settings))
			}
			for _, name := range bundleVariables {
				add(bundles[container.Image], name)
			}
		}
		if trusts || injectKando {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: toolsVolume, MountPath: toolsDir, ReadOnly: true})
		}
		if injectKando {
			mountKando(container)
		}
		container.Env = append(added, container.Env...)
	}
	if len(helpers) == 0 && !injectKando {
		return
	}
	install := helper("kando", &spec.Containers[0], imageKando, "install", toolsDir)
	install.Image, install.ImagePullPolicy = settings.KandoImage, corev1.PullIfNotPresent
	spec.InitContainers = slices.Concat([]corev1.Container{install}, helpers, spec.InitContainers)
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: toolsVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
}

// settingVar returns the variable for a setting. A proxy's login travels by Secret.
func (p *plan) settingVar(env *phaseenv.Env, name, value string) corev1.EnvVar {
	if !strings.Contains(value, "@") {
		return corev1.EnvVar{Name: name, Value: Literal(value)}
	}
	_, address, hasScheme := strings.Cut(value, "://")
	if !hasScheme {
		address = value
	}
	env.Masker.Add(address[:max(0, strings.LastIndexByte(address, '@'))])
	if proxy, err := url.Parse("//" + address); err == nil {
		password, _ := proxy.User.Password()
		env.Masker.Add(password)
	}
	return p.secretVar(name, value)
}

// helper returns an init container that passes the same admission and quota as like does.
func helper(name string, like *corev1.Container, command ...string) corev1.Container {
	return corev1.Container{
		Name: helperPrefix + name, Image: like.Image, ImagePullPolicy: like.ImagePullPolicy, Command: command,
		SecurityContext: like.SecurityContext.DeepCopy(), Resources: *like.Resources.DeepCopy(),
		VolumeMounts: []corev1.VolumeMount{{Name: toolsVolume, MountPath: toolsDir}},
	}
}

// trustHelper runs on the container's own image, since only there are its roots to be found.
func trustHelper(container *corev1.Container, n int, bundle string, settings *config.Snapshot) corev1.Container {
	trust := helper(fmt.Sprintf("trust-%d", n), container, InjectedKando, "trust-bundle", bundle)
	trust.Env = []corev1.EnvVar{{Name: "DAVIT_CA_CERTS", Value: Literal(settings.CACerts)}}
	return trust
}

func mountKando(container *corev1.Container) {
	for _, path := range kandoOnPath {
		// The runtime could not create the mount point inside a read-only volume.
		covered := slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
			return strings.HasPrefix(path+"/", strings.TrimSuffix(m.MountPath, "/")+"/")
		})
		if !covered {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: toolsVolume, MountPath: path, SubPath: "kando", ReadOnly: true})
		}
	}
	for i, v := range container.Env {
		if v.Name == "PATH" && v.Value != "" {
			container.Env[i].Value += ":" + toolsDir
		}
	}
}

// ownVariables returns the names that the Blueprint or the ActionSet defines for a container.
func ownVariables(container *corev1.Container, keys sourceKeys) map[string]bool {
	own := map[string]bool{}
	for _, v := range container.Env {
		own[v.Name] = true
	}
	if keys == nil {
		return own
	}
	for _, source := range container.EnvFrom {
		for _, key := range keys(source) {
			own[source.Prefix+key] = true
		}
	}
	return own
}

// readSourceKeys looks into envFrom's objects, since a setting's variable in env
// would win over theirs. One that cannot be read is the kubelet's to report.
func readSourceKeys(ctx context.Context, env *phaseenv.Env, namespace string) sourceKeys {
	core := env.Client.CoreV1()
	return func(source corev1.EnvFromSource) []string {
		keys, _ := access.Retry(ctx, func() ([]string, error) {
			switch {
			case source.ConfigMapRef != nil:
				object, err := core.ConfigMaps(namespace).Get(ctx, source.ConfigMapRef.Name, metav1.GetOptions{})
				if err != nil {
					return nil, err
				}
				return slices.Collect(maps.Keys(object.Data)), nil
			case source.SecretRef != nil:
				object, err := core.Secrets(namespace).Get(ctx, source.SecretRef.Name, metav1.GetOptions{})
				if err != nil {
					return nil, err
				}
				return slices.Collect(maps.Keys(object.Data)), nil
			}
			return nil, nil
		})
		return keys
	}
}
