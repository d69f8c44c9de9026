// Package diagnostics has the commands that collect bundles of diagnostics.
package diagnostics

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpproxy"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/davit/davit/internal/base/transport"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/node"
	"github.com/davit/davit/internal/diagnostics/scrub"
)

// collection is one call of davit collect.
type collection struct {
	*session.Session
	format *console.Format
	to     destination

	runID, selector, maxBytes          string
	namespaces, resources              []string
	checkTexts, commands, patterns     []string
	all, resume                        bool
	timeout                            time.Duration
	limits                             collect.LogLimits
	nodeNamespace, nodeImage, nodeWith string
	nodeRequest                        node.Request

	// These come of the flags.
	checks   []collect.Check
	scrubber *scrub.Scrubber
}

func NewCollectCommand(s *session.Session) *cobra.Command {
	c := &collection{Session: s}
	cmd := &cobra.Command{
		Use:   "collect [NAMESPACE...]",
		Short: "Collect a redacted bundle of diagnostics",
		Long: `Collect objects, events, logs and network checks into a bundle, without secrets,
and report what is wrong. It needs no operator. What you may not read is left
out and listed.

The namespace is that of -n unless you name some. The exit code is 0 once the
bundle is sealed, whatever it found.`,
		Example: `  davit collect shop
  davit collect shop billing -l app=db --zip db.zip
  davit collect -A --profile support -n kanister --run-id case-1234`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c.format = session.OutputFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.runID, "run-id", "", "the bundle's `name`, which can be used once (default: the time)")
	flags.StringVar(&c.to.folder, "dir", "", "write the bundle into this `folder` (default: the current one)")
	flags.StringVar(&c.to.zip, "zip", "", "write the bundle as this zip `file`")
	flags.StringVar(&c.to.profile, "profile", "", "write the bundle to the store of this Profile, as `[namespace/]name`")
	flags.BoolVar(&c.resume, "resume", false, "go on with your unfinished run of --run-id")
	flags.BoolVarP(&c.all, "all-namespaces", "A", false, "collect from every namespace")
	flags.StringVarP(&c.selector, "selector", "l", "", "only objects and pods with these `labels`")
	flags.StringSliceVar(&c.resources, "resources", nil, "the `kinds` to collect, and events, metrics or helm; \"default\" is the usual list")
	flags.StringVar(&c.maxBytes, "max-bytes", "5Mi", "keep the newest lines of each log up to this `size`")
	flags.DurationVar(&c.limits.Since, "since", 0, "leave out log lines older than this")
	flags.StringArrayVar(&c.commands, "exec", nil, "run this `script` with sh in each chosen pod; may be repeated")
	flags.StringArrayVar(&c.checkTexts, "check", nil, "probe this dns://, tcp://, tls:// or http(s):// `target` from here (default: the API server)")
	flags.StringArrayVar(&c.patterns, "redact", nil, "also mask what matches this `regexp`; may be repeated")
	flags.DurationVar(&c.timeout, "timeout", bundle.DefaultTimeout, "the time for each collector")
	flags.StringVar(&c.nodeNamespace, "node-namespace", "", "also collect from nodes, through privileged pods in this `namespace`")
	flags.StringVar(&c.nodeImage, "node-image", "", "Davit's `image`, for those pods")
	flags.StringVar(&c.nodeWith, "node-selector", "", "only nodes with these `labels`")
	flags.StringArrayVar(&c.nodeRequest.LogFiles, "node-log", nil, "collect this `file` from each node; may be repeated")
	flags.StringArrayVar(&c.nodeRequest.LogRoots, "node-log-root", []string{"/var/log"}, "a `folder` that node logs may lie in")
	cmd.RunE = session.Steps(c.validate, c.run)
	return cmd
}

// validate checks the flags before anything is contacted or written.
func (c *collection) validate(namespaces []string) error {
	c.namespaces = namespaces
	switch {
	case c.all && len(c.namespaces) > 0:
		return errors.New("give namespaces or --all-namespaces, not both")
	case c.resume && c.runID == "":
		return errors.New("--resume needs the --run-id of the unfinished run")
	case c.timeout <= 0 || c.limits.Since < 0:
		return errors.New("--timeout and --since take a positive duration, such as 2m")
	case (c.nodeNamespace == "") != (c.nodeImage == "") || c.nodeNamespace == "" && len(c.nodeRequest.LogFiles)+len(c.nodeWith) > 0:
		return errors.New("collecting from nodes needs both --node-namespace and --node-image")
	}
	c.runID = cmp.Or(c.runID, time.Now().UTC().Format("2006-01-02T15-04-05Z"))
	size, err := resource.ParseQuantity(c.maxBytes)
	if err != nil {
		return errors.New("--max-bytes takes a size such as 5Mi")
	}
	c.limits.MaxBytes, c.nodeRequest.MaxBytes = size.Value(), size.Value()
	var scopeErr, checkErr, patternErr error
	_, scopeErr = diagnostics.Scopes(c.namespaces, "")
	c.checks, checkErr = collect.ParseChecks(c.checkTexts)
	c.scrubber, patternErr = scrub.New(nil, c.patterns)
	return errors.Join(bundle.ValidateRunID(c.runID), c.to.check(), diagnostics.CheckMaxBytes(size.Value()), scopeErr, checkErr, patternErr,
		collect.Scope{Selector: c.selector}.Validate(), collect.Scope{Namespace: c.nodeNamespace, Selector: c.nodeWith}.Validate())
}

func (c *collection) run(ctx context.Context, _ []string) error {
	ctx, stop := session.Interruptible(ctx)
	defer stop()
	// What is live is the logs under way. Left alone, the collector lets the heap grow to twice that.
	debug.SetMemoryLimit(36<<20 + collect.ConcurrentStreams*c.limits.MaxBytes)
	cluster, err := c.Flags.Connect(ctx)
	if err != nil {
		return err
	}
	proxy := httpproxy.FromEnvironment()
	routes, err := transport.New(transport.Options{HTTPProxy: proxy.HTTPProxy, HTTPSProxy: proxy.HTTPSProxy, NoProxy: strings.Split(proxy.NoProxy, ",")})
	if err != nil {
		return err
	}
	nodes := node.Pods{Cluster: cluster.Cluster, Namespace: c.nodeNamespace, Image: c.nodeImage, Step: c.runID + collectorName(), Lifetime: c.timeout}
	job, err := c.job(ctx, cluster, routes, nodes)
	if err != nil {
		return err
	}
	folder, err := c.to.open(ctx, c, cluster, routes)
	if err != nil {
		return err
	}
	defer c.to.tidy()
	if c.nodeNamespace != "" {
		defer c.removeNodePods(ctx, nodes)
	}
	manifest, err := c.fill(ctx, folder, job)
	if err != nil {
		return err
	}
	if err := c.to.finish(ctx, folder); err != nil {
		return err
	}
	return c.summarize(manifest)
}

// collectorName says who is collecting.
func collectorName() string {
	host, _ := os.Hostname() // Without it the user's name will do.
	return "davit collect (" + cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), "someone") + " on " + host + ")"
}

func (c *collection) fill(ctx context.Context, folder bundle.Folder, job diagnostics.Job) (*bundle.Manifest, error) {
	claim := folder.ClaimNew
	if c.resume {
		// A run that stopped while it wrote its zip has nothing left to collect.
		if manifest, err := folder.Manifest(ctx); err == nil && c.to.zip != "" {
			return manifest, nil
		}
		claim = folder.Claim
	}
	claimed, err := claim(ctx, collectorName())
	if errors.Is(err, bundle.ErrClaimed) && !c.resume {
		c.Messages.Linef("If that run is yours and has stopped, add --resume.")
	}
	if err != nil {
		return nil, err
	}
	var manifest *bundle.Manifest
	_, err = job.Run(ctx, claimed)
	if err == nil {
		manifest, err = diagnostics.Export(ctx, claimed)
	}
	if err != nil {
		c.Messages.Linef("The bundle is not sealed. To go on, repeat the command with --run-id %s --resume.", c.runID)
	}
	return manifest, err
}

func (c *collection) job(ctx context.Context, cluster *connect.Cluster, routes *transport.Transport, nodes node.Pods) (diagnostics.Job, error) {
	source := collect.New(cluster.Cluster)
	job := diagnostics.Job{Cluster: source, Namespaces: c.namespaces, Step: bundle.Step{ID: "collect", Scrubber: c.scrubber, Timeout: c.timeout}}
	var err error
	if c.all {
		job.Namespaces, err = source.Namespaces(ctx)
		if err != nil {
			return job, errors.Join(err, errors.New("name the namespaces in place of --all-namespaces"))
		}
	} else if len(job.Namespaces) == 0 {
		job.Namespaces = []string{cluster.Namespace}
	}
	scopes, err := diagnostics.Scopes(job.Namespaces, c.selector)
	if err != nil {
		return job, err
	}
	if len(c.checks) == 0 {
		c.checks = apiServerCheck(cluster.REST.Host)
	}
	progress := &collectProgress{to: c.Messages}
	job.OnPart = progress.ended
	job.Plan = func(ctx context.Context) []bundle.Collector {
		var collectors []bundle.Collector
		for _, scope := range scopes {
			collectors = append(collectors, source.Logs(scope, c.limits))
			for _, script := range c.commands {
				collectors = append(collectors, source.Exec(scope, collect.Command{Args: []string{"sh", "-c", script}, MaxBytes: c.limits.MaxBytes}))
			}
		}
		collectors = append(collectors, source.Resources(ctx, scopes, c.resources)...)
		if c.nodeNamespace != "" {
			collectors = append(collectors, nodes.Collectors(ctx, c.nodeWith, c.nodeRequest)...)
		}
		collectors = append(collectors, collect.Network("client", c.checks, routes))
		progress.total = len(collectors) + len(scopes)
		return collectors
	}
	return job, nil
}

func apiServerCheck(server string) []collect.Check {
	parsed, err := url.Parse(server)
	if err != nil || parsed.Host == "" {
		return nil
	}
	return []collect.Check{{URL: &url.URL{Scheme: "tcp", Host: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443"))}}}
}

func (c *collection) removeNodePods(ctx context.Context, nodes node.Pods) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := nodes.Remove(ctx); err != nil {
		c.Messages.Warnf("pods may be left in namespace %s: %v", nodes.Namespace, err)
	}
}
