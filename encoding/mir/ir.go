package mir

import (
	"cmp"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/internal/align"
)

// An irModule is what a kernel's metadata needs from the embedded LLVM IR.
type irModule struct {
	objectVersion []int // empty if it is not stated
	functions     map[string]irFunction
	named         map[string]string // types, attribute groups and metadata nodes, by their names
}

type irFunction struct {
	header     string // from the parenthesis after its name
	attributes string
	fences     []string
}

func readIR(o *outline) *irModule {
	m := &irModule{functions: map[string]irFunction{}, named: map[string]string{}}
	m.objectVersion = numbersAfter(o.slice(o.module), `!"amdhsa_code_object_version", i32 `)
	current := ""
	for l := range o.lines(o.module) {
		switch {
		case strings.HasPrefix(l.text, "define "):
			if _, name, header := splitDefinition(l.text); strings.HasPrefix(header, "(") {
				current, m.functions[name] = name, irFunction{header: header}
			}
		case strings.HasPrefix(l.text, "fence "):
			f := m.functions[current]
			f.fences = append(f.fences, l.text)
			m.functions[current] = f
		case strings.HasPrefix(l.text, "!"), strings.HasPrefix(l.text, "attributes "), strings.Contains(l.text, " = type "):
			name, value, _ := strings.Cut(strings.TrimPrefix(l.text, "attributes "), " = ")
			m.named[name] = strings.TrimPrefix(value, "type ")
		}
	}
	for name, f := range m.functions {
		f.attributes = f.header + m.named[groupIn(f.header)]
		m.functions[name] = f
	}
	return m
}

// groupIn returns the attribute group that a header names, such as "#0", or nothing.
func groupIn(header string) string {
	for _, rest, found := strings.Cut(header, " #"); found; _, rest, found = strings.Cut(rest, " #") {
		if digits := leadingDigits(rest); digits != "" {
			return "#" + digits
		}
	}
	return ""
}

// numbersAfter returns the numbers, separated by commas, that follow a key.
func numbersAfter(text, key string) (numbers []int) {
	_, rest, isFound := strings.Cut(text, key)
	for ; isFound; rest, isFound = strings.CutPrefix(rest, ",") {
		rest = strings.TrimPrefix(strings.TrimSpace(rest), "i32 ")
		digits := leadingDigits(rest)
		if number, err := strconv.ParseUint(digits, 10, 31); err == nil {
			numbers, rest = append(numbers, int(number)), rest[len(digits):]
		}
	}
	return numbers
}

// node returns the numbers in the metadata that a header attaches under a key.
func (m *irModule) node(header, key string) []int {
	_, rest, _ := strings.Cut(header, key+"!")
	return numbersAfter(m.named["!"+leadingDigits(rest)], "!{")
}

// items returns the parts, separated by commas, of what stands within the bracket at the start of a text.
func items(text string) (parts []string) {
	depth, start, isQuoted := 0, 1, false
	for i, c := range text {
		switch {
		case c == '"' || isQuoted:
			isQuoted = isQuoted != (c == '"')
		case strings.ContainsRune("([{<", c):
			depth++
		case depth == 1 && strings.ContainsRune(",)]}>", c):
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
			if c != ',' {
				return lo.Compact(parts)
			}
		case strings.ContainsRune(")]}>", c):
			depth--
		}
	}
	return nil
}

func (m *irModule) arguments(header string) ([]launch.Argument, error) {
	arguments, end := []launch.Argument{}, 0
	for _, text := range items(header) {
		a, typ := launch.Argument{Kind: "by_value"}, text
		_, referred, isByReference := strings.Cut(text, " byref(")
		switch space := lo.FirstOrEmpty(numbersAfter(text, "ptr addrspace(")); {
		case isByReference:
			typ = referred
		case strings.HasPrefix(text, "ptr"):
			a.AddressSpace = lo.NthOrEmpty([]string{"generic", "global", "region", "local", "constant", "private"}, space)
			if a.Kind = "global_buffer"; a.AddressSpace == "local" {
				a.Kind, a.PointeeAlignment = "dynamic_shared_pointer", lo.FirstOr(numbersAfter(text, " align "), 1)
			}
		}
		size, alignment := m.layout(typ, 0)
		if size < 0 {
			return nil, fmt.Errorf("the size of the argument %.60q is not known", text)
		}
		if isByReference {
			alignment = cmp.Or(lo.FirstOrEmpty(numbersAfter(text, " align ")), alignment)
		}
		if name := text[strings.LastIndexAny(text, " %")+1:]; strings.HasSuffix(text, " %"+name) && leadingDigits(name) != name {
			a.Name = name
		}
		a.Offset, a.Size = align.Up(end, alignment), size
		arguments, end = append(arguments, a), a.Offset+a.Size
	}
	return arguments, nil
}

func leadingTypeName(text string) string {
	if quoted, isQuoted := strings.CutPrefix(text, `%"`); isQuoted && strings.Contains(quoted, `"`) {
		return text[:len(`%""`)+strings.IndexByte(quoted, '"')]
	}
	rest := strings.TrimLeftFunc(text, func(c rune) bool { return c == '%' || c == '.' || c <= 'z' && isWordByte(byte(c)) })
	return text[:len(text)-len(rest)]
}

// layout returns the size and the alignment of the type at the start of a text. The size is negative if it is not known.
func (m *irModule) layout(text string, depth int) (size, alignment int) {
	const deepest, largest = 8, 1 << 20
	name := leadingTypeName(text)
	count, element, _ := strings.Cut(strings.TrimLeft(text, "<["), " x ")
	length, lengthErr := strconv.ParseUint(count, 10, 20)
	switch width, err := strconv.ParseUint(strings.TrimPrefix(name, "i"), 10, 16); {
	case depth > deepest:
	case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "<{"):
		size, alignment = m.structLayout(items(strings.TrimPrefix(text, "<")), text[0] == '<', depth)
	case name == "" && lengthErr == nil:
		size, alignment = m.layout(element, depth+1)
		if size *= int(length); text[0] == '<' && size > 0 {
			size = 1 << bits.Len(uint(size-1))
			alignment = size
		}
	case strings.HasPrefix(name, "%"):
		size, alignment = m.layout(m.named[name], depth+1)
	case name == "ptr":
		size = lo.Ternary(lo.Contains([]int{2, 3, 5, 6}, lo.FirstOrEmpty(numbersAfter(text[:min(len(text), len("ptr addrspace(0)"))], "("))), 4, 8)
		alignment = size
	case err == nil && width > 0:
		size = 1 << bits.Len(uint(width-1)/8)
		alignment = min(size, 16)
	default:
		size = map[string]int{"half": 2, "bfloat": 2, "float": 4, "double": 8}[name]
		alignment = size
	}
	if alignment == 0 || size < 0 || size > largest {
		return -1, 1
	}
	return size, alignment
}

func (m *irModule) structLayout(members []string, isPacked bool, depth int) (size, alignment int) {
	alignment = 1
	layouts := map[string][2]int{}
	for _, member := range members {
		if _, isKnown := layouts[member]; !isKnown {
			memberSize, memberAlignment := m.layout(member, depth+1)
			layouts[member] = [2]int{memberSize, lo.Ternary(isPacked, 1, memberAlignment)}
		}
		if layouts[member][0] < 0 {
			return -1, 1
		}
		size, alignment = align.Up(size, layouts[member][1])+layouts[member][0], max(alignment, layouts[member][1])
	}
	return align.Up(size, alignment), alignment
}
