package metadata

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"github.com/tinylib/msgp/msgp"
	"go.yaml.in/yaml/v3"

	"github.com/siren/siren/amdgpu/launch"
)

// ToYAML returns the text from which an assembler packs the same metadata again.
func ToYAML(packed []byte) (string, error) {
	if err := checkSize(len(packed)); err != nil {
		return "", err
	}
	r := &reader{rest: packed, text: string(packed)}
	root := r.node(0)
	if r.err != nil {
		return "", fmt.Errorf("the metadata is damaged: %w", r.err)
	}
	return format(root)
}

func (r *reader) node(depth int) *yaml.Node {
	const maxDepth = 64
	if depth > maxDepth {
		r.advance(nil, fmt.Errorf("it is nested past the limit of %d", maxDepth))
	}
	var text string
	switch kind := msgp.NextType(r.rest); kind {
	case msgp.MapType:
		n := mapping()
		for key := range entries(r, func() *yaml.Node { return r.node(depth + 1) }) {
			n.Content = append(n.Content, key, r.node(depth+1))
		}
		return n
	case msgp.ArrayType:
		n := sequence()
		for range r.elements() {
			n.Content = append(n.Content, r.node(depth+1))
		}
		return n
	case msgp.StrType:
		return stringNode(r.string())
	case msgp.NilType:
		r.skip()
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!nil", Style: yaml.TaggedStyle | yaml.DoubleQuotedStyle}
	case msgp.BoolType, msgp.IntType, msgp.UintType, msgp.Float32Type, msgp.Float64Type:
		value, rest, err := msgp.ReadIntfBytes(r.rest)
		r.advance(rest, err)
		if text = fmt.Sprint(value); (kind == msgp.Float32Type || kind == msgp.Float64Type) && !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
	default:
		r.advance(nil, fmt.Errorf("it ends early, or has a value of type %s", kind))
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
}

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func sequence(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: content}
}

func stringNode(text string) *yaml.Node {
	const wordBytes = "abcdefghijklmnopqrstuvwxyz_.ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789$-"
	n, lower := &yaml.Node{Kind: yaml.ScalarNode, Value: text}, strings.ToLower(text)
	if text == "" || text[0] == '-' || strings.Trim(text, wordBytes) != "" || strings.HasPrefix(lower, ".end_") {
		n.Style = yaml.DoubleQuotedStyle
	}
	if looksLikeOtherType(lower) {
		n.Tag, n.Style = "!str", n.Style|yaml.TaggedStyle
	}
	return n
}

// looksLikeOtherType reports whether an assembler takes a text in lower case for no string, quoted or not.
func looksLikeOtherType(text string) bool {
	unsigned := strings.TrimLeft(text, " \t\n\f\r")
	if strings.HasPrefix(unsigned, "-") || strings.HasPrefix(unsigned, "+") {
		unsigned = unsigned[1:]
	}
	digits := strings.TrimPrefix(unsigned, ".")
	return digits != "" && digits[0] >= '0' && digits[0] <= '9' && !strings.Contains(digits, "\n") ||
		slices.Contains([]string{"inf", "infinity", "nan"}, unsigned) ||
		slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", ""}, text)
}

// format also escapes, within quotes, what an assembler would take for a comment and what a terminal would obey.
func format(root *yaml.Node) (string, error) {
	var text, escaped strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(root), encoder.Close()); err != nil {
		return "", fmt.Errorf("the metadata cannot be written as YAML: %w", err)
	}
	if strings.Contains(text.String(), "!!binary") {
		return "", errors.New("the metadata has a string that is not UTF-8")
	}
	for _, c := range text.String() {
		switch {
		case c == ';' || c == '/' || c == '#':
			fmt.Fprintf(&escaped, `\x%02x`, c)
		case c >= utf8.RuneSelf:
			fmt.Fprintf(&escaped, `\U%08x`, c)
		default:
			escaped.WriteRune(c)
		}
	}
	return "---\n" + escaped.String() + "...\n", nil
}

// A Kernel is the metadata of a kernel, with the symbol of its code.
type Kernel struct {
	Symbol string
	*launch.Metadata
}

// Format returns the YAML that describes kernels to HSA, in code object versions 5 and 6.
func Format(target string, kernels []Kernel) (string, error) {
	return format(mapping(
		stringNode("amdhsa.version"), numbers(1, 2),
		stringNode("amdhsa.target"), stringNode(target),
		stringNode("amdhsa.kernels"), sequence(lo.Map(kernels, func(k Kernel, _ int) *yaml.Node { return k.node() })...),
	))
}

func number(n int) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(n)} }

func numbers(all ...int) *yaml.Node {
	n := sequence(lo.Map(all, func(n, _ int) *yaml.Node { return number(n) })...)
	n.Style = yaml.FlowStyle
	return n
}

// A properties is a mapping that leaves out what is not stated.
type properties struct{ *yaml.Node }

func (p properties) add(isStated bool, key string, value *yaml.Node) {
	if isStated {
		p.Content = append(p.Content, stringNode(key), value)
	}
}

func (p properties) count(key string, n int) { p.add(n != launch.Unstated, key, number(n)) }

func (p properties) text(key, text string) { p.add(text != "", key, stringNode(text)) }

func (p properties) dimensions(key string, sizes [3]int) {
	p.add(sizes != [3]int{}, key, numbers(sizes[:]...))
}

func (k Kernel) node() *yaml.Node {
	p := properties{mapping()}
	p.text(".name", k.Symbol)
	p.text(".symbol", k.Symbol+".kd")
	p.count(".kernarg_segment_size", k.KernargSize)
	p.count(".kernarg_segment_align", k.KernargAlignment)
	p.count(".group_segment_fixed_size", k.GroupSegmentSize)
	p.count(".private_segment_fixed_size", k.PrivateSegmentSize)
	p.add(k.UsesDynamicStack, ".uses_dynamic_stack", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	p.count(".wavefront_size", k.WaveSize)
	p.count(".sgpr_count", k.SGPRs)
	p.count(".vgpr_count", k.VGPRs)
	p.count(".agpr_count", k.AGPRs)
	p.count(".max_flat_workgroup_size", k.MaxWorkgroupSize)
	p.dimensions(".reqd_workgroup_size", k.RequiredWorkgroupSize)
	p.dimensions(".cluster_dims", k.ClusterSize)
	p.add(k.Arguments != nil, ".args", sequence(lo.Map(k.Arguments, func(a launch.Argument, _ int) *yaml.Node {
		p := properties{mapping()}
		p.text(".name", a.Name)
		p.count(".offset", a.Offset)
		p.count(".size", a.Size)
		p.text(".value_kind", cmp.Or(a.Kind, "by_value"))
		p.text(".address_space", a.AddressSpace)
		p.add(a.PointeeAlignment > 0, ".pointee_align", number(a.PointeeAlignment))
		return p.Node
	})...))
	return p.Node
}
