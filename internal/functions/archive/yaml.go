package archive

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/manifest"
)

// encode returns YAML that decode turns into the same object. Kubernetes' own encoder goes through
// JSON and parses that again, which takes most of the time of a backup.
func encode(object *unstructured.Unstructured) ([]byte, error) {
	text, err := style{}.encode(object)
	// A text so short passes no limit.
	if err != nil || len(text) < manifest.MaxSeparators || checkLimits(text) == nil {
		return text, err
	}
	text, err = style{packLongStrings: true}.encode(object)
	if err != nil {
		return nil, err
	}
	return text, checkLimits(text)
}

// checkLimits keeps a file that a team has written from taking the operator's memory.
func checkLimits(text []byte) error {
	if len(text) > maxFileBytes {
		return fmt.Errorf("its YAML passes the limit of %d MiB", maxFileBytes>>20)
	}
	return manifest.CheckLimits(string(text))
}

func decode(text []byte) (*unstructured.Unstructured, error) {
	if err := checkLimits(text); err != nil {
		return nil, err
	}
	asJSON, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if utiljson.Unmarshal(asJSON, &object.Object) != nil || object.GetName() == "" {
		return nil, errors.New("it is no object with a name")
	}
	return object, nil
}

// style chooses how each value is written. The library's own choice changes some odd strings.
type style struct {
	// packLongStrings writes them in base64, since the limits count the commas and lines within strings too.
	packLongStrings bool
}

func (s style) encode(object *unstructured.Unstructured) ([]byte, error) {
	var text bytes.Buffer
	encoder := goyaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(s.node(object.Object)), encoder.Close())
	return text.Bytes(), err
}

func (s style) node(value any) *goyaml.Node {
	switch value := value.(type) {
	case map[string]any:
		node := &goyaml.Node{Kind: goyaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, word(key), s.node(value[key]))
		}
		return node
	case []any:
		node := &goyaml.Node{Kind: goyaml.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, s.node(item))
		}
		return node
	case string:
		return s.text(value)
	case nil:
		return &goyaml.Node{Kind: goyaml.ScalarNode, Value: "null"}
	}
	return &goyaml.Node{Kind: goyaml.ScalarNode, Value: fmt.Sprint(value)}
}

func (s style) text(value string) *goyaml.Node {
	const long = 256
	switch {
	case s.packLongStrings && len(value) > long:
		return &goyaml.Node{
			Kind: goyaml.ScalarNode, Tag: "!!binary", Value: base64.StdEncoding.EncodeToString([]byte(value)),
		}
	case strings.Contains(value, "\n") && value[0] > ' ' && !strings.ContainsFunc(value, isUnsafeInBlock):
		return &goyaml.Node{Kind: goyaml.ScalarNode, Value: value, Style: goyaml.LiteralStyle}
	}
	return word(value)
}

func isUnsafeInBlock(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }

var (
	plainWord = regexp.MustCompile(`^[A-Za-z/][-A-Za-z0-9_./]*$`)
	// reservedWords are no strings in YAML 1.1, which Kubernetes reads.
	reservedWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

func word(value string) *goyaml.Node {
	const longestPlain = 253
	node := &goyaml.Node{Kind: goyaml.ScalarNode, Value: value}
	isReserved := slices.ContainsFunc(reservedWords, func(reserved string) bool {
		return strings.EqualFold(reserved, value)
	})
	if len(value) > longestPlain || isReserved || !plainWord.MatchString(value) {
		node.Style = goyaml.DoubleQuotedStyle
	}
	return node
}
