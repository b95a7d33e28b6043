package asm

import (
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A header is what the subsections of a section share.
type header struct {
	name, distinction string
	number            int // from 1
	kind              elf.SectionType
	flags             elf.SectionFlag
	entrySize         int
	group             string
	mostAligned       int  // in bytes
	isCode            bool // also where the flags do not say so, but it has instructions
	isSkipped         bool // debug information is read only to be written
	hasRelocations    bool // that the source spells out
}

// A section is a section or, until they are merged, one of its subsections.
type section struct {
	*header
	subsection     int
	start, address uint32
	content        []run // all but the instructions that have mnemonics
	insts          []amdgpu.Inst
	order          []diag.Pos // of the instructions, which may be edited once they are in functions
	labels         []label
	objects        []uint32 // the addresses of the @object labels; set at the end
	references     []reference
	data           data
	alignment      int  // of the next label, if nothing comes before it
	inObject       bool // after the label of an object, where data is not code
}

// A run is bytes at an address, some times over.
type run struct {
	address uint32
	bytes   []byte
	count   int
}

type label struct {
	name   string
	pos    diag.Pos
	index  int // of the instruction after it
	target *amdgpu.Target
}

type sectionKey struct {
	name, distinction string // a group or a unique number makes another section of the same name
	subsection        int
}

func (r *reader) sectionDirective(name string) bool {
	switch name {
	case ".text", ".hsatext":
		r.switchTo(r.subsection(r.section(".text", ""), r.readSubsection()))
	case ".data", ".rodata", ".bss", ".tdata", ".tbss", ".hsadata_global_agent", ".hsadata_global_program",
		".hsarodata_readonly_agent":
		r.switchTo(r.subsection(r.section(name, ""), r.readSubsection()))
	case ".subsection":
		r.switchTo(r.subsection(r.current, r.readSubsection()))
	case ".section", ".pushsection":
		if name == ".pushsection" {
			r.stack = append(r.stack, [2]*section{r.current, r.previous})
		}
		r.switchTo(r.readSection())
	case ".popsection", ".previous":
		if name == ".previous" && r.previous != nil {
			r.switchTo(r.previous)
		} else if last := len(r.stack) - 1; name == ".popsection" && last >= 0 {
			r.switchTo(r.stack[last][0])
			r.previous, r.stack = r.stack[last][1], r.stack[:last]
		} else {
			r.FailAt(r.StatementStart(), "%s has no section to return to", name)
		}
	default:
		return false
	}
	return true
}

func (r *reader) readSubsection() int {
	if r.Done() {
		return 0
	}
	return int(r.IntIn(0, math.MaxInt32))
}

// readSection reads: name, subsection, "flags", @type, entry size, group. All but the name may be missing.
func (r *reader) readSection() *section {
	rest := r.Rest()
	fields := lo.Map(strings.Split(rest, ","), func(field string, _ int) string { return strings.TrimSpace(field) })
	name, attributes := strings.Trim(fields[0], `"`), fields[1:]
	subsection, isNumbered := expr.Integer(lo.FirstOrEmpty(attributes))
	if isNumbered {
		attributes = attributes[1:]
	}
	stated := readAttributes(attributes)
	_, unique, _ := strings.Cut(strings.Join(attributes, ","), ",unique,")
	count := len(r.headers)
	s := r.section(name, stated.group+unique)
	if s.number > count {
		s.kind, s.entrySize, s.group = cmp.Or(stated.kind, s.kind), stated.entrySize, stated.group
		s.flags |= stated.flags
		s.isCode = s.flags&elf.SHF_EXECINSTR != 0
	}
	return r.subsection(s, int(min(subsection, math.MaxInt32)))
}

const excludedFlag, retainedFlag = 1 << 31, 1 << 21

var sectionFlags = map[string]elf.SectionFlag{
	"a": elf.SHF_ALLOC, "w": elf.SHF_WRITE, "x": elf.SHF_EXECINSTR, "M": elf.SHF_MERGE, "S": elf.SHF_STRINGS, "G": elf.SHF_GROUP,
	"T": elf.SHF_TLS, "e": excludedFlag, "R": retainedFlag,
	"#alloc": elf.SHF_ALLOC, "#write": elf.SHF_WRITE, "#execinstr": elf.SHF_EXECINSTR, "#exclude": excludedFlag,
}

var sectionTypes = map[string]elf.SectionType{
	"progbits": elf.SHT_PROGBITS, "nobits": elf.SHT_NOBITS, "note": elf.SHT_NOTE,
	"init_array": elf.SHT_INIT_ARRAY, "fini_array": elf.SHT_FINI_ARRAY,
}

func readAttributes(fields []string) (h header) {
	for _, field := range fields {
		h.flags |= lo.Ternary(strings.HasPrefix(field, "#"), sectionFlags[field], 0)
	}
	if len(fields) == 0 || !strings.HasPrefix(fields[0], `"`) {
		return h
	}
	for _, letter := range fields[0] {
		h.flags |= sectionFlags[string(letter)]
	}
	kind := strings.Trim(lo.NthOrEmpty(fields, 1), `@%"`)
	number, _ := expr.Integer(kind)
	h.kind, fields = cmp.Or(sectionTypes[kind], elf.SectionType(number)), lo.Drop(fields, 2)
	if h.flags&elf.SHF_MERGE != 0 {
		size, _ := expr.Integer(lo.FirstOrEmpty(fields))
		h.entrySize, fields = int(size), lo.Drop(fields, 1)
	}
	if h.flags&elf.SHF_GROUP != 0 {
		h.group = strings.Trim(lo.FirstOrEmpty(fields), `"`)
	}
	return h
}

// conventionalHeader returns what the name of a section implies.
func conventionalHeader(name string) *header {
	const writable = elf.SHF_ALLOC | elf.SHF_WRITE
	h := &header{name: name, kind: elf.SHT_PROGBITS, mostAligned: 1}
	switch stem, _, _ := strings.Cut(strings.TrimPrefix(name, "."), "."); lo.Ternary(strings.HasPrefix(name, "."), stem, "") {
	case "text":
		h.flags, h.isCode = elf.SHF_ALLOC|elf.SHF_EXECINSTR, true
	case "rodata":
		h.flags = elf.SHF_ALLOC
	case "data":
		h.flags = writable
	case "bss":
		h.kind, h.flags = elf.SHT_NOBITS, writable
	case "init_array", "fini_array":
		h.kind, h.flags = sectionTypes[stem], writable
	case "note":
		h.kind = elf.SHT_NOTE
	}
	return h
}

func (r *reader) section(name, distinction string) *section {
	if s := r.sectionsByKey[sectionKey{name, distinction, 0}]; s != nil {
		return s
	}
	h := conventionalHeader(name)
	r.headers, h.distinction = append(r.headers, h), distinction
	h.number, h.isSkipped = len(r.headers), !r.readsDebug && strings.HasPrefix(name, ".debug_")
	return r.subsection(&section{header: h}, 0)
}

func (r *reader) subsection(of *section, number int) *section {
	key := sectionKey{of.name, of.distinction, number}
	if r.sectionsByKey[key] == nil {
		s := &section{header: of.header, subsection: number, start: r.starts[key], address: r.starts[key]}
		r.sections, r.sectionsByKey[key] = append(r.sections, s), s
	}
	return r.sectionsByKey[key]
}

func (r *reader) switchTo(s *section) {
	r.decodeData()
	r.current, r.previous = s, r.current
}

// subsectionStarts returns where each subsection must start, given the sizes that they have turned out to have.
func (r *reader) subsectionStarts() map[sectionKey]uint32 {
	slices.SortFunc(r.sections, func(a, b *section) int { return cmp.Or(a.number-b.number, a.subsection-b.subsection) })
	starts := map[sectionKey]uint32{}
	var next uint64
	for _, s := range r.sections {
		if s.subsection == 0 {
			next = 0
		} else {
			starts[sectionKey{s.name, s.distinction, s.subsection}] = uint32(min(next, math.MaxInt32))
		}
		next += uint64(s.address - s.start)
	}
	return starts
}

// mergeSubsections leaves one entry for each section, by number. The subsections must be sorted.
func (r *reader) mergeSubsections() {
	merged := r.sections[:0]
	for _, s := range r.sections {
		if s.subsection == 0 {
			merged = append(merged, s)
			continue
		}
		whole := merged[len(merged)-1]
		for i := range s.labels {
			s.labels[i].index += len(whole.insts)
		}
		for i := range s.references {
			s.references[i].inst += len(whole.insts)
		}
		whole.insts, whole.labels = append(whole.insts, s.insts...), append(whole.labels, s.labels...)
		whole.references, whole.content = append(whole.references, s.references...), append(whole.content, s.content...)
		whole.address = s.address
	}
	for _, s := range merged {
		s.order = lo.Map(s.insts, func(in amdgpu.Inst, _ int) diag.Pos { return in.Pos })
	}
	r.sections = merged
}
