package mir

import (
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// A virtual is how the text describes a virtual register.
type virtual struct {
	class    amdgpu.RegClass
	declared span      // its class in the list of registers, if it is there
	spelling *spelling // nil for most
}

type spelling struct {
	name         string // instead of its number
	lowLevelType string // left over from instruction selection, such as "p4"
}

func (v *virtual) spell() *spelling {
	if v.spelling == nil {
		v.spelling = new(spelling)
	}
	return v.spelling
}

func (r *reader) readRegisters() {
	list, _ := r.section("registers")
	r.virtuals = make([]virtual, 0, strings.Count(r.src.slice(list), "\n"))
	var id, class field
	for f := range r.src.fields(r.readPlainRegisters(list)) {
		if f.startsEntry {
			id, class = field{}, field{}
		}
		switch f.key {
		case "id":
			id = f
		case "class":
			class = f
		default:
			continue
		}
		if id.value != "" && class.value != "" {
			r.declare(r.virtualNamed(id.value), class.span)
		}
	}
}

// readPlainRegisters is the short way for entries as llc writes them. It returns what is left of the list.
func (r *reader) readPlainRegisters(list span) span {
	const opening, middle, closing = "\n  - { id: ", ", class: ", ", preferred-register: '', flags: [  ] }"
	for rest := list; ; {
		text, isEntry := strings.CutPrefix(r.src.slice(rest), opening)
		number, length := leadingNumber(text)
		text, hasClass := strings.CutPrefix(text[length:], middle)
		class := leadingWord(text)
		if !isEntry || !hasClass || length == 0 || number > int64(r.maxNumber()) || class == "" || class[0] == '-' ||
			!strings.HasPrefix(text[len(class):], closing) {
			return rest
		}
		start := rest.end - len(text)
		r.reserve(int(number))
		r.declare(amdgpu.Virtual(int(number)), span{start, start + len(class)})
		rest.start = start + len(class) + len(closing)
	}
}

func (r *reader) declare(reg amdgpu.Reg, class span) {
	r.setClass(reg, r.src.slice(class), class.start)
	r.virtuals[reg.Number()].declared = class
}

// virtualNamed returns the register that is written with a name or a number after its percent sign.
func (r *reader) virtualNamed(name string) amdgpu.Reg {
	if isDigit(name[0]) {
		if number, err := strconv.Atoi(name); err == nil && number <= r.maxNumber() {
			r.reserve(number)
			return amdgpu.Virtual(number)
		}
	}
	if r.named == nil {
		r.named = map[string]amdgpu.Reg{}
		r.reserveNumbered()
	}
	reg, found := r.named[name]
	if !found {
		reg = amdgpu.Virtual(len(r.virtuals))
		r.reserve(reg.Number())
		r.named[name], r.virtuals[reg.Number()].spell().name = reg, name
	}
	return reg
}

func (r *reader) reserve(number int) {
	for len(r.virtuals) <= number {
		r.virtuals = append(r.virtuals, virtual{})
		r.f.NewVirtual(amdgpu.NoClass)
	}
}

// reserveNumbered makes room for every numbered register, so that named ones can come after them.
func (r *reader) reserveNumbered() {
	for _, prefix := range []string{"%", "id:"} {
		for after := range strings.SplitSeq(r.src.slice(r.span), prefix) {
			number, err := strconv.Atoi(leadingDigits(strings.TrimLeft(after, " \t")))
			if err == nil && number <= r.maxNumber() {
				r.reserve(number)
			}
		}
	}
}

func (r *reader) setClass(reg amdgpu.Reg, name string, offset int) {
	v := &r.virtuals[reg.Number()]
	if v.class != amdgpu.NoClass && v.class.String() == name {
		return
	}
	switch name {
	case "_", "sgpr", "vgpr", "agpr", "vcc": // GlobalISel leaves unused registers with only a bank
		return
	}
	class, found := r.classes[name]
	if !found {
		if class, found = amdgpu.LookupClass(name); found {
			r.classes[name] = class
		}
	}
	switch {
	case !found:
		r.failAt(offset, "unknown register class %.40q", name)
	case v.class != amdgpu.NoClass:
		r.failAt(offset, "the register has class %s here, but %s earlier", class, v.class)
	}
	v.class = class
	r.f.SetClass(reg, class)
}
