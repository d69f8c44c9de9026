package archive

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/go-viper/mapstructure/v2"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/suggest"
)

// words is a list, or a text with commas or spaces between the items, as an option is.
type words []string

func (w *words) UnmarshalArg(value any) error {
	text, isText := value.(string)
	if !isText {
		return mapstructure.WeakDecode(value, (*[]string)(w))
	}
	*w = wordsIn(text)
	return nil
}

func wordsIn(text string) words {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// ChoiceArgs say which objects a call is for.
type ChoiceArgs struct {
	Kinds    words  `json:"kinds" doc:"Only these kinds, named as for kubectl, or *.GROUP. Unset, all."`
	Exclude  words  `json:"exclude" doc:"Kinds to leave out."`
	Selector string `json:"selector" doc:"Only the objects that fit this label selector."`
}

// choice is ChoiceArgs with its selector parsed.
type choice struct {
	ChoiceArgs
	selector labels.Selector
}

func (a ChoiceArgs) parse() (choice, error) {
	selector, err := labels.Parse(a.Selector)
	if err != nil {
		return choice{}, failure.InvalidArgument("%w", err).WithFix("write it like app=shop,tier!=cache").
			At("args.selector")
	}
	return choice{a, selector}, nil
}

// takes is true of the namespace and of CRDs unless they are excluded, since the chosen kinds need them.
func (c choice) takes(k kind) bool {
	isNeeded := k.is(namespaces) || k.is(definitions)
	isNamed := len(c.Kinds) == 0 || slices.ContainsFunc(c.Kinds, k.hasName)
	return (isNeeded || isNamed) && !slices.ContainsFunc(c.Exclude, k.hasName)
}

// mayTakeFrom is for a group whose kinds are not known.
func (c choice) mayTakeFrom(group string) bool {
	mayBeInGroup := func(name string) bool { return !strings.Contains(name, ".") || strings.HasSuffix(name, "."+group) }
	return !slices.Contains(c.Exclude, "*."+group) && (len(c.Kinds) == 0 || slices.ContainsFunc(c.Kinds, mayBeInGroup))
}

// check refuses a name that no kind has. A mistyped exclusion would save or restore what the user meant to keep out.
func (c choice) check(kinds []kind) error {
	kinds = append(slices.Clip(kinds), namespaces, definitions)
	var known []string
	for _, k := range kinds {
		known = append(known, k.folder())
	}
	isKnown := func(name string) bool {
		return slices.ContainsFunc(kinds, func(k kind) bool { return k.hasName(name) })
	}
	refuse := func(arg, name string) error {
		return failure.InvalidArgument("%q names no kind that is saved", name).
			WithFix("%s", suggest.Among(strings.ToLower(name), known)).At("args.%s", arg)
	}
	for _, name := range c.Kinds {
		if !isKnown(name) {
			return refuse("kinds", name)
		}
	}
	for _, name := range c.Exclude {
		// A group that does not answer has no known kind.
		isOut := strings.HasPrefix(name, "*.") || slices.Contains(neverSaved, name)
		if !isOut && !isKnown(name) {
			return refuse("exclude", name)
		}
	}
	return nil
}

// objectNames name objects as KIND/NAME, or all of a kind as KIND.
type objectNames []string

func namesObject(text string, k kind, name string) bool {
	kindName, own, hasName := strings.Cut(text, "/")
	return k.hasName(kindName) && (!hasName || own == name)
}

func (n objectNames) has(k kind, name string) bool {
	return slices.ContainsFunc(n, func(text string) bool { return namesObject(text, k, name) })
}

func (n objectNames) hasKind(k kind) bool {
	return slices.ContainsFunc(n, func(text string) bool {
		kindName, _, _ := strings.Cut(text, "/")
		return k.hasName(kindName)
	})
}

// checkNames refuses a name that stands for nothing in the archive.
func (s *source) checkNames(ctx context.Context, arg string, given objectNames) error {
	if len(given) == 0 {
		return nil
	}
	unknown := slices.Clone(given)
	var near []string
	err := s.each(ctx, s.Kinds, func(f file) error {
		unknown = slices.DeleteFunc(unknown, func(text string) bool { return namesObject(text, f.kind, f.name) })
		if len(near) < 10_000 {
			near = append(near, strings.ToLower(f.kind.Kind)+"/"+f.name)
		}
		return nil
	})
	if err != nil || len(unknown) == 0 {
		return err
	}
	return failure.InvalidArgument("the backup has no object %s", strings.Join(unknown, ", ")).
		WithFix("%s", suggest.Among(unknown[0], near)).At("args.%s", arg)
}
