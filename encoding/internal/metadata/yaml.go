package metadata

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
	"github.com/tinylib/msgp/msgp"
	"go.yaml.in/yaml/v3"
)

// FromYAML packs the metadata of a source as LLVM does: with sorted keys, and the type of a scalar told from its text
// unless it has a tag. A line in an error counts from the start of the text.
func FromYAML(text string) ([]byte, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	return pack(nil, root)
}

func parseYAML(text string) (*yaml.Node, error) {
	if err := checkSize(len(text)); err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(unindented(text)), &document); err != nil {
		return nil, fmt.Errorf("the metadata is not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("the metadata is not a YAML mapping")
	}
	return document.Content[0], nil
}

// unindented is for sources that indent their metadata as they do their code: with tabs, and its first line too.
func unindented(text string) string {
	var spaced strings.Builder
	spaced.Grow(len(text))
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " \t")
		if marker := strings.TrimSpace(content); marker != "---" && marker != "..." {
			spaced.WriteString(strings.ReplaceAll(line[:len(line)-len(content)], "\t", "        "))
		}
		spaced.WriteString(content)
	}
	return spaced.String()
}

func pack(packed []byte, n *yaml.Node) (_ []byte, err error) {
	children := n.Content
	switch n.Kind {
	case yaml.ScalarNode:
		return packScalar(packed, n), nil
	case yaml.SequenceNode:
		packed = msgp.AppendArrayHeader(packed, uint32(len(children)))
	case yaml.MappingNode:
		children = sortedEntries(children)
		packed = msgp.AppendMapHeader(packed, uint32(len(children)/2))
	default:
		return nil, fmt.Errorf("line %d of the metadata has an alias, which LLVM does not read either", n.Line)
	}
	for _, child := range children {
		if packed, err = pack(packed, child); err != nil {
			return nil, err
		}
	}
	return packed, nil
}

// namedRegister matches a key of PAL's, as in "0x2c0a (SPI_SHADER_PGM_RSRC1_PS)".
var namedRegister = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(0x[[:xdigit:]]+) \(\w+\)$`) })

// sortedEntries takes and returns keys and values in turn. Numbers come first, and of equal keys the last stays.
func sortedEntries(content []*yaml.Node) []*yaml.Node {
	type entry struct {
		key, value *yaml.Node
		number     uint64
	}
	entries := make([]entry, len(content)/2)
	for i := range entries {
		e := entry{content[2*i], content[2*i+1], ^uint64(0)}
		if startsNumber(e.key.Value) {
			e.key.Value = namedRegister().ReplaceAllString(e.key.Value, "$1")
			if number, err := strconv.ParseUint(e.key.Value, 0, 64); err == nil {
				e.number = number
			}
		}
		entries[len(entries)-1-i] = e
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.key.Value, b.key.Value))
	})
	entries = slices.CompactFunc(entries, func(a, b entry) bool { return a.key.Value == b.key.Value })
	return lo.FlatMap(entries, func(e entry, _ int) []*yaml.Node { return []*yaml.Node{e.key, e.value} })
}

func startsNumber(text string) bool {
	text = strings.TrimPrefix(text, "-")
	return text != "" && text[0] >= '0' && text[0] <= '9'
}

func packScalar(packed []byte, n *yaml.Node) []byte {
	text := n.Value
	switch tag := lo.Ternary(n.Style&yaml.TaggedStyle != 0, strings.TrimLeft(n.Tag, "!"), ""); {
	case tag == "str":
	case tag == "nil":
		return msgp.AppendNil(packed)
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return msgp.AppendBool(packed, strings.EqualFold(text, "true"))
	case startsNumber(text) && !strings.Contains(text, "_"):
		if number, err := strconv.ParseUint(text, 0, 64); err == nil && tag != "float" {
			return msgp.AppendUint64(packed, number)
		}
		if number, err := strconv.ParseInt(text, 0, 64); err == nil && tag != "float" {
			return msgp.AppendInt64(packed, number)
		}
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return msgp.AppendFloat(packed, number)
		}
	}
	return msgp.AppendString(packed, text)
}
