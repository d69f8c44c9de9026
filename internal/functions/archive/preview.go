package archive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/runtime/phaseenv"
)

// Archive is one that has been verified.
type Archive struct{ *source }

// Open verifies an archive in the store of the environment's Profile.
func Open(ctx context.Context, env *phaseenv.Env, path, checksum string) (Archive, error) {
	at, err := openPlace(ctx, env, path)
	if err != nil {
		return Archive{}, err
	}
	from, err := verify(ctx, at.origin(), checksum)
	return Archive{from}, err
}

// Of verifies an archive that has been fetched and decrypted.
func Of(ctx context.Context, path, checksum string, content []byte) (Archive, error) {
	read := func(_ context.Context, use func(io.Reader) error) error { return use(bytes.NewReader(content)) }
	from, err := verify(ctx, origin{path, read}, checksum)
	return Archive{from}, err
}

// Objects returns those of one kind, such as statefulsets.apps, as they were saved.
func Objects[T any](ctx context.Context, a Archive, folder string) ([]*T, error) {
	kinds := slices.DeleteFunc(slices.Clone(a.Kinds), func(k kind) bool { return k.folder() != folder })
	var objects []*T
	err := a.each(ctx, kinds, func(f file) error {
		saved, err := decode(f.text)
		if err != nil {
			return err
		}
		saved.SetNamespace(a.Namespace)
		objects = append(objects, new(T))
		return runtime.DefaultUnstructuredConverter.FromUnstructured(saved.Object, objects[len(objects)-1])
	})
	return objects, err
}

// NamesHolder reports whether any of the names, each KIND/NAME or KIND, is that of a workload or a claim.
func (a Archive) NamesHolder(names []string) bool {
	return slices.ContainsFunc(a.Kinds, func(k kind) bool {
		return (hasCount(k) || k.folder() == "persistentvolumeclaims") && objectNames(names).hasKind(k)
	})
}

// Request is a restore whose preview is wanted. Its first fields are the arguments of RestoreObjects.
type Request struct {
	Namespace, Step           string
	Names, Databases, Classes []string
	Start                     bool
	// Keep names the live objects that stay as they are, and Spare those that stay unless Names has them.
	Keep, Spare []string
	// KeepAll replaces no live object.
	KeepAll bool
	// StandIn is a namespace for the dry run, if Namespace does not exist.
	StandIn string
	// Rights are those of the account that will restore.
	Rights Rights
}

// Verdict is what a restore does with an object.
type Verdict string

// The verdicts.
const (
	New       Verdict = "new"
	Same      Verdict = "same"
	Different Verdict = "different"
	// Kept differs too, and stays as it is.
	Kept Verdict = "kept"
	// Unseen is of a kind that the user may not list. It is created if it is missing, and else kept.
	Unseen Verdict = "unseen"
	// LeftOut is not part of a clone that is not started.
	LeftOut Verdict = "left out"
)

// Finding is about one object.
type Finding struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Diff leads from the live object to the saved one, and has no value of a Secret.
	Diff string `json:"diff,omitempty"`
	// Token is for the argument replace, or for keep if the object is kept. It may be empty.
	Token string `json:"-"`
}

// String names the object as kubectl does.
func (f Finding) String() string { return strings.ToLower(f.Kind) + "/" + f.Name }

// Preview is what a restore would do.
type Preview struct {
	Objects []Finding
	// Missing has all that would make it fail.
	Missing []error
	// Unjudged counts the new objects that the API server could not judge ahead.
	Unjudged int
}

// previewer collects a Preview from many goroutines.
type previewer struct {
	rehearsal
	keep, spare objectNames
	keepsAll    bool
	definable   sync.Map

	mu      sync.Mutex
	preview Preview
	created map[string]bool
}

// Preview compares the archive with the cluster, and changes nothing.
func (a Archive) Preview(ctx context.Context, cluster *kubeclient.Cluster, wanted Request) (Preview, error) {
	r, err := newRestorer(ctx, &phaseenv.Env{Cluster: cluster}, a.source, restoreArgs{
		Namespace: wanted.Namespace, Step: wanted.Step, Names: wanted.Names, Databases: wanted.Databases,
		Classes: wanted.Classes, Start: wanted.Start,
	})
	if err := cmp.Or(err, a.checkNames(ctx, "keep", wanted.Keep)); err != nil {
		// The caller has flags, and no arguments.
		cause := failure.From(err)
		cause.Place = ""
		return Preview{}, cause
	}
	r.rights = wanted.Rights
	if err := r.survey(ctx); err != nil {
		return Preview{}, err
	}
	p := &previewer{keep: wanted.Keep, spare: wanted.Spare, keepsAll: wanted.KeepAll, created: map[string]bool{}}
	p.restorer, p.standIn = r, wanted.StandIn
	if err := r.pass(ctx, r.kinds, func(file) bool { return true }, p.look); err != nil {
		return Preview{}, err
	}
	err = a.each(ctx, a.Kinds, func(f file) error {
		if r.leavesOut(f.kind) && r.isNamed(f) {
			p.note(f.kind, Finding{Kind: f.kind.Kind, Name: f.name, Verdict: LeftOut}, nil)
		}
		return nil
	})
	found := p.preview
	slices.SortFunc(found.Objects, func(x, y Finding) int { return strings.Compare(x.String(), y.String()) })
	slices.SortFunc(found.Missing, func(x, y error) int { return strings.Compare(x.Error(), y.Error()) })
	found.Missing = append(r.checkKinds(ctx, p.created, &p.definable), found.Missing...)
	found.Unjudged = int(p.unjudged.Load())
	return found, err
}

func (p *previewer) note(k kind, finding Finding, refusal error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.preview.Objects = append(p.preview.Objects, finding)
	p.created[k.folder()] = p.created[k.folder()] || (finding.Verdict == New && !k.is(namespaces))
	if refusal != nil {
		p.preview.Missing = append(p.preview.Missing, fmt.Errorf("%s: %w", finding, refusal))
	}
}

func (p *previewer) look(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	finding := Finding{Kind: k.Kind, Name: saved.GetName(), Verdict: Same}
	var live *unstructured.Unstructured
	var refusal error
	if p.live[k.folder()][saved.GetName()] || k.is(namespaces) {
		live, refusal = p.get(ctx, k, saved.GetName())
	}
	switch {
	case refusal != nil || (k.is(definitions) && !p.unserved[saved.GetName()]):
	case k.is(definitions):
		p.definable.Store(saved.GetName(), true)
		finding.Verdict, refusal = New, cmp.Or(p.checkAbsent(ctx, saved.GetName()), p.judge(ctx, k, saved))
	case p.stopped && p.leadsOut(k, saved):
		finding.Verdict = LeftOut
	case p.unlisted[k.folder()] != nil:
		finding.Verdict, finding.Token = Unseen, k.folder()
	case live == nil:
		finding.Verdict, refusal = New, p.judge(ctx, k, saved)
	case !isMerged(k, saved):
		refusal = p.lookAtLive(ctx, k, saved, live, &finding)
	}
	p.note(k, finding, refusal)
	return ctx.Err()
}

func (p *previewer) lookAtLive(
	ctx context.Context, k kind, saved, live *unstructured.Unstructured, own *Finding,
) error {
	policy := replace
	isSpared := p.spare.has(k, own.Name) && !p.named.has(k, own.Name)
	if isSpared || p.keepsAll || p.keep.has(k, own.Name) || p.policyFor(k, live) == keep {
		policy = keep
	}
	differs, err := p.compare(ctx, k, saved, live, policy)
	switch {
	case differs && policy == keep:
		own.Verdict = Kept
	case differs:
		own.Verdict = Different
	}
	if differs {
		own.Diff = diff(k, asSaved(k, live), saved)
	}
	// An autoscaler may make a workload differ before the restore begins.
	if differs || (hasCount(k) && policy == replace) {
		own.Token = tokenOf(k, live)
	}
	if err != nil && policy == replace {
		return fmt.Errorf("%w; delete it, or add --keep %s", err, own)
	}
	return err
}
