package bundle

import (
	"archive/zip"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/davit/davit/internal/base/version"
	"github.com/davit/davit/internal/store/location"
)

const concurrentReads = 8

// list returns the size of each file below a subfolder, by its path in the bundle.
func (f Folder) list(ctx context.Context, subfolder string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for entry, err := range f.store.List(ctx, path.Join(f.dir, subfolder)) {
		if err != nil {
			return nil, err
		}
		sizes[strings.TrimPrefix(entry.Path, f.dir+"/")] = entry.Size
	}
	return sizes, nil
}

// readParts returns the collectors' records, and the files that hold them.
func (f Folder) readParts(ctx context.Context) ([]*Part, []File, error) {
	names, err := f.list(ctx, partsFolder)
	if err != nil {
		return nil, nil, err
	}
	parts, files := make([]*Part, 0, len(names)), make([]File, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReads)
	for name := range names {
		part, file := &Part{}, &files[len(parts)]
		parts = append(parts, part)
		group.Go(func() (err error) {
			*file, err = f.readRecord(ctx, name, part, &part.Version)
			return err
		})
	}
	return parts, files, group.Wait()
}

// Draft returns the manifest as the store stands now, and the collectors' history.
// It takes in the members that are sealed, and leaves out the others.
func (b *Bundle) Draft(ctx context.Context) (*Manifest, History, error) {
	parts, files, err := b.readParts(ctx)
	if err != nil {
		return nil, History{}, err
	}
	stored, err := b.list(ctx, "")
	if err != nil {
		return nil, History{}, err
	}
	manifest := &Manifest{
		Version: FormatVersion, RunID: b.runID, Owner: b.claim.Owner, Davit: version.Version, Started: b.claim.Claimed,
		Findings: []Finding{}, Collectors: []Result{}, Files: files,
	}
	history := History{Successes: Successes{}}
	for _, part := range parts {
		manifest.Collectors, manifest.Files = append(manifest.Collectors, part.Result), append(manifest.Files, part.Files...)
		manifest.Findings = append(manifest.Findings, part.Findings...)
		history.Moments = append(history.Moments, part.Moments...)
		history.Successes.Add(part.Successes)
	}
	if err := b.addMembers(ctx, manifest, stored); err != nil {
		return nil, History{}, err
	}
	slices.SortFunc(manifest.Collectors, func(a, b Result) int { return strings.Compare(a.Name, b.Name) })
	manifest.Files, err = b.reconcile(ctx, manifest.Files, stored)
	return manifest, history, err
}

// addMembers also takes the members' files out of stored, as their manifests vouch for them.
func (b *Bundle) addMembers(ctx context.Context, manifest *Manifest, stored map[string]int64) error {
	members := map[string]bool{}
	for name := range stored {
		if member, rest, _ := strings.Cut(name, "/"); rest == ClaimFile {
			members[member] = true
		}
	}
	for name := range stored {
		if member, _, _ := strings.Cut(name, "/"); members[member] {
			delete(stored, name)
		}
	}
	for member := range members {
		var inner Manifest
		own, err := b.Member(member).readRecord(ctx, ManifestFile, &inner, &inner.Version)
		if errors.Is(err, location.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		for _, file := range append(inner.Files, own) {
			if file.Path = path.Join(member, file.Path); file.Collector != "" {
				file.Collector = path.Join(member, file.Collector)
			}
			manifest.Files, stored[file.Path] = append(manifest.Files, file), file.Size
		}
		for _, result := range inner.Collectors {
			result.Name = member + "/" + result.Name
			manifest.Collectors = append(manifest.Collectors, result)
		}
		for _, finding := range inner.Findings {
			for i, file := range finding.Files {
				finding.Files[i] = path.Join(member, file)
			}
			manifest.Findings = append(manifest.Findings, finding)
		}
	}
	return nil
}

// reconcile makes the recorded files agree with the stored ones. It reads those that
// no record or several records name: what a killed try left, or two collectors wrote.
func (b *Bundle) reconcile(ctx context.Context, recorded []File, stored map[string]int64) ([]File, error) {
	known, mentions := map[string]File{}, map[string]int{}
	for _, file := range recorded {
		if _, present := stored[file.Path]; !present {
			return nil, fmt.Errorf("%s/%s was stored and is gone; something else deletes from this folder, so collect again under a new run ID", b.dir, file.Path)
		}
		known[file.Path] = file
		mentions[file.Path]++
	}
	files := make([]File, 0, len(stored))
	for name, size := range stored {
		file := known[name]
		if mentions[name] != 1 || file.Size != size {
			read, err := b.copyFile(ctx, name, io.Discard)
			if err != nil {
				return nil, err
			}
			file.Path, file.Size, file.SHA256 = name, read.Size, read.SHA256
		}
		files = append(files, file)
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

// Add lists a file that was stored after the draft, in place of an earlier try's.
func (m *Manifest) Add(file File) {
	m.Files = append(slices.DeleteFunc(m.Files, func(other File) bool { return other.Path == file.Path }), file)
}

// Seal writes the manifest, after which the run ID cannot be used again.
func (b *Bundle) Seal(ctx context.Context, manifest *Manifest) error {
	manifest.Sealed = time.Now().UTC()
	err := b.store.Create(ctx, path.Join(b.dir, ManifestFile), encode(manifest))
	if errors.Is(err, location.ErrExists) {
		return fmt.Errorf("%w: another process finished %q meanwhile", ErrSealed, b.dir)
	}
	return err
}

// Verify checks the size and checksum of every file of a sealed bundle.
func (f Folder) Verify(ctx context.Context) (*Manifest, error) {
	manifest, err := f.Manifest(ctx)
	if err != nil {
		return nil, err
	}
	var problems []error
	for _, file := range manifest.Files {
		problems = append(problems, f.copyChecked(ctx, file, io.Discard))
	}
	return manifest, errors.Join(problems...)
}

func (f Folder) copyChecked(ctx context.Context, file File, w io.Writer) error {
	read, err := f.copyFile(ctx, file.Path, w)
	if err == nil && (read.Size != file.Size || read.SHA256 != file.SHA256) {
		return fmt.Errorf("%s/%s has changed: it has %d bytes with the SHA-256 %s, and should have %d with %s",
			f.dir, file.Path, read.Size, read.SHA256, file.Size, file.SHA256)
	}
	return err
}

// Zip writes stored files, checked as they are read, under the names that entry gives.
func (f Folder) Zip(ctx context.Context, w io.Writer, files []File, entry func(File) string) error {
	archive := zip.NewWriter(w)
	fast, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	archive.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) {
		fast.Reset(to)
		return fast, nil
	})
	for _, file := range files {
		content, err := archive.CreateHeader(&zip.FileHeader{Name: entry(file), Method: zip.Deflate, Modified: time.Now()})
		if err != nil {
			return err
		}
		if err := f.copyChecked(ctx, file, content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// ZipAll writes a whole sealed bundle, inside a folder named for its run ID.
func (f Folder) ZipAll(ctx context.Context, w io.Writer) error {
	var manifest Manifest
	own, err := f.readRecord(ctx, ManifestFile, &manifest, &manifest.Version)
	if err != nil {
		return err
	}
	return f.Zip(ctx, w, append(manifest.Files, own), func(file File) string { return path.Join(f.runID, file.Path) })
}
