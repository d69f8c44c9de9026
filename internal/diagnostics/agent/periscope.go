package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/diagnostics/analysis"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/node"
)

// collectNode fills and seals the node's own folder, in Periscope's layout.
func (r *run) collectNode(ctx context.Context, folder bundle.Folder) error {
	own, err := folder.Claim(ctx, r.owner())
	if errors.Is(err, bundle.ErrSealed) {
		return nil // It was finished before a restart.
	} else if err != nil {
		return err
	}
	request := node.Request{LogFiles: r.nodeLogs, LogRoots: r.Paths.LogRoots}
	items := request.Items()
	if r.connected {
		items = []node.Item{node.NodeResolver, node.PodResolver}
	}
	job := diagnostics.Job{Step: r.step(), Cluster: collect.New(r.Cluster), Plan: func(context.Context) []bundle.Collector {
		return append(request.Collectors(r.Read, items),
			bundle.Collector{Name: "networkoutbound", Collect: r.networkOutbound}, bundle.Collector{Name: "networkconfig", Collect: r.networkConfig})
	}}
	if _, err := job.Run(ctx, own); err != nil {
		return err
	}
	manifest, history, err := own.Draft(ctx)
	if err != nil {
		return err
	}
	if err := analysis.Conclude(ctx, manifest, history, own); err != nil {
		return err
	}
	if err := r.storeZip(ctx, own, manifest); err != nil {
		return err
	}
	return own.Seal(ctx, manifest)
}

// storeZip reads the stored files back, so nothing is held in memory or on the node's disk.
func (r *run) storeZip(ctx context.Context, own *bundle.Bundle, manifest *bundle.Manifest) error {
	var files []bundle.File
	for _, file := range manifest.Files {
		if file.Collector != "" {
			files = append(files, file)
		}
	}
	content, w := io.Pipe()
	defer content.Close()
	go func() {
		w.CloseWithError(own.Zip(ctx, w, files, func(file bundle.File) string {
			collector, _, _ := strings.Cut(file.Collector, "/")
			return path.Join(collector, file.Path)
		}))
	}()
	archive, err := own.Store(ctx, bundle.Element(r.Node+".zip"), content)
	manifest.Add(archive)
	return err
}

type dial struct {
	TimeStamp         time.Time
	Type, URL, Status string
}

type dialSpan struct {
	HostName, Type string
	Start, End     time.Time
	Status         string
}

// networkOutbound writes a file for each dial, and one for them all.
func (r *run) networkOutbound(ctx context.Context, out *bundle.Output) error {
	const summary = "networkoutbound"
	var spans []dialSpan
	problems := []error{}
	for _, probe := range collect.RunChecks(ctx, out, "node "+r.Node, summary, r.checks, r.routes) {
		kind, status := out.Scrubber().Text(probe.Target), "Connected"
		_, address, _ := strings.Cut(kind, "://")
		if probe.Target == collect.APIServerCheck {
			kind = "AKS API Server"
		}
		if probe.Route != "direct" {
			kind += " by " + probe.Route
		}
		if probe.Error != "" {
			status = "Error: " + probe.Error
		}
		problems = append(problems, out.JSON(bundle.Element(kind), dial{probe.At, kind, address, status}))
		spans = append(spans, dialSpan{r.Node, kind, probe.At, probe.At.Add(time.Duration(probe.Seconds * float64(time.Second))), status})
	}
	return errors.Join(append(problems, out.JSON(summary, spans), ctx.Err())...)
}

type networkSettings struct {
	HostName, NetworkPlugin          string
	VirtualMachineDNS, KubernetesDNS []string
	MaxPodsPerNode                   int
}

func (r *run) networkConfig(ctx context.Context, out *bundle.Output) error {
	// The collector of each item reports why it cannot be read.
	text := func(item node.Item) string {
		var content strings.Builder
		_ = r.Read.Copy(ctx, &content, item)
		return content.String()
	}
	found := networkSettings{HostName: r.Node, VirtualMachineDNS: nameServers(text(node.NodeResolver)), KubernetesDNS: nameServers(text(node.PodResolver))}
	if !r.connected {
		found.readKubelet(text(node.Kubelet))
	}
	return cmp.Or(ctx.Err(), out.JSON("networkconfig", found))
}

func nameServers(resolvConf string) []string {
	servers := []string{}
	for line := range strings.Lines(resolvConf) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == "nameserver" {
			servers = append(servers, words[1])
		}
	}
	return servers
}

func (n *networkSettings) readKubelet(commandLine string) {
	for word := range strings.FieldsSeq(commandLine) {
		switch flag, value, _ := strings.Cut(word, "="); {
		case word == "--network-plugin=cni":
			n.NetworkPlugin = "azurecni"
		case flag == "--network-plugin":
			n.NetworkPlugin = value
		case flag == "--max-pods":
			n.MaxPodsPerNode, _ = strconv.Atoi(value) // The kubelet has accepted it.
		}
	}
}
