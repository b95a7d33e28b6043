package metadata

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/samber/lo"
	"github.com/tinylib/msgp/msgp"
	"go.yaml.in/yaml/v3"
)

// A shape is what a value must be for a runtime to read it.
type shape struct {
	name               string
	scalar             msgp.Type
	words              *regexp.Regexp
	element            *shape
	length             int
	required, optional map[string]shape
}

func oneOf(name, words string) shape {
	return shape{name: name, scalar: msgp.StrType, words: regexp.MustCompile("^(" + words + ")$")}
}

func listOf(element shape, length int) shape {
	return shape{name: lo.Ternary(length == 0, "a list", fmt.Sprint("a list of ", length)), element: &element, length: length}
}

// hsaShape follows "Code Object V3 Metadata" and the later sections of AMDGPUUsage. Any other key is allowed.
func hsaShape() shape {
	number, text := shape{name: "a whole number", scalar: msgp.IntType}, shape{name: "a string (!str makes it one)", scalar: msgp.StrType}
	flag, access := shape{name: "true or false", scalar: msgp.BoolType}, oneOf("a kind of access", "read_only|write_only|read_write")
	argument := shape{
		name: "a mapping",
		required: map[string]shape{
			".size": number, ".offset": number,
			".value_kind": oneOf("a kind of argument", "by_value|global_buffer|dynamic_shared_pointer|sampler|image|pipe|queue|"+
				"hidden_((block_count|group_size|remainder|global_offset)_[xyz]|grid_dims|none|(printf|hostcall)_buffer|heap_v1|default_queue|"+
				"completion_action|multigrid_sync_arg|dynamic_lds_size|(private|shared)_base|queue_ptr)"),
		},
		optional: map[string]shape{
			".name": text, ".type_name": text, ".pointee_align": number, ".access": access, ".actual_access": access,
			".address_space": oneOf("an address space", "private|global|constant|local|generic|region"),
			".is_const":      flag, ".is_restrict": flag, ".is_volatile": flag, ".is_pipe": flag,
		},
	}
	kernel := shape{
		name: "a mapping",
		required: map[string]shape{
			".name": text, ".symbol": text, ".kernarg_segment_size": number, ".kernarg_segment_align": number,
			".group_segment_fixed_size": number, ".private_segment_fixed_size": number, ".wavefront_size": number,
			".sgpr_count": number, ".vgpr_count": number, ".max_flat_workgroup_size": number,
		},
		optional: map[string]shape{
			".args": listOf(argument, 0), ".reqd_workgroup_size": listOf(number, 3), ".workgroup_size_hint": listOf(number, 3),
			".language": text, ".language_version": listOf(number, 2), ".uses_dynamic_stack": flag,
			".sgpr_spill_count": number, ".vgpr_spill_count": number,
		},
	}
	return shape{
		required: map[string]shape{"amdhsa.version": listOf(number, 2), "amdhsa.kernels": listOf(kernel, 0)},
		optional: map[string]shape{"amdhsa.printf": listOf(text, 0)},
	}
}

// ForHSA is [FromYAML] for a note that HSA's runtime will read. It fails if that lacks a key, or has a value of the wrong kind.
func ForHSA(text string) ([]byte, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	if err := hsaShape().check("the mapping", root); err != nil {
		return nil, err
	}
	return pack(nil, root)
}

func (s shape) check(key string, n *yaml.Node) error {
	switch {
	case !s.admits(n):
		return fmt.Errorf("in line %d of the metadata, %s is not %s", n.Line, key, s.name)
	case n.Kind == yaml.MappingNode:
		return s.checkEntries(key, n)
	}
	for _, element := range n.Content {
		if err := s.element.check("an entry of "+key, element); err != nil {
			return err
		}
	}
	return nil
}

func (s shape) admits(n *yaml.Node) bool {
	switch {
	case s.element != nil:
		return n.Kind == yaml.SequenceNode && (s.length == 0 || len(n.Content) == s.length)
	case s.required != nil:
		return n.Kind == yaml.MappingNode
	case n.Kind != yaml.ScalarNode:
		return false
	}
	value := *n
	if s.scalar != msgp.StrType {
		value.Style = 0 // LLVM takes the number in a string
	}
	kind := msgp.NextType(packScalar(nil, &value))
	return (kind == s.scalar || kind == msgp.UintType && s.scalar == msgp.IntType) && (s.words == nil || s.words.MatchString(n.Value))
}

func (s shape) checkEntries(name string, n *yaml.Node) error {
	missing := maps.Clone(s.required)
	for entry := range slices.Chunk(sortedEntries(n.Content), 2) {
		key := entry[0].Value
		wanted, isKnown := s.required[key]
		if delete(missing, key); !isKnown {
			wanted, isKnown = s.optional[key]
		}
		if !isKnown {
			continue
		}
		if err := wanted.check(key, entry[1]); err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("in line %d of the metadata, %s lacks %s, which the runtime needs", n.Line, name, slices.Min(lo.Keys(missing)))
	}
	return nil
}
