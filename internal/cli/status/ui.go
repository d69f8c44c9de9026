package status

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/web"
)

type uiOptions struct {
	*session.Session
	port uint16
}

// NewUICommand returns davit ui.
func NewUICommand(s *session.Session) *cobra.Command {
	o := &uiOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a page that shows backups, proofs and runs",
		Long: `Serve a page that shows backups, proofs and runs, until Ctrl-C. It listens on
this machine only, reads with your own rights, and changes nothing. Whoever has
the printed address, and is on this machine, sees what you may.

It shows all namespaces that you may read, or with -n one.`,
		Example: `  davit ui
  davit ui -n shop --port 8080`,
		Args: cobra.NoArgs,
		RunE: session.Run(o.run),
	}
	cmd.Flags().Uint16Var(&o.port, "port", 0, "the `PORT` to listen on (default: any free one)")
	return cmd
}

func (o *uiOptions) run(ctx context.Context, _ []string) error {
	everywhere := o.Namespace() == ""
	cluster, err := o.ConnectFor(ctx, everywhere)
	if err != nil {
		return err
	}
	ctx, stop := session.Interruptible(ctx)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", fmt.Sprint(o.port)))
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave that out", err)
	}
	site := web.NewSite(reader{cluster, everywhere, o.SuggestionIn}, listener.Addr().String(),
		scopeOf(cluster, everywhere))
	server := &http.Server{Handler: site, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	o.Messages.Linef("Open this address. Ctrl-C ends it.")
	o.Out.Linef("%s", site.URL())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
