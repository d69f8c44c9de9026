package application

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/runtime/param"
)

// engine is a kind of database that has a builtin Blueprint of its name.
type engine struct {
	name string
	// image matches the last segment of an image's name. It is strict, since postgrest and mongo-express hold no data.
	image *regexp.Regexp
	port  int32
	// needsClaim says that its Blueprint restores into a claim. Without one, the server is a cache.
	needsClaim bool
	// open matches a variable, as NAME=VALUE, that lets the server run without a password. If it is nil,
	// the server needs none unless locked matches its command.
	open, locked *regexp.Regexp
}

var emptyPassword = regexp.MustCompile(`ALLOW_EMPTY_(ROOT_)?PASSWORD=.|HOST_AUTH_METHOD=trust`)

var engines = []engine{
	{
		name: "postgres", port: 5432, open: emptyPassword,
		image: regexp.MustCompile(`^(postgres(ql)?(-\d.*)?|postgis|pgvector|timescaledb(-ha)?|spilo-\d+)$`),
	},
	{
		name: "mysql", port: 3306, open: emptyPassword,
		image: regexp.MustCompile(`^(mysql(-server|-\d.*)?|percona(-server)?)$`),
	},
	{name: "mariadb", port: 3306, open: emptyPassword, image: regexp.MustCompile(`^mariadb(-\d.*)?$`)},
	{
		name: "mongodb", port: 27017, locked: regexp.MustCompile(`--auth|--keyFile|\.conf`),
		image: regexp.MustCompile(`^(mongo|mongodb(-community-server|-enterprise-server)?|percona-server-mongodb)$`),
	},
	{
		name: "redis", port: 6379, needsClaim: true, locked: regexp.MustCompile(`requirepass|aclfile|\.conf`),
		image: regexp.MustCompile(`^(redis(-stack(-server)?|-\d.*)?|valkey)$`),
	},
	{
		name: "etcd", port: 2379, needsClaim: true, locked: regexp.MustCompile(`client-cert-auth|https://`),
		image: regexp.MustCompile(`^etcd$`),
	},
}

// server is a database in a pod.
type server struct {
	engine
	container corev1.Container
}

// serverIn returns the pod's first database, or nil. A container that only borrows an image's client is none.
func serverIn(pod corev1.PodSpec, hasClaims func(corev1.Container) bool) *server {
	for _, container := range pod.Containers {
		for _, e := range engines {
			found := &server{e, container}
			if e.image.MatchString(param.RepositoryOf(container.Image)) && found.serves(hasClaims(container)) {
				return found
			}
		}
	}
	return nil
}

var (
	serverProgram = regexp.MustCompile(`(^|[ /])(postgres|mysqld|mariadbd|mongod|redis-server|valkey-server|etcd)( |$)`)
	clientProgram = regexp.MustCompile(`^(\S*/)?(sleep|tail|psql|mysql|mariadb|mongosh|mongos|redis-cli|valkey-cli) `)
)

func (s server) serves(hasClaims bool) bool {
	command := s.command()
	declaresPort := slices.ContainsFunc(s.container.Ports, func(port corev1.ContainerPort) bool {
		return port.ContainerPort == s.port
	})
	switch {
	case clientProgram.MatchString(command+" ") || strings.Contains(command, "sentinel"):
		return false
	case len(s.container.Command) == 0:
		return true
	}
	return hasClaims || declaresPort || serverProgram.MatchString(command)
}

func (s server) command() string {
	return strings.Join(slices.Concat(s.container.Command, s.container.Args), " ")
}

func (s server) hasVariable(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(s.container.Env, func(variable corev1.EnvVar) bool {
		return pattern.MatchString(variable.Name + "=" + variable.Value)
	})
}

var (
	replicaVariable = regexp.MustCompile(`REPLICATION_MODE=(slave|replica)$|REPLICA_SET_MODE=(secondary|arbiter)$`)
	replicaFlag     = regexp.MustCompile(`--(replicaof|slaveof)`)
)

// isReplica reports whether the server copies its data from another.
func (s server) isReplica() bool {
	return s.hasVariable(replicaVariable) || replicaFlag.MatchString(s.command())
}

// needsPassword reports whether a login without one would be refused, as far as the pod shows.
func (s server) needsPassword() bool {
	if s.open != nil {
		return !s.hasVariable(s.open)
	}
	return s.locked.MatchString(s.command())
}
