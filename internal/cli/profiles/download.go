package profiles

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/location"
)

type downloadOptions struct {
	*session.Session
	folder string
}

func newDownloadCommand(s *session.Session) *cobra.Command {
	o := &downloadOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "download NAME PATH",
		Short: "Fetch and decrypt a folder of a Profile's store, such as a diagnostics bundle",
		Long: `Fetch and decrypt all that is at or below a path of a Profile's store, which this
machine must reach. For a backup, davit backups download also checks the receipts.`,
		Example: `  davit profile download store 2026-03-01T09-30-00Z -n kanister`,
		Args:    cobra.ExactArgs(2),
		RunE:    session.Run(o.run),
	}
	cmd.Flags().StringVar(&o.folder, "dir", "", "the new `FOLDER` to fetch into (default: the last part of PATH)")
	return cmd
}

func (o *downloadOptions) run(ctx context.Context, args []string) error {
	cluster, resource, err := readProfile(ctx, o.Session, args[0])
	if err != nil {
		return err
	}
	profile, err := param.ResolveProfile(ctx, param.APIReader{Client: cluster.Dynamic}, resource)
	if err != nil {
		return err
	}
	routes, err := embedded.Routes(ctx, cluster)
	if err != nil {
		return err
	}
	store, err := profile.OpenContent(ctx, location.Options{Transport: routes})
	if err != nil {
		return err
	}
	top := strings.Trim(path.Clean("/"+args[1]), "/")
	var paths []string
	for entry, err := range location.Matches(ctx, store, top) {
		if err != nil {
			return err
		}
		paths = append(paths, entry.Path)
	}
	if len(paths) == 0 {
		return fmt.Errorf("the store has nothing at %q; give the path below the Profile's prefix", top)
	}
	name := cmp.Or(o.folder, path.Base(top))
	folder, err := newFolder(ctx, name)
	if err != nil {
		return err
	}
	for _, from := range paths {
		to := cmp.Or(strings.TrimPrefix(from, top), path.Base(top))
		if err := copyObject(ctx, store, from, folder, to); err != nil {
			return err
		}
	}
	o.Out.Linef("%s", name)
	return nil
}

// newFolder returns a store, which keeps each file inside the folder, and names it only once it is whole.
func newFolder(ctx context.Context, name string) (location.Store, error) {
	if err := os.Mkdir(name, 0o700); err != nil {
		return nil, fmt.Errorf("%w; name a new folder with --dir", err)
	}
	whole, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	where := location.Location{Type: location.Local, Bucket: whole}
	return location.Open(ctx, location.Profile{Location: where}, location.Options{})
}

func copyObject(ctx context.Context, source location.Store, from string, folder location.Store, to string) error {
	object, err := source.Get(ctx, from)
	if err != nil {
		return err
	}
	defer object.Close()
	if err := folder.Put(ctx, to, object); err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	return nil
}
