package profiles

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
)

const (
	// checkTime bounds the retries against a store that this machine may not reach at all.
	checkTime = time.Minute
	// trialLock is the lock of the object that shows whether the store holds to one.
	trialLock = 4 * time.Second
)

// checkStore does to one small object all that backups and their retention will do.
func checkStore(ctx context.Context, cluster *connect.Cluster, profile *param.Profile, warnings *console.Stream) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	store, err := embedded.OpenStore(ctx, cluster, profile)
	if err != nil {
		return err
	}
	if err := checkUnused(ctx, store); err != nil {
		return err
	}
	if profile.Lock != "" {
		if err := store.CheckLocking(ctx); err != nil {
			return err
		}
	}
	name := "davit-check-" + strings.ToLower(rand.Text())
	// This also reads it back.
	if err := store.Create(ctx, name, []byte(name)); err != nil {
		return err
	}
	if profile.Lock == "" {
		return store.Remove(ctx, name)
	}
	refusal := checkLock(ctx, store, name)
	if err := store.RemoveVersion(ctx, name, location.AllVersions); err != nil {
		warnings.Warnf("retention needs the right to delete versions, and a bucket with no longer lock of its own: %v",
			err)
	}
	return refusal
}

// checkUnused refuses a place that holds another key's backups. A new key would open none of them.
func checkUnused(ctx context.Context, store location.Store) error {
	for entry, err := range store.List(ctx, backup.Folder) {
		if err != nil {
			return err
		}
		object, err := store.Get(ctx, entry.Path)
		if err != nil {
			return err
		}
		encrypted, err := crypt.IsEncrypted(bufio.NewReader(object))
		if err := errors.Join(err, object.Close()); err != nil || !encrypted {
			// All records of a Profile are encrypted once it has a key, so one of them tells.
			return err
		}
		return errors.New("the store has backups here that are encrypted to another key; " +
			"run davit recover with their kit, or choose another --prefix")
	}
	return nil
}

// checkLock tries to delete a locked object, and returns when its lock has ended.
func checkLock(ctx context.Context, store location.Store, name string) error {
	// The lock ends by the store's clock.
	written, err := store.Stat(ctx, name)
	if err != nil {
		return err
	}
	id, err := store.PutLocked(ctx, name, strings.NewReader(name), written.Modified.Add(trialLock))
	if err != nil {
		return err
	}
	if store.RemoveVersion(ctx, name, id) == nil {
		return fmt.Errorf("%w: it let a locked object be deleted; use another store, or leave out --lock",
			location.ErrNoLock)
	}
	return access.Sleep(ctx, trialLock+time.Second)
}
