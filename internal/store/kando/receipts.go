package kando

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
)

// lookLimit bounds a look at a key. It only adds to a receipt, so a push does not wait long for it.
const lookLimit = 10 * time.Second

func underOperator() bool { return os.Getenv(receipt.TokenVariable) != "" }

// tell prints a message if the operator has asked for them. It goes to stderr, as stdout may be data.
func tell(cmd *cobra.Command, message receipt.Message) {
	if underOperator() {
		// The store has changed either way, and there is nowhere else to say so.
		_ = receipt.Print(cmd.ErrOrStderr(), os.Getenv(receipt.TokenVariable), message)
	}
}

// tellingFault has a command name the reason for its failure, if it has one.
func tellingFault(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if fault := receipt.FaultOf(err); fault != "" {
			tell(cmd, receipt.Message{Fault: fault})
		}
		return err
	}
}

// vacancy finds out whether a key is free, while the upload to it runs.
type vacancy struct {
	known chan struct{}
	// free may be read once known is closed. It is false if the store did not say.
	free bool
}

func lookForVacancy(ctx context.Context, store location.Store, path string) *vacancy {
	v := &vacancy{known: make(chan struct{})}
	go func() {
		defer close(v.known)
		looking, cancel := context.WithTimeout(ctx, lookLimit)
		defer cancel()
		_, err := store.Stat(looking, path)
		v.free = errors.Is(err, location.ErrNotFound)
	}()
	return v
}

// before holds back the end of an upload's source until the look is over, so that it cannot find this upload.
func (v *vacancy) before(source io.Reader) io.Reader {
	return readerFunc(func(to []byte) (int, error) {
		n, err := source.Read(to)
		if errors.Is(err, io.EOF) {
			<-v.known
		}
		return n, err
	})
}

// tellStored gives the receipt of a push at once, since kando may be killed, and again with its version.
func tellStored(cmd *cobra.Command, store location.Store, path string, stored receipt.Object) {
	tell(cmd, receipt.Message{Object: &stored})
	ctx, cancel := context.WithTimeout(cmd.Context(), lookLimit)
	defer cancel()
	// Some stores spell a version in their answer to a write otherwise than in a listing, where it is compared.
	entry, err := store.StatVersion(ctx, path, stored.VersionID)
	if err == nil && entry.Size == stored.SizeOf(stored.Size) && entry.Version != "" {
		stored.Version = entry.Version
		tell(cmd, receipt.Message{Object: &stored})
	}
}
