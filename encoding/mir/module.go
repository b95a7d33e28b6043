package mir

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// A module is what the embedded IR and the RUN lines say about the functions.
type module struct {
	definitions map[string]definition // by function name
	groups      map[string]subtarget  // by attribute group, such as "#0"
	fallback    subtarget             // for a function without attributes of its own
	choice      amdgpu.TargetChoice
}

type definition struct {
	kind  amdgpu.FunctionKind
	group string
	own   subtarget // from attributes that are not in a group
}

// A subtarget is LLVM's description of a target.
type subtarget struct {
	processor, features string
	attributes          string // that they were read from
}

func readModule(o *outline, choice amdgpu.TargetChoice) *module {
	m := &module{definitions: map[string]definition{}, groups: map[string]subtarget{}, choice: choice}
	processor := ""
	for l := range o.lines(o.module) {
		if rest, ok := strings.CutPrefix(l.text, "define "); ok {
			m.define(rest)
		} else if rest, ok := strings.CutPrefix(l.text, "attributes "); ok {
			group, attributes, _ := strings.Cut(rest, "=")
			stated := readAttributes(attributes)
			m.groups[strings.TrimSpace(group)], processor = stated, cmp.Or(processor, stated.processor)
		}
	}
	m.fallback = chooseRunLine(o.runLines, choice)
	if choice.ID == "" {
		m.fallback.processor = cmp.Or(m.fallback.processor, processor)
	}
	return m
}

// splitDefinition splits the line that defines a function of LLVM IR around its name.
func splitDefinition(text string) (before, name, after string) {
	before, rest, _ := strings.Cut(text, "@")
	if quoted, ok := strings.CutPrefix(rest, `"`); ok {
		name, after, _ = strings.Cut(quoted, `"`)
		return before, name, strings.TrimLeft(after, " \t")
	}
	name, _, _ = strings.Cut(rest, "(")
	return before, strings.TrimSpace(name), rest[len(name):]
}

func (m *module) define(text string) {
	before, name, after := splitDefinition(text)
	d := definition{kind: amdgpu.Callable, own: readAttributes(after)}
	for word := range strings.FieldsSeq(before) {
		switch word {
		case "amdgpu_kernel", "spir_kernel":
			d.kind = amdgpu.Kernel
		case "amdgpu_vs", "amdgpu_ls", "amdgpu_hs", "amdgpu_es", "amdgpu_gs", "amdgpu_ps", "amdgpu_cs":
			d.kind = amdgpu.Shader
		}
	}
	if _, number, ok := strings.Cut(after, "#"); ok {
		d.group = "#" + leadingDigits(number)
	}
	m.definitions[strings.TrimSpace(name)] = d
}

func leadingDigits(text string) string {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end]
}

func readAttributes(text string) subtarget {
	attribute := func(key string) string {
		_, rest, _ := strings.Cut(text, key)
		value, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimLeft(rest, " ="), `"`), `"`)
		return value
	}
	s := subtarget{attribute(`"target-cpu"`), attribute(`"target-features"`), text}
	if strings.HasPrefix(s.processor, "generic") {
		s.processor = ""
	}
	return s
}

// chooseRunLine returns the target of the first RUN line that agrees with the user. RUN lines are only hints.
func chooseRunLine(lines []string, choice amdgpu.TargetChoice) subtarget {
	for _, text := range lines {
		var s subtarget
		words := strings.Fields(strings.ReplaceAll(text, "=", " "))
		for i := 1; i < len(words); i++ {
			switch value := strings.Trim(words[i], `"'`); strings.TrimLeft(words[i-1], "-") {
			case "mcpu":
				s.processor = value
			case "mattr":
				s.features += "," + value
			}
		}
		if _, err := choice.Resolve(s.choice()); err == nil && s.processor != "" {
			return s
		}
	}
	return subtarget{}
}

// attributes returns those of a function and of its group.
func (m *module) attributes(function string) string {
	d := m.definitions[function]
	_, own, _ := strings.Cut(d.own.attributes, ")")
	return strings.TrimSpace(strings.Trim(own, " {}") + " " + strings.Trim(m.groups[d.group].attributes, " {}"))
}

func (m *module) target(function string) (*amdgpu.Target, error) {
	d := m.definitions[function]
	group := m.groups[d.group]
	stated := subtarget{
		processor: cmp.Or(d.own.processor, group.processor, m.fallback.processor),
		features:  cmp.Or(d.own.features, group.features),
	}
	if m.fallback.features != "" && stated.processor == m.fallback.processor {
		stated.features = m.fallback.features + "," + stated.features
	}
	if stated.processor == "" {
		stated.processor, _, _ = strings.Cut(m.choice.ID, ":")
	}
	return m.choice.Resolve(stated.choice())
}

// choice returns the subtarget in siren's terms. Like llc, it ignores a setting that the processor lacks.
func (s subtarget) choice() amdgpu.TargetChoice {
	choice := amdgpu.TargetChoice{ID: s.processor}
	for feature := range strings.SplitSeq(s.features, ",") {
		switch feature {
		case "+wavefrontsize32", "+wavefrontsize64":
			choice.WaveSize, _ = strconv.Atoi(strings.TrimPrefix(feature, "+wavefrontsize"))
		case "+xnack", "-xnack", "+sramecc", "-sramecc":
			if t, err := amdgpu.ParseTarget(choice.ID + ":" + feature[1:] + feature[:1]); err == nil {
				choice.ID = t.String()
			}
		}
	}
	return choice
}
