package kando

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/output"
)

type push struct {
	*place
	codec              codec
	partSize           byteSize
	sha256Key, sizeKey string
	allowEmpty, noLock bool
}

func pushCommand(at *place) *cobra.Command {
	p := &push{place: at, codec: noCodec}
	command := &cobra.Command{
		Use: "push --path PATH (FILE | - | -- COMMAND...)", Short: "Store a file, stdin or a command's output",
		Long:    "Stores a file, stdin or a command's output. With a command, the object is committed only if it exits 0.",
		Example: "  kando location push --path db.sql.zst --compress zstd --sha256-output sha256 -- pg_dump app",
		RunE:    p.run,
	}
	flags := command.Flags()
	flags.Var(&p.codec, "compress", "none, gzip or zstd")
	flags.Var(&p.partSize, "part-size", "make all parts this large, such as 64MiB (default: to fit the input)")
	flags.StringVar(&p.sha256Key, "sha256-output", "", "set this phase output to the SHA-256 of the content")
	flags.StringVar(&p.sizeKey, "size-output", "", "set this phase output to the size of the content")
	flags.BoolVar(&p.allowEmpty, "allow-empty", false, "store the input even if it is empty")
	// davit doctor must be able to delete the object with which it tries a Profile.
	flags.BoolVar(&p.noLock, "no-lock", false, "do not lock this object, whatever the Profile says")
	return command
}

func (p *push) run(cmd *cobra.Command, args []string) error {
	file, command, err := fileOrCommand(cmd, args)
	if err != nil {
		return err
	}
	for _, flag := range []string{"sha256-output", "size-output"} {
		if key := cmd.Flag(flag); key.Changed {
			if err := output.ValidateKey(key.Value.String()); err != nil {
				return fmt.Errorf("--%s: %w", flag, err)
			}
		}
	}
	size, err := sizeOf(file)
	if err != nil {
		return err
	}
	store, err := p.open(cmd, changing, location.Options{PartSize: int64(p.partSize), Length: size})
	if err != nil {
		return err
	}
	if err := p.checkProtected(); err != nil {
		return err
	}
	target, snapshot, err := p.target(cmd)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(cmd.Context())
	defer fail(nil)
	source, err := openSource(cmd, file, command, fail)
	if err != nil {
		return err
	}
	defer source.Close()
	if p.codec != noCodec {
		size = 0
	}
	plain := &meter{source: source}
	content := io.Reader(plain)
	if !p.allowEmpty {
		content = &nonEmpty{source: plain}
	}
	packed := p.codec.compress(content)
	defer packed.Close()

	stored := &meter{source: packed}
	if _, err := p.upload(ctx, cmd, store, target, stored, size); err != nil {
		return err
	}
	return p.printOutputs(cmd.OutOrStdout(), snapshot, plain, stored)
}

// target returns the path to write, and the ID of the snapshot that this makes, if any.
func (p *push) target(cmd *cobra.Command) (path, snapshot string, err error) {
	if _, err := p.where.WritableKey(p.path); err != nil || p.outputName == "" {
		return p.path, "", err
	}
	if err := output.ValidateKey(p.outputName); err != nil {
		// No script can have relied on such an output, but some have passed the flag all the same.
		cmd.PrintErrf("Warning: --%s makes no snapshot, since %v\n", outputNameFlag, err)
		return p.path, "", nil
	}
	snapshot = newSnapshotID()
	return p.snapshotPath(snapshot), snapshot, nil
}

// upload stores the source, and gives its receipt. The store reads, and so hashes and encrypts, one part
// while it sends others.
func (p *push) upload(
	ctx context.Context, cmd *cobra.Command, store location.Store, path string, stored *meter, size int64,
) (receipt.Object, error) {
	key, err := p.where.WritableKey(path)
	if err != nil {
		return receipt.Object{}, err
	}
	if stored.digest == nil && (p.sha256Key != "" || underOperator()) {
		stored.digest = sha256.New()
	}
	source := io.Reader(stored)
	var vacant *vacancy
	if underOperator() {
		vacant = lookForVacancy(ctx, store, path)
		source = vacant.before(stored)
	}
	var lockEnd time.Time
	if !p.noLock {
		lockEnd = p.protection.LockEnd()
	}
	object := receipt.At(p.where, key)
	stopReporting := reportProgress(cmd.ErrOrStderr(), stored, uploading, size)
	object.Stored, err = p.protection.Write(ctx, store, path, source, lockEnd)
	stopReporting()
	if failed, ok := errors.AsType[*commandError](err); ok {
		return object, fmt.Errorf("%w, so nothing was stored at %q", failed, p.path)
	}
	if errors.Is(err, errEmpty) {
		const format = "%w, so nothing was stored at %q; check what makes it, or add --allow-empty"
		return object, fmt.Errorf(format, errEmpty, p.path)
	}
	if err != nil || stored.digest == nil {
		return object, err
	}
	object.Size = stored.count.Load()
	object.SHA256 = hex.EncodeToString(stored.digest.Sum(nil))
	if vacant != nil {
		object.Created = vacant.free
		tellStored(cmd, store, path, object)
	}
	return object, nil
}

func (p *push) printOutputs(to io.Writer, snapshot string, plain, stored *meter) error {
	var errs []error
	if p.sha256Key != "" {
		errs = append(errs, output.Print(to, p.sha256Key, hex.EncodeToString(stored.digest.Sum(nil))))
	}
	if p.sizeKey != "" {
		errs = append(errs, output.Print(to, p.sizeKey, strconv.FormatInt(stored.count.Load(), 10)))
	}
	if snapshot != "" {
		errs = append(errs, printSnapshot(to, p.outputName, snapshot, plain.count.Load(), stored.count.Load()))
	}
	return cmp.Or(errs...)
}

// sizeOf returns the size of the file to push, or 0 for a stream.
func sizeOf(name string) (int64, error) {
	if name == "" || name == "-" {
		return 0, nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	if info.IsDir() {
		return 0, fmt.Errorf("%s is a folder; to push an archive of it, end the command with: -- tar -c FOLDER", name)
	}
	return info.Size(), nil
}

func openSource(cmd *cobra.Command, name string, command []string, fail func(error)) (io.ReadCloser, error) {
	if command != nil {
		return startProducer(cmd, command, fail)
	}
	if name == "-" {
		widenPipe(cmd.InOrStdin())
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

// byteSize is a flag such as 64MiB.
type byteSize int64

func (s *byteSize) String() string { return strconv.FormatInt(int64(*s), 10) }
func (*byteSize) Type() string     { return "size" }

func (s *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return errors.New("write a size such as 64MiB")
	}
	*s = byteSize(size)
	return nil
}
