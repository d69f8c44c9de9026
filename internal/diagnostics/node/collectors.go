package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// Reader runs `davit agent read` on one node with the given arguments. It returns the
// exit code, or an error if it learnt none.
type Reader func(ctx context.Context, args []string, stdout, stderr io.Writer) (int, error)

// Request says what to collect from a node.
type Request struct {
	// LogFiles must lie under LogRoots.
	LogFiles, LogRoots []string
	MaxBytes           int64
}

// Item is one thing that a node is asked for. The names are those of AKS Periscope.
type Item struct {
	Collector, Key string
	args           []string
}

// The items that other collectors build on.
var (
	NodeResolver = Item{"dns", "virtualmachine", []string{itemResolver}}
	PodResolver  = Item{"dns", "kubernetes", []string{itemPodResolver}}
	Kubelet      = Item{"kubeletcmd", "kubeletcmd", []string{itemKubelet}}
)

// Items lists all that a request asks of a node.
func (r Request) Items() []Item {
	items := []Item{NodeResolver, PodResolver, Kubelet, {"iptables", "iptables", []string{itemIPTables}}, {"nftables", "nftables", []string{itemNFTables}}}
	for _, unit := range []string{"kubelet", "containerd", "crio", "docker"} {
		items = append(items, Item{"systemlogs", unit, []string{itemJournal, unit}})
	}
	for _, file := range r.LogFiles {
		args := append([]string{itemFile, file, strconv.FormatInt(r.limit(), 10)}, r.LogRoots...)
		items = append(items, Item{"nodelogs", bundle.Element(logKey(file)), args})
	}
	return items
}

func (r Request) limit() int64 { return cmp.Or(r.MaxBytes, bundle.DefaultMaxBytes) }

// Collectors returns a collector for each item, whose file goes into the bundle's root.
func (r Request) Collectors(read Reader, items []Item) []bundle.Collector {
	var collectors []bundle.Collector
	for _, item := range items {
		collectors = append(collectors, bundle.Collector{
			Name:    path.Join(item.Collector, item.Key),
			Collect: func(ctx context.Context, out *bundle.Output) error { return r.store(ctx, out, item.Key, read, item) },
		})
	}
	return collectors
}

func (r Request) store(ctx context.Context, out *bundle.Output, file string, read Reader, item Item) error {
	return out.Tail(file, r.limit(), func(w io.Writer) error { return read.Copy(ctx, w, item) })
}

// Copy writes an item to w. A node need not have every runtime and firewall, so these
// can be absent. A listed file that is missing is a failure.
func (read Reader) Copy(ctx context.Context, w io.Writer, item Item) error {
	var complaint head
	code, err := read(ctx, item.args, w, &complaint)
	said := strings.TrimPrefix(strings.TrimSpace(string(complaint)), "Error: ")
	switch {
	case err != nil || code == 0:
		return err
	case code == ExitAbsent && item.args[0] != itemFile:
		return fmt.Errorf("%w: %s", bundle.ErrAbsent, said)
	}
	return errors.New(cmp.Or(said, "exit code "+strconv.Itoa(code)))
}

// head keeps the start of a program's complaint.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1000-len(*h))]...)
	return len(p), nil
}
