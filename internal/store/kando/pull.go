package kando

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
)

type pull struct {
	*place
	codec codec
	// Each is nil unless it is to be checked.
	sha256 []byte
	size   *int64
}

func pullCommand(at *place) *cobra.Command {
	p := &pull{place: at, codec: noCodec}
	command := &cobra.Command{
		Use: "pull --path PATH (FILE | - | -- COMMAND...)", Short: "Fetch an object into a file, stdout or a command",
		Long: "Fetches an object into a file, stdout or a command. The last mebibyte is held back until the whole object\n" +
			"is verified. If it is not, the command is killed before it sees the end of its input.",
		Example: `  kando location pull --path db.sql.zst --decompress zstd --sha256 "$sum" -- psql --single-transaction -f - app`,
		RunE:    tellingFault(p.run),
	}
	flags := command.Flags()
	flags.Var(&p.codec, "decompress", "none, gzip or zstd")
	// An empty value is an error, as a template that rendered to nothing must not turn a check off.
	flags.Func("sha256", "fail unless the content has this `checksum`", func(text string) (err error) {
		if p.sha256, err = hex.DecodeString(strings.TrimSpace(text)); err != nil || len(p.sha256) != sha256.Size {
			return errors.New("give 64 hex digits")
		}
		return nil
	})
	flags.Func("size", "fail unless the content has this many `bytes`", func(text string) error {
		size, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if p.size = &size; err != nil || size < 0 {
			return errors.New("give a count of bytes")
		}
		return nil
	})
	return command
}

func (p *pull) run(cmd *cobra.Command, args []string) error {
	file, command, err := fileOrCommand(cmd, args)
	if err != nil {
		return err
	}
	// A pull has no upload buffers, and age makes garbage of every byte that it decrypts.
	debug.SetGCPercent(200)
	store, err := p.open(cmd, reading, location.Options{})
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(cmd.Context())
	defer fail(nil)
	// The object is closed by the end of ctx, as a read of it may still be under way.
	object, want, err := p.find(ctx, cmd, store)
	if err == nil && want.hasReceipt && p.mayBeActedOn(cmd, file, command) {
		object, err = want.checkAhead(ctx, store, object)
	}
	if err != nil {
		return err
	}
	fetched := &meter{source: object}
	content, err := p.verified(fetched, want)
	if err != nil {
		return err
	}
	defer reportProgress(cmd.ErrOrStderr(), fetched, downloading, object.Size)()
	write := func(to io.Writer) error { return deliver(ctx, to, content) }
	switch {
	case command != nil:
		return feedConsumer(cmd, command, fail, write)
	case file == "-":
		widenPipe(cmd.OutOrStdout())
		err = write(cmd.OutOrStdout())
	default:
		err = writeFile(file, write)
	}
	if refused, ok := errors.AsType[*writeError](err); ok {
		return fmt.Errorf("write %q to %s: %w", p.path, file, refused.cause())
	}
	return err
}

// find opens the object that the flags mean, and checks its size.
func (p *pull) find(ctx context.Context, cmd *cobra.Command, store location.Store) (*location.Object, expected, error) {
	briefing, err := receipt.ReadBriefing(os.Getenv)
	if err != nil {
		return nil, expected{}, err
	}
	path, err := p.pathToPull(cmd, store, briefing, p.sha256 != nil)
	if err != nil {
		return nil, expected{}, err
	}
	want, err := p.expect(path, briefing)
	if err != nil {
		return nil, want, err
	}
	object, err := want.open(ctx, store)
	return object, want, err
}

// verified returns the object's content, which ends with io.EOF only if every check holds.
func (p *pull) verified(object io.Reader, want expected) (io.Reader, error) {
	packed, err := want.content(object)
	if err != nil {
		return nil, err
	}
	explain := func(err error) error {
		err = fmt.Errorf("%q is damaged, or is not %s: %w", p.path, p.codec, err)
		if packed.err != nil || len(want.checksums) == 0 {
			return cmp.Or(packed.err, err)
		}
		// Only the checksum can tell a damaged object from one of another format.
		return cmp.Or(want.checkRest(packed), err)
	}
	finish := func() error {
		used := packed.count.Load()
		switch err := want.checkRest(packed); {
		case err != nil:
			return err
		case packed.count.Load() != used:
			return explain(errors.New("there is more after its end"))
		case used == 0 && p.codec != noCodec:
			return explain(errors.New("it is empty"))
		}
		return io.EOF
	}
	content, err := p.codec.decompress(packed)
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure, not the end.
		return nil, finish()
	}
	if err != nil {
		return nil, explain(err)
	}
	return readerFunc(func(to []byte) (int, error) {
		n, err := content.Read(to)
		switch {
		case err == nil:
		case err != io.EOF: //nolint:errorlint // A wrapped EOF is a failure, not the end.
			err = explain(err)
		default:
			err = finish()
		}
		return n, err
	}), nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
