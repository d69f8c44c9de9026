package archive

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// place is where an archive lies.
type place struct {
	env   *phaseenv.Env
	store location.Store
	where location.Location
	path  string
}

func checkProfile(env *phaseenv.Env) (location.Profile, error) {
	profile, err := env.Params.Profile.ForStore()
	if err == nil && profile.Location.Type == location.Local {
		err = failure.InvalidProfile("the function runs in the operator, which does not see a local Profile's folder").
			WithFix("use a Profile with a bucket")
	}
	return profile, err
}

func openPlace(ctx context.Context, env *phaseenv.Env, path string) (place, error) {
	profile, err := checkProfile(env)
	if err != nil {
		return place{}, err
	}
	options := env.StoreOptions()
	// Small parts spare the operator's memory, and 10,000 of them hold any archive.
	options.PartSize = 8 << 20
	store, err := env.Params.Profile.OpenStore(ctx, options)
	return place{env: env, store: store, where: profile.Location, path: path}, err
}

// write stores what fill writes, unless fill fails, and gives the receipt. The path must be the attempt's own.
func (p place) write(ctx context.Context, fill func(io.Writer) error) (receipt.Object, error) {
	key, err := p.where.WritableKey(p.path)
	if err != nil {
		return receipt.Object{}, failure.InvalidArgument("%w", err).At("args.prefix")
	}
	object, digest := receipt.At(p.where, key), sha256.New()
	content, into := io.Pipe()
	filled := make(chan error, 1)
	go func() {
		counted := &counter{}
		err := fill(io.MultiWriter(digest, counted, into))
		object.Size = counted.bytes
		into.CloseWithError(err)
		filled <- err
	}()
	protection := p.env.Params.Profile.Protection
	stored, err := protection.Write(ctx, p.store, p.path, content, protection.LockEnd())
	content.CloseWithError(err)
	if fillErr := <-filled; fillErr != nil || err != nil {
		return object, cmp.Or(fillErr, err)
	}
	object.Stored, object.SHA256, object.Created = stored, hex.EncodeToString(digest.Sum(nil)), true
	// Without a version, a later check compares only the size.
	if entry, err := p.store.StatVersion(ctx, p.path, stored.VersionID); err == nil {
		object.Version = entry.Version
	}
	p.env.Receipts.Add(phaseenv.ReceiptOf(object))
	return object, nil
}

type counter struct{ bytes int64 }

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += int64(len(data))
	return len(data), nil
}

// read gives use the content. A checksum must vouch for it, so it need not be encrypted.
func (p place) read(ctx context.Context, use func(io.Reader) error) error {
	key, err := p.where.Key(p.path)
	if err != nil {
		return failure.InvalidArgument("%w", err).At("args.path")
	}
	own, _ := p.env.Briefing.OfObjects().Find(p.where.Bucket, key)
	object, err := p.store.GetVersion(ctx, p.path, own.VersionID)
	if errors.Is(err, location.ErrNotFound) {
		return failure.New(v1alpha1.ReasonBackupMissing, "%w", err)
	}
	if err != nil {
		return err
	}
	defer object.Close()
	content, err := decrypted(object, own.Stored, param.KeysOf(p.env.Params.Profile))
	if err == nil {
		err = use(content)
	}
	switch {
	case errors.Is(err, crypt.ErrWrongKey):
		return failure.New(v1alpha1.ReasonWrongKey, "%q: %w", p.path, err).
			WithFix("use the Profile that made the backup, or its recovery kit")
	case errors.Is(err, crypt.ErrDamaged) || errors.Is(err, crypt.ErrNotEncrypted):
		return damaged(p.path, err)
	}
	return err
}

func decrypted(object io.Reader, stored location.Stored, keys crypt.Keys) (io.Reader, error) {
	if stored.Recipient != "" {
		return stored.Decrypt(object, keys)
	}
	buffered := bufio.NewReader(object)
	if isEncrypted, err := crypt.IsEncrypted(buffered); err != nil || !isEncrypted {
		return buffered, err
	}
	return keys.Decrypt(buffered)
}

func damaged(path string, cause error) error {
	return failure.New(v1alpha1.ReasonBackupDamaged, "%q is damaged or was replaced: %w", path, cause).
		WithFix("restore another backup")
}
