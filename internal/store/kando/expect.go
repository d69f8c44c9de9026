package kando

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
)

// expected is what the flags and the backup's receipt say of an object, by who says it.
type expected struct {
	path  string
	sizes []claim[int64]
	// checksums are in lower-case hex.
	checksums  []claim[string]
	hasReceipt bool
	// stored is from the receipt.
	stored location.Stored
	keys   crypt.Keys
	// plain says that the backup was made without a key, which the Profile may have got since.
	profileEncrypts, plain bool
}

type claim[T any] struct {
	source string
	value  T
}

func (p *pull) expect(path string, briefing receipt.Briefing) (expected, error) {
	keys, err := readKeys(crypt.KeyVariable)
	if err != nil {
		return expected{}, err
	}
	want := expected{path: path, keys: keys, profileEncrypts: p.protection.Encrypts(), plain: briefing.Plain}
	if p.size != nil {
		want.sizes = append(want.sizes, claim[int64]{"--size", *p.size})
	}
	if p.sha256 != nil {
		want.checksums = append(want.checksums, claim[string]{"--sha256", hex.EncodeToString(p.sha256)})
	}
	key, err := p.where.Key(path)
	if own, found := briefing.Find(p.where.Bucket, key); found {
		want.addReceipt(own)
	}
	return want, err
}

func (e *expected) addReceipt(own receipt.Object) {
	const source = "the backup's receipt"
	e.sizes = append(e.sizes, claim[int64]{source, own.Size})
	e.checksums = append(e.checksums, claim[string]{source, own.SHA256})
	e.hasReceipt, e.stored = true, own.Stored
}

// open opens the object, and checks as much of its size as can be told before it is read.
func (e expected) open(ctx context.Context, store location.Store) (*location.Object, error) {
	object, err := store.GetVersion(ctx, e.path, e.stored.VersionID)
	switch {
	case errors.Is(err, location.ErrNotFound) && e.hasReceipt:
		return nil, receipt.Missing.Errorf("%w", err)
	case err != nil:
		return nil, err
	case e.stored.Recipient != "" && object.Size != e.stored.StoredSize:
		return nil, receipt.Damaged.Errorf("%q has %d bytes, and the backup's receipt expects %d; "+
			"it is truncated or was replaced", e.path, object.Size, e.stored.StoredSize)
	case e.stored.Recipient == "" && (e.hasReceipt || !e.profileEncrypts):
		return object, e.checkSize(object.Size)
	}
	return object, nil
}

func (e expected) checkSize(size int64) error {
	for _, want := range e.sizes {
		if size != want.value {
			return receipt.Damaged.Errorf("%q has %d bytes, and %s expects %d; it is truncated or was replaced",
				e.path, size, want.source, want.value)
		}
	}
	return nil
}

// content returns a reader of the object's content that hashes it, if there is a checksum to compare with.
func (e expected) content(object io.Reader) (*meter, error) {
	decrypted, err := e.decrypt(object)
	if err != nil {
		return nil, err
	}
	content := &meter{source: readerFunc(func(to []byte) (int, error) {
		n, err := decrypted.Read(to)
		return n, e.explain(err)
	})}
	if len(e.checksums) > 0 {
		content.digest = sha256.New()
	}
	return content, nil
}

// checkRest reads what is left of the content, and compares its size and its checksum.
func (e expected) checkRest(content *meter) error {
	// Without Discard's ReadFrom, whose buffer is small.
	if _, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, content, make([]byte, blockSize)); err != nil {
		return err
	}
	if err := e.checkSize(content.count.Load()); err != nil || len(e.checksums) == 0 {
		return err
	}
	sum := hex.EncodeToString(content.digest.Sum(nil))
	for _, want := range e.checksums {
		if sum != want.value {
			return receipt.Damaged.Errorf("%q has the SHA-256 %s, and %s expects %s; it is damaged or was replaced",
				e.path, sum, want.source, want.value)
		}
	}
	return nil
}

// checkWhole reads an object only to check it, and closes it.
func (e expected) checkWhole(object *location.Object) error {
	defer object.Close()
	content, err := e.content(object)
	if err != nil {
		return err
	}
	return e.checkRest(content)
}

// checkAhead reads the whole object only to check it, and then opens the same version again.
func (e expected) checkAhead(
	ctx context.Context, store location.Store, first *location.Object,
) (*location.Object, error) {
	if err := e.checkWhole(first); err != nil {
		return nil, err
	}
	second, err := e.open(ctx, store)
	if err == nil && (second.Version != first.Version || second.Size != first.Size) {
		return nil, fmt.Errorf("read %q: %w", e.path, location.ErrChanged)
	}
	return second, err
}

// mayBeActedOn reports whether a program may act on the first bytes of the output before the last are checked.
// A command with a checksum of its own was written for that, and is killed before its input ends.
func (p *pull) mayBeActedOn(cmd *cobra.Command, file string, command []string) bool {
	const streams = fs.ModeNamedPipe | fs.ModeSocket
	if command != nil {
		return p.sha256 == nil
	}
	if file != "-" {
		info, err := os.Stat(file)
		return err == nil && (info.Mode()&streams != 0 || isBlockDevice(info))
	}
	stdout, isFile := cmd.OutOrStdout().(*os.File)
	if !isFile {
		return true
	}
	info, err := stdout.Stat()
	return err != nil || info.Mode()&streams != 0 || isBlockDevice(info)
}

func isBlockDevice(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeDevice }
