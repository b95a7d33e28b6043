package codeobject

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
)

// Locate returns the address and the text of an instruction and, if the object has debug information, its source line.
func (o *Object) Locate(pos diag.Pos) diag.Location {
	l, offset := diag.Location{File: o.name}, uint64(pos)
	i := sort.Search(len(o.functions), func(i int) bool { return o.functions[i].end > offset })
	if i == len(o.functions) || offset < o.functions[i].start {
		return l
	}
	e := &o.functions[i]
	l.Address, l.HasAddress = e.address(offset), true
	code := make([]byte, min(machine.MaxSize, e.end-offset))
	if _, err := o.data.ReadAt(code, int64(offset)); err == nil {
		f := &amdgpu.Function{Target: o.targetOf(e)}
		in, _ := machine.Decode(f, code)
		l.Text = asm.Format(f, &in)
	}
	if at := o.lines().at(o.debugAddress(e.section, l.Address)); at.line > 0 {
		l.DebugFile, l.Line, l.Column = at.file.Name, int(at.line), int(at.column)
	}
	return l
}

// debugAddress tells apart the sections of code in a relocatable object, which all start at 0.
func (o *Object) debugAddress(section *elf.Section, address uint64) uint64 {
	if o.file.Type == elf.ET_REL && section != nil && isCode(section) {
		return section.Offset + address
	}
	return address
}

// openLines gives an empty index where it cannot read the debug information.
func (o *Object) openLines() *lineIndex {
	data, err := o.debugData()
	if err != nil {
		return &lineIndex{}
	}
	starts := lo.FilterMap(o.file.Sections, func(s *elf.Section, _ int) (uint64, bool) { return o.debugAddress(s, s.Addr), isCode(s) })
	return &lineIndex{data: data, codeStart: lo.Min(starts), units: data.Reader(), budget: o.data.Size()}
}

// debugData does what elf.File.DWARF would if it knew AMDGPU's relocations.
func (o *Object) debugData() (*dwarf.Data, error) {
	optional := []string{".debug_addr", ".debug_line_str", ".debug_rnglists", ".debug_str_offsets"}
	contents := map[string][]byte{}
	for _, name := range append(optional, ".debug_abbrev", ".debug_info", ".debug_line", ".debug_str") {
		if section := o.file.Section(name); section != nil && section.Size <= min(maxExpanded, maxRatio*section.FileSize) {
			contents[name] = o.relocatedDebugData(section)
		}
	}
	// Go skips a unit by going to the next, but reads through the whole of the last one. So the last is an empty one.
	const emptyUnit = "\x08\x00\x00\x00" + "\x04\x00" + "\x00\x00\x00\x00" + "\x08" + "\x00" // length, version, abbreviations, address size, end
	units := contents[".debug_info"]
	units = append(units, emptyUnit...)
	data, err := dwarf.New(contents[".debug_abbrev"], nil, nil, units, contents[".debug_line"], nil, nil, contents[".debug_str"])
	for _, name := range optional {
		if err == nil {
			err = data.AddSection(name, contents[name])
		}
	}
	return data, err
}

func (o *Object) relocatedDebugData(section *elf.Section) []byte {
	content, _ := section.Data()
	relocations, _ := o.readRelocations(func(s *elf.Section) bool { return s == section })
	for _, r := range relocations {
		value := o.debugAddress(o.sectionOf(r.symbol), r.symbol.Value+uint64(r.addend))
		switch place := content[min(r.offset-section.Offset, uint64(len(content))):]; {
		case r.kind == abs64 && len(place) >= 8:
			binary.LittleEndian.PutUint64(place, value)
		case r.kind == abs32 && len(place) >= 4:
			binary.LittleEndian.PutUint32(place, uint32(value))
		}
	}
	return content
}
