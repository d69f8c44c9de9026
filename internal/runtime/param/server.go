package param

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Server is how to reach the target's database. The set's options and Secret win over what the target shows.
type Server struct {
	Image     string
	Container string
	Host      string
	Port      string
	User      string
	Password  string
	// Database is the one that the image creates when it first starts.
	Database string
	// Claim is the only claim that the server's containers mount, or empty.
	Claim  string
	Mounts []Mount
}

const (
	optionImage       = "image"
	optionHost        = "host"
	optionPort        = "port"
	optionUser        = "user"
	optionPasswordKey = "passwordKey"
	// optionEndpoint is etcd's word for the host and the port.
	optionEndpoint = "endpoint"
)

// ServerOptions are the options that a template reads through .Servers.
var ServerOptions = []string{optionImage, optionHost, optionPort, optionUser, optionPasswordKey}

// ReadServers sets params.Servers. names reports whether a template spells out a path, and only such
// kinds are read. It returns the fields that could not be.
func ReadServers(ctx context.Context, reader Reader, spec v1alpha1.ActionSpec, params *Params,
	names func(path ...string) bool,
) []Missing {
	var missing []Missing
	for _, kind := range ServerKinds() {
		if !names("Servers", kind) {
			continue
		}
		server := &Server{}
		if params.Servers == nil {
			params.Servers = map[string]*Server{}
		}
		params.Servers[kind] = server
		for _, part := range newServerFinder(reader, kind, spec, params).parts(server) {
			err := part.read(ctx)
			if err == nil {
				continue
			}
			cause := failure.From(err).At("object")
			cause.Fix = cmp.Or(cause.Fix, part.fix)
			for _, field := range part.fields {
				missing = append(missing, Missing{[]string{"Servers", kind, field}, cause})
			}
		}
	}
	return missing
}

// ReadLogin returns how an action would log in to one kind of server in its target.
func ReadLogin(ctx context.Context, reader Reader, spec v1alpha1.ActionSpec, kind string) (Server, error) {
	spec.Profile = nil
	facts, err := ReadFacts(ctx, reader, spec, nil, time.Now())
	if err != nil {
		return Server{}, err
	}
	params, missing := Build(ctx, reader, spec, facts)
	if len(missing) > 0 {
		return Server{}, missing[0].Err
	}
	var server Server
	server.User, server.Password, err = newServerFinder(reader, kind, spec, params).findLogin(ctx)
	return server, err
}

// ServerPasswords lists the passwords among params.Servers, for masking.
func ServerPasswords(params *Params) []string {
	var passwords []string
	for _, server := range params.Servers {
		passwords = append(passwords, server.Password)
	}
	return passwords
}

// ServerCredentials is Credentials for params.Servers.
func ServerCredentials(params *Params, spec v1alpha1.ActionSpec) redact.Credentials {
	var sources []credentialSource
	for _, server := range params.Servers {
		sources = append(sources, credentialSource{title: "the server's login", data: map[string][]byte{
			"password": []byte(server.Password), "user": []byte(server.User), "database": []byte(server.Database),
		}})
	}
	return credentialsIn(sources, params, spec)
}

// serverFinder finds one kind of server in a target.
type serverFinder struct {
	reader     Reader
	kind       string
	convention convention
	target     *TargetParams
	options    map[string]string
	// secretGiven says that the set names a Secret for the login. secrets lacks it if it could not be read.
	secretGiven bool
	secrets     map[string]corev1.Secret

	object   map[string]any
	template corev1.PodTemplateSpec
	// ownLabels tell the target's pods from others.
	ownLabels map[string]string
	container corev1.Container
	variables *variables
}

func newServerFinder(reader Reader, kind string, spec v1alpha1.ActionSpec, params *Params) *serverFinder {
	f := &serverFinder{
		reader: reader, kind: kind, convention: conventions[kind], target: params.Target,
		options: spec.Options, secrets: params.Secrets, object: params.Object, template: podTemplate(params.Object),
	}
	_, f.secretGiven = spec.Secrets[kind]
	f.ownLabels, _, _ = unstructured.NestedStringMap(params.Object, "spec", "selector", "matchLabels")
	if len(f.ownLabels) == 0 {
		f.ownLabels = f.template.Labels
	}
	if containers := f.template.Spec.Containers; len(containers) > 0 {
		byLikeness := func(a, b corev1.Container) int { return f.likeness(a) - f.likeness(b) }
		f.container = slices.MaxFunc(containers, byLikeness)
	}
	f.variables = &variables{
		reader: reader, namespace: f.target.Namespace, pod: f.template.Spec, container: f.container,
		read: map[source]map[string]string{},
	}
	return f
}

// likeness is highest for the container that is most like the server. Each sign outweighs all later ones.
func (f *serverFinder) likeness(container corev1.Container) int {
	repository := RepositoryOf(container.Image)
	score := 0
	for _, sign := range []bool{
		!IsHelper(container),
		declaresPort(container, f.convention.port),
		f.convention.image.MatchString(repository),
		mountsClaim(f.template.Spec, container),
		f.convention.image.MatchString(container.Name),
	} {
		score *= 2
		if sign {
			score++
		}
	}
	return score
}

// IsHelper reports whether a container looks like one that runs beside a server, such as an exporter.
func IsHelper(container corev1.Container) bool {
	return helperName.MatchString(RepositoryOf(container.Image)) || helperName.MatchString(container.Name)
}

// RepositoryOf returns the last segment of an image's name.
func RepositoryOf(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

func (f *serverFinder) findImage() string {
	isServer := declaresPort(f.container, f.convention.port) ||
		f.convention.image.MatchString(RepositoryOf(f.container.Image))
	addressed := f.options[optionHost] != "" || f.options[optionEndpoint] != ""
	if !isServer && addressed || f.container.Image == "" && f.secretGiven {
		return cmp.Or(defaultImages[f.kind], f.container.Image)
	}
	return f.container.Image
}

// serverPart is the fields of a Server that are found together.
type serverPart struct {
	fields []string
	fix    string
	read   func(context.Context) error
}

func (f *serverFinder) parts(server *Server) []serverPart {
	server.Container = f.container.Name
	server.Mounts = mountsOf(f.object, f.template.Spec, f.container)
	server.Claim = onlyClaim(server.Mounts)
	giveSecret := "give the password as the Secret " + f.kind
	return []serverPart{
		{[]string{"Image"}, "set the option image", func(context.Context) error {
			server.Image = cmp.Or(f.options[optionImage], f.findImage())
			if server.Image == "" {
				return failure.New(v1alpha1.ReasonNotFound, "the target has no pods to take a client image from")
			}
			return nil
		}},
		{[]string{"Host", "Port"}, "set the options host and port", func(ctx context.Context) (err error) {
			server.Host, server.Port, err = f.findAddress(ctx)
			return err
		}},
		{[]string{"User", "Password"}, giveSecret, func(ctx context.Context) (err error) {
			server.User, server.Password, err = f.findLogin(ctx)
			return err
		}},
		{[]string{"Database"}, "name the database in an option", func(ctx context.Context) (err error) {
			server.Database, err = f.variables.first(ctx, f.convention.databaseVariables)
			return err
		}},
	}
}

func (f *serverFinder) findLogin(ctx context.Context) (user, password string, _ error) {
	wanted := f.options[optionUser]
	if f.secretGiven {
		password, err := f.givenPassword()
		if err != nil || wanted != "" || f.convention.admin != "" {
			return cmp.Or(wanted, f.convention.admin), password, err
		}
		user, _, _ := f.targetLogin(ctx, "") // The Secret may be given because that login cannot be read.
		return user, password, nil
	}
	if f.options[optionPasswordKey] != "" && f.options[optionPasswordKey] != defaultPasswordKey {
		return "", "", failure.InvalidActionSet("the option passwordKey is set, and the Secret %s is not", f.kind).
			WithFix("give that Secret, or remove the option")
	}
	return f.targetLogin(ctx, wanted)
}

const defaultPasswordKey = "password"

func (f *serverFinder) givenPassword() (string, error) {
	secret, read := f.secrets[f.kind]
	if !read {
		return "", failure.New(v1alpha1.ReasonNotFound, "the set's Secret with the password could not be read").
			WithFix("create it, or correct its name")
	}
	key := cmp.Or(f.options[optionPasswordKey], defaultPasswordKey)
	password, found := secret.Data[key]
	if !found {
		return "", failure.New(v1alpha1.ReasonNotFound, "the Secret %q has no key %q", secret.Name, key).
			WithFix("set the option passwordKey; %s", suggest.Among(key, slices.Sorted(maps.Keys(secret.Data))))
	}
	return trimLineEnd(string(password)), nil
}

// targetLogin returns the wanted account, or else that with the most rights, and its password.
func (f *serverFinder) targetLogin(ctx context.Context, wanted string) (user, password string, _ error) {
	withoutPassword := wanted
	for _, login := range f.convention.logins {
		named, err := f.variables.first(ctx, login.userVariables)
		if err != nil {
			return "", "", err
		}
		user := cmp.Or(named, login.defaultUser)
		if wanted != "" && user != wanted {
			continue
		}
		password, err := f.variables.first(ctx, login.passwordVariables)
		if password == "" && err == nil {
			password, err = f.variables.afterFlag(ctx, login.passwordFlag)
		}
		if password != "" || err != nil {
			return user, password, err
		}
		withoutPassword = cmp.Or(withoutPassword, named)
	}
	return cmp.Or(withoutPassword, f.convention.admin), "", nil
}
