package param

import (
	"context"
	"encoding/json"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// KeysOf returns the keys of a Profile, which may be nil. It is no method, because templates could call that.
func KeysOf(profile *Profile) crypt.Keys {
	if profile == nil || profile.keys == nil {
		return crypt.Keys{}
	}
	return profile.keys()
}

// WantsNoKey reports whether a Profile says so. One that is silent may have been written before there were keys.
func WantsNoKey(profile *Profile) bool { return profile != nil && profile.wantsNoKey }

// MarshalJSON gives what kando reads. For a Profile without a key or a lock, that is what Kanister gave.
func (p Profile) MarshalJSON() ([]byte, error) {
	type fields Profile
	text, err := json.Marshal(fields(p))
	if err != nil || !p.Protects() {
		return text, err
	}
	return location.Wrap(text)
}

// unreadKey stands for a key that could not be read. No store opens with it.
const unreadKey = "unread"

// readEncryption gives a Profile its keys and recipients.
func readEncryption(ctx context.Context, reader Reader, source *v1alpha1.Encryption, profile *Profile) error {
	if source == nil {
		return nil
	}
	profile.wantsNoKey = source.None && source.Key == nil
	if profile.wantsNoKey && len(source.Recipients) == 0 {
		return nil
	}
	profile.Recipients = []string{unreadKey}
	// The CRD checks this too, but a Profile may come from a file.
	if source.None || source.Key == nil || source.Key.Secret == nil {
		return failure.InvalidProfile("it has no key, or has none: true beside a key or recipients").
			WithFix("give either key, with key and secret, or only none: true")
	}
	secret, err := ReadSecret(ctx, reader, *source.Key.Secret)
	if err != nil {
		return failure.From(err).At("key.secret")
	}
	text, err := valueOf(secret, source.Key.Key, "key.key")
	if err != nil {
		return err
	}
	keys, err := crypt.ParseKeys(text)
	if err != nil {
		return failure.InvalidProfile("the Secret %s/%s: %w", secret.Namespace, secret.Name, err).At("key")
	}
	recipients := append([]string{keys.Recipient()}, source.Recipients...)
	if err := crypt.CheckRecipients(recipients); err != nil {
		return failure.InvalidProfile("%w", err).At("recipients")
	}
	profile.keys = func() crypt.Keys { return keys }
	profile.Recipients = recipients
	return nil
}
