package diagnostics

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/davit/davit/internal/base/transport"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/location"
)

// destination is where davit collect puts its bundle.
type destination struct {
	folder, zip, profile string
	// address is where the bundle is in the end, and staged where it is before it is zipped.
	address, staged string
	// encryptedBy is the Profile whose key opens the bundle, if there is one.
	encryptedBy string
}

func (d *destination) check() error {
	if d.folder != "" && d.zip+d.profile != "" || d.zip != "" && d.profile != "" {
		return errors.New("give only one of --dir, --zip and --profile")
	}
	if _, err := os.Lstat(d.zip); err == nil {
		return fmt.Errorf("%s exists; remove it, or choose another name for --zip", d.zip)
	}
	return nil
}

func (d *destination) open(ctx context.Context, c *collection, cluster *connect.Cluster, routes *transport.Transport) (bundle.Folder, error) {
	options := location.Options{
		Transport: routes,
		OnRetry:   func(err error) { c.Messages.Warnf("trying again: %v", err) },
	}
	var store location.Store
	var err error
	if d.profile != "" {
		store, err = d.openProfile(ctx, c, cluster, options)
	} else {
		store, err = d.openFolder(ctx, c.runID, options)
	}
	if err != nil {
		return bundle.Folder{}, err
	}
	return bundle.At(store, c.runID)
}

func (d *destination) openFolder(ctx context.Context, runID string, options location.Options) (location.Store, error) {
	folder, err := d.makeFolder()
	if err != nil {
		return nil, err
	}
	d.address = diagnostics.Address(folder.Location, runID)
	if d.zip != "" {
		d.staged, d.address = d.address, d.zip
	}
	return location.Open(ctx, folder, options)
}

func (d *destination) makeFolder() (location.Profile, error) {
	folder := cmp.Or(d.folder, ".")
	if d.zip != "" {
		folder = d.zip + ".partial"
	}
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	return location.Profile{Location: location.Location{Type: location.Local, Bucket: folder}}, err
}

func (d *destination) openProfile(
	ctx context.Context, c *collection, cluster *connect.Cluster, options location.Options,
) (location.Store, error) {
	ref, err := request.Reference(d.profile, cluster.Namespace)
	if err != nil {
		return nil, session.UsageErrorf("--profile: %w", err)
	}
	profile, err := param.ReadProfile(ctx, param.APIReader{Client: cluster.Dynamic}, ref)
	if err != nil {
		return nil, err
	}
	c.scrubber.Learn(param.CredentialValues(profile)...)
	checked, err := profile.ForStore()
	if err != nil {
		return nil, err
	}
	if err := checked.Location.CheckLasting(c.runID); err != nil {
		return nil, err
	}
	d.address = diagnostics.Address(checked.Location, c.runID)
	if checked.Encrypts() {
		d.encryptedBy = ref.Name
	}
	options.Transport, err = embedded.Routes(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return profile.OpenContent(ctx, options)
}

// finish gives a zip its name only once it is whole.
func (d *destination) finish(ctx context.Context, folder bundle.Folder) error {
	if d.zip == "" {
		return nil
	}
	file, err := os.CreateTemp(filepath.Dir(d.staged), ".zip-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	buffered := bufio.NewWriterSize(file, 1<<20)
	if err := errors.Join(folder.ZipAll(ctx, buffered), buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("write %s: %w; the bundle is in %s", d.zip, err, d.staged)
	}
	if err := os.Rename(file.Name(), d.zip); err != nil {
		return err
	}
	return os.RemoveAll(d.staged)
}

// tidy removes a zip's staging folder, unless an unfinished run is in it.
func (d *destination) tidy() {
	if d.staged != "" {
		_ = os.Remove(filepath.Dir(d.staged))
	}
}

// collectProgress has a line for each collector, or on a terminal one that is redrawn.
type collectProgress struct {
	to          *console.Stream
	done, total int
	size        int64
}

func (p *collectProgress) ended(part *bundle.Part) {
	p.done++
	for _, file := range part.Files {
		p.size += file.Size
	}
	line := console.OneLine(fmt.Sprintf("[%d/%d] %s  %s: %s", p.done, max(p.done, p.total), humanize.IBytes(uint64(p.size)), part.Name, part.State))
	if !p.to.Fancy {
		p.to.Linef("%s", line)
		return
	}
	columns, _ := p.to.Size()
	fmt.Fprint(p.to, "\r\x1b[K", console.Fit(line, columns-1))
}

func holdsRuns(file bundle.File) bool {
	name := path.Base(file.Path)
	return strings.HasPrefix(name, collect.ActionSets) || strings.HasPrefix(name, collect.Schedules)
}

func (c *collection) summarize(manifest *bundle.Manifest) error {
	if c.Messages.Fancy {
		fmt.Fprint(c.Messages, "\r\x1b[K")
	}
	for _, result := range manifest.Collectors {
		if !result.State.Whole() {
			c.Messages.Warnf("%s is %s: %s", result.Name, result.State, cmp.Or(result.Error, fmt.Sprintf("see its %d gaps in the report", len(result.Gaps))))
		}
		for _, remark := range result.Remarks {
			c.Messages.Linef("%s: %s", result.Name, remark)
		}
	}
	if !c.all && len(c.resources) == 0 && !slices.ContainsFunc(manifest.Files, holdsRuns) {
		c.Messages.Linef("No ActionSet or Schedule was collected. To judge backups, name their namespace too.")
	}
	if *c.format != "" {
		return c.Out.Print(*c.format, manifest, c.to.address)
	}
	if len(manifest.Findings) == 0 {
		c.Out.Linef("No fault was found in what was collected.")
	} else {
		rows := [][]string{{"FAULT", "SUBJECT", "SUMMARY"}}
		for _, finding := range manifest.Findings {
			subject := finding.Subject.String()
			if len(finding.Related) > 0 {
				subject += fmt.Sprintf(" and %d more", len(finding.Related))
			}
			rows = append(rows, []string{finding.Fault, subject, finding.Summary})
		}
		c.Out.Table(rows)
	}
	c.Out.Linef("\nSealed %d files in %s. Start with %s.", len(manifest.Files), c.to.address, bundle.ReportFile)
	if c.to.encryptedBy != "" {
		c.Out.Linef("They are encrypted. To read them, run: %s", c.Suggestion("profile", "download", c.to.encryptedBy, c.runID))
	}
	return nil
}
