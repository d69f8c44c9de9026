package kando

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
)

// copyCommand is what the function CopyObjects runs.
func copyCommand(at *place) *cobra.Command {
	return &cobra.Command{
		Use: "copy", Short: "Copy the objects of a backup from another store, and read them back", Hidden: true,
		Args: cobra.NoArgs,
		RunE: tellingFault(func(cmd *cobra.Command, _ []string) error { return (&copier{place: at}).run(cmd) }),
	}
}

// copier gives each object the same path below the other Profile's prefix, so that the backup's artifacts stay true.
// It copies the content, and so the copy has that Profile's key and lock.
type copier struct {
	*place
	source           location.Store
	from             location.Location
	sourceKeys, keys crypt.Keys
}

// openSource opens the store that a backup is copied from.
func (p *place) openSource(cmd *cobra.Command) (location.Store, location.Location, error) {
	profile, err := location.ParseProfile([]byte(os.Getenv(receipt.SourceProfileVariable)))
	if err != nil {
		return nil, location.Location{}, fmt.Errorf("%s: %w", receipt.SourceProfileVariable, err)
	}
	store, err := p.openProfile(cmd, profile, location.Options{})
	return store, profile.Location, err
}

func (c *copier) run(cmd *cobra.Command) error {
	briefing, err := receipt.ReadBriefing(os.Getenv)
	if err != nil {
		return err
	}
	var sourceErr, keysErr error
	c.sourceKeys, sourceErr = readKeys(receipt.SourceKeyVariable)
	c.keys, keysErr = readKeys(crypt.KeyVariable)
	c.source, c.from, err = c.openSource(cmd)
	if err := cmp.Or(err, sourceErr, keysErr); err != nil {
		return err
	}
	for _, object := range briefing.Objects {
		if err := c.copy(cmd, object); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copy(cmd *cobra.Command, original receipt.Object) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	path, below := c.from.PathOf(original.Key)
	if !below {
		return fmt.Errorf("%q is outside the prefix of the backup's Profile, so it has no place in a copy",
			original.Key)
	}
	c.path = path
	store, err := c.open(cmd, changing, location.Options{Length: original.Size})
	if err != nil {
		return err
	}
	want := expected{path: path, keys: c.sourceKeys}
	want.addReceipt(original)
	object, err := want.open(ctx, c.source)
	if err != nil {
		return err
	}
	if err := c.checkApart(ctx, store, object.Version); err != nil {
		return err
	}
	content, err := (&pull{place: c.place, codec: noCodec}).verified(object, want)
	if err != nil {
		return err
	}
	stored := &meter{source: content, digest: sha256.New()}
	copied, err := (&push{place: c.place}).upload(ctx, cmd, store, path, stored, original.Size)
	if err != nil {
		return err
	}
	return c.readBack(ctx, store, copied)
}

// checkApart refuses two addresses of one store. The copy would replace the original, and go with it.
func (c *copier) checkApart(ctx context.Context, store location.Store, version string) error {
	there, err := store.Stat(ctx, c.path)
	if errors.Is(err, location.ErrNotFound) || (err == nil && there.Version != version) {
		return nil
	}
	if err != nil {
		return err
	}
	// An earlier try may have left the same bytes.
	mark := "davit-probe-" + strings.ToLower(rand.Text())
	if err := store.Put(ctx, mark, strings.NewReader(mark)); err != nil {
		return err
	}
	_, err = c.source.Stat(ctx, mark)
	switch {
	case err == nil:
		err = errors.New("both Profiles lead to the same place; copy to another bucket")
	case errors.Is(err, location.ErrNotFound):
		err = nil
	}
	return cmp.Or(err, store.Remove(ctx, mark))
}

func (c *copier) readBack(ctx context.Context, store location.Store, copied receipt.Object) error {
	want := expected{path: c.path, keys: c.keys}
	want.addReceipt(copied)
	object, err := want.open(ctx, store)
	if err == nil {
		err = want.checkWhole(object)
	}
	if err != nil {
		// Without its fault, which would be taken for the original's.
		return errors.New("the copy does not read back: " + err.Error())
	}
	return nil
}
