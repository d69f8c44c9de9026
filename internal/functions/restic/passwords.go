package restic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// passwords are those that restic.sh tries on a repository.
type passwords struct {
	// first is also the password of a new repository.
	first string
	// other is a second spelling of a password that was given.
	other string
	// derived come from the Profile's keys.
	derived []string
	// public says that Kanister's constant is tried last. A backup then replaces it by the first.
	public bool
	// mayCreate is false where a new repository would get that constant, and nobody has asked for it.
	mayCreate bool
}

// passwordsOf returns the passwords of a Profile, after the one that is given, if any.
func passwordsOf(profile *param.Profile, given *string) passwords {
	derived := param.KeysOf(profile).ResticPasswords()
	switch {
	case given != nil && *given != constantKey:
		// A second copy has the password of its own Profile, and is restored by the same Blueprint.
		return passwords{first: *given, other: shellWord(*given), derived: derived, mayCreate: true}
	case len(derived) > 0:
		return passwords{first: derived[0], derived: derived[1:], public: true, mayCreate: true}
	}
	return passwords{first: constantKey, mayCreate: param.WantsNoKey(profile)}
}

// forReceipts leaves out the public password if a backup's snapshots all had the Profile's. A repository that
// opens with it now is another, which anyone with the bucket could have put there.
func (p passwords) forReceipts(receipts ...v1alpha1.Receipt) passwords {
	isSnapshot := func(r v1alpha1.Receipt) bool { return r.Snapshot != "" }
	hadOther := func(r v1alpha1.Receipt) bool { return isSnapshot(r) && (r.Password == nil || !r.Password.Profile) }
	if slices.ContainsFunc(receipts, isSnapshot) && !slices.ContainsFunc(receipts, hadOther) {
		p.public = false
	}
	return p
}

// all lists them in the order of restic.sh.
func (p passwords) all() []string {
	all := slices.Compact(slices.Concat([]string{p.first, cmp.Or(p.other, p.first)}, p.derived))
	if p.public {
		all = append(all, constantKey)
	}
	return all
}

// variables returns what restic.sh reads, with a text after each name. Each is set, since the container may have it.
func (p passwords) variables(suffix string) map[string]string {
	when := func(holds bool, value string) string {
		if holds {
			return value
		}
		return ""
	}
	return map[string]string{
		"DAVIT_KEY" + suffix:           p.first,
		"DAVIT_REWRITTEN_KEY" + suffix: when(p.other != p.first, p.other),
		"DAVIT_PROFILE_KEYS" + suffix:  strings.Join(p.derived, " "),
		"DAVIT_PUBLIC_KEY" + suffix:    when(p.public, constantKey),
		"DAVIT_MAY_CREATE" + suffix:    when(p.mayCreate, "true"),
	}
}

// mask leaves the constant alone, which is no secret.
func (p passwords) mask(masker *redact.Masker) {
	if p.first != constantKey {
		masker.Add(p.first)
	}
}

// PasswordArgs name a password for every repository, in place of those that the receipts lead to.
type PasswordArgs struct {
	PasswordSecret string `json:"passwordSecret" doc:"The password's Secret, as NAMESPACE/NAME. Unset, the receipt's."`
	PasswordKey    string `json:"passwordKey" default:"password" doc:"The key in that Secret."`
}

// source returns where a snapshot's password is, or nil for the public one.
func (a PasswordArgs) source(snapshot v1alpha1.Receipt) (*v1alpha1.PasswordSource, error) {
	if a.PasswordSecret == "" {
		return snapshot.Password, nil
	}
	namespace, name, _ := strings.Cut(a.PasswordSecret, "/")
	if namespace == "" || name == "" {
		return nil, refuseArg("passwordSecret", "%q is not NAMESPACE/NAME", a.PasswordSecret)
	}
	secret := &v1alpha1.ObjectReference{Namespace: namespace, Name: name}
	return &v1alpha1.PasswordSource{Secret: secret, Key: a.PasswordKey}, nil
}

const nameThePassword = "put the password into a Secret, and name that with --password-secret"

// of returns the passwords of a snapshot in the store of a Profile.
func (a PasswordArgs) of(
	ctx context.Context, env *phaseenv.Env, profile *param.Profile, snapshot v1alpha1.Receipt,
) (passwords, error) {
	source, err := a.source(snapshot)
	switch {
	case err != nil:
		return passwords{}, err
	case source != nil && source.Profile && !profile.Encrypts():
		return passwords{}, failure.New(v1alpha1.ReasonWrongKey,
			"its password derives from a key, and the Profile has none").
			WithFix("use the Profile that made the backup, or its recovery kit")
	case source == nil || source.Profile:
		return passwordsOf(profile, nil).forReceipts(snapshot), nil
	case source.Secret == nil:
		return passwords{}, failure.New(v1alpha1.ReasonWrongPassword, "its password did not come from a Secret").
			WithFix(nameThePassword)
	}
	stored, err := readPassword(ctx, env, source)
	if err != nil {
		return passwords{}, err
	}
	// A Blueprint may or may not have cut off the line break that a Secret made from a file has.
	key := strings.Trim(stored, "\r\n")
	found := passwordsOf(profile, &key)
	if stored != key {
		found.other = stored
	}
	found.mask(env.Masker)
	return found, nil
}

func readPassword(ctx context.Context, env *phaseenv.Env, source *v1alpha1.PasswordSource) (string, error) {
	secret, err := param.ReadSecret(ctx, param.APIReader{Client: env.Dynamic}, *source.Secret)
	if err != nil {
		return "", failure.From(err).WithFix(nameThePassword)
	}
	value, found := secret.Data[source.Key]
	if !found {
		return "", failure.New(v1alpha1.ReasonNotFound,
			"the Secret %s/%s has no key %q", secret.Namespace, secret.Name, source.Key).
			WithFix("%s", suggest.Among(source.Key, slices.Sorted(maps.Keys(secret.Data))))
	}
	return string(value), nil
}
