package restic

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
)

// openLimit is how long a store may take to show a repository.
const openLimit = 2 * time.Minute

// RepositoryArgs are the arguments of every function here.
type RepositoryArgs struct {
	EncryptionKey *string       `json:"encryptionKey" doc:"The repository's password. Unset, it derives from the Profile's key."`
	InsecureTLS   bool          `json:"insecureTLS" doc:"Does not check the store's certificate, like the Profile's skipSSLVerify."`
	LockTimeout   time.Duration `json:"lockTimeout" default:"5m" doc:"How long restic 0.16 or newer waits for another process's lock."`
}

func (a RepositoryArgs) repositoryArgs() RepositoryArgs { return a }

func (a RepositoryArgs) validate() error {
	switch key := a.EncryptionKey; {
	case key == nil:
	case *key == "":
		return refuseArg("encryptionKey", "it is empty").WithFix("check what its template gives, or leave it out for a repository that has no key of its own")
	case strings.ContainsRune(*key, 0):
		return refuseArg("encryptionKey", "it holds a NUL byte, which restic cannot be given").WithFix("encode it, with b64enc for example")
	}
	return nil
}

// refuseArg places a failure at one argument.
func refuseArg(arg, format string, args ...any) *failure.Error {
	return failure.InvalidArgument(format, args...).At("args.%s", arg)
}

// store is a Profile that restic can use.
type store struct{ location.Profile }

func storeOf(env *phaseenv.Env) (store, error) {
	profile, err := env.Params.Profile.ForStore()
	if err != nil {
		return store{}, err
	}
	return store{profile}, checkProfile(profile)
}

// resolve returns a prefix with the bucket as its first segment. As in Kanister, the Profile's own prefix plays no part.
func (s store) resolve(arg, prefix string) (string, error) {
	bucket := s.Location.Bucket
	prefix = strings.TrimSpace(prefix)
	if first, _, _ := strings.Cut(prefix, "/"); first != bucket {
		prefix = path.Join(bucket, prefix)
	}
	if first, _, _ := strings.Cut(path.Clean(prefix), "/"); first != bucket {
		return "", refuseArg(arg, "it climbs out of the bucket %q", bucket).WithFix(`remove its ".."`)
	}
	return prefix, nil
}

// repository returns restic's name for a resolved prefix.
func (s store) repository(prefix string) string {
	folder := strings.TrimPrefix(prefix, s.Location.Bucket) + "/"
	switch s.Location.Type {
	case location.GCS:
		return "gs:" + s.Location.Bucket + ":" + folder
	case location.Azure:
		return "azure:" + s.Location.Bucket + ":" + folder
	default:
		return "s3:" + cmp.Or(strings.TrimRight(strings.TrimSpace(s.Location.Endpoint), "/"), "s3.amazonaws.com") + "/" + prefix
	}
}

// variables are what restic.sh reads.
type variables struct{ plain, secret map[string]string }

func (s store) variables(ctx context.Context, env *phaseenv.Env, args RepositoryArgs) (variables, error) {
	via := env.Config().Transport
	login, err := location.LoginTo(ctx, s.Profile, via)
	if err != nil {
		return variables{}, failure.InvalidProfile("%w", err).At("the Profile's credential")
	}
	address, err := url.Parse(login.URL)
	if err != nil {
		return variables{}, err
	}
	v := variables{
		plain:  map[string]string{"DAVIT_OPEN_SECONDS": strconv.Itoa(int(openLimit.Seconds())), "DAVIT_LOCK_TIMEOUT": args.LockTimeout.String()},
		secret: s.credentials(login, address),
	}
	if args.InsecureTLS || s.SkipSSLVerify || via.For(address).TLSClientConfig.InsecureSkipVerify {
		v.plain["DAVIT_INSECURE"] = "true"
	}
	env.Masker.Add(login.Secret, login.Token)
	if err := s.addAWS(env.Masker, v); err != nil {
		return variables{}, err
	}
	tried := passwordsOf(env.Params.Profile, args.EncryptionKey).forReceipts(env.Briefing.Receipts...)
	tried.mask(env.Masker)
	maps.Copy(v.secret, tried.variables(""))
	return v, nil
}

// addAWS gives restic the region, and what it needs to renew the session of a role.
func (s store) addAWS(masker *redact.Masker, v variables) error {
	if s.Location.Type != location.S3 {
		return nil
	}
	region := strings.TrimSpace(s.Location.Region)
	maps.Copy(v.plain, withoutEmpty(map[string]string{"AWS_DEFAULT_REGION": region}))
	stated, err := s.StatedLogin()
	// Without keys the identity is the operator's, which no pod has.
	if err != nil || stated.Role == "" || stated.Secret == "" {
		return err
	}
	masker.Add(stated.Secret, stated.Token)
	maps.Copy(v.secret, withoutEmpty(map[string]string{
		"DAVIT_ROLE": stated.Role, "DAVIT_ROLE_KEY_ID": stated.ID, "DAVIT_ROLE_KEY": stated.Secret,
		"DAVIT_ROLE_TOKEN": stated.Token,
	}))
	// These lead restic to the token service that the operator has asked.
	if strings.TrimSpace(s.Location.Endpoint) != "" {
		region = cmp.Or(os.Getenv("AWS_REGION"), region)
	}
	maps.Copy(v.plain, withoutEmpty(map[string]string{
		"RESTIC_AWS_ASSUME_ROLE_REGION": region, "RESTIC_AWS_ASSUME_ROLE_STS_ENDPOINT": os.Getenv("AWS_ENDPOINT_URL_STS"),
	}))
	return nil
}

// credentials leaves out what is empty, so that restic falls back on its pod's identity.
func (s store) credentials(login location.Login, address *url.URL) map[string]string {
	var named map[string]string
	switch s.Location.Type {
	case location.GCS:
		named = map[string]string{"GOOGLE_PROJECT_ID": login.ID, "DAVIT_GOOGLE_KEY": strings.TrimPrefix(login.Secret, "\ufeff")}
	case location.Azure:
		account, suffix, _ := strings.Cut(address.Host, ".blob.")
		named = map[string]string{
			"AZURE_ACCOUNT_NAME": account, "AZURE_ACCOUNT_KEY": login.Secret, "AZURE_ENDPOINT_SUFFIX": suffix,
			"AZURE_ACCOUNT_SAS": login.Token[strings.Index(login.Token, "?")+1:],
		}
	default:
		named = map[string]string{
			"AWS_ACCESS_KEY_ID": login.ID, "AWS_SECRET_ACCESS_KEY": login.Secret, "AWS_SESSION_TOKEN": login.Token, "RESTIC_AWS_ASSUME_ROLE_ARN": login.Role,
		}
	}
	set := withoutEmpty(named)
	if s.Location.Type == location.S3 && login.Secret != "" {
		// A token of the container's own does not belong to these keys.
		set["AWS_SESSION_TOKEN"] = login.Token
	}
	if s.Location.Type == location.Azure && login.Token != "" {
		// restic would prefer a key of the container's own.
		set["AZURE_ACCOUNT_KEY"] = ""
	}
	return set
}

// settings passes the live settings into an application's container. A pod gets them from its runner.
func settings(now *config.Snapshot) (named map[string]string, stdin []byte) {
	named = map[string]string{"DAVIT_HTTP_PROXY": now.HTTPProxy, "DAVIT_HTTPS_PROXY": now.HTTPSProxy}
	if now.HTTPProxy != "" || now.HTTPSProxy != "" || len(now.NoProxy) > 0 {
		named["DAVIT_NO_PROXY"] = strings.Join(now.EffectiveNoProxy(), ",")
	}
	if now.CACerts != "" {
		named["DAVIT_TRUST"], stdin = "stdin", []byte(now.CACerts)
	}
	return withoutEmpty(named), stdin
}

func withoutEmpty(named map[string]string) map[string]string {
	maps.DeleteFunc(named, func(_, value string) bool { return value == "" })
	return named
}
