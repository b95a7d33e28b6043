package codeobject

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/outline"
	"github.com/siren/siren/encoding/machine"
)

// A span is a part of a function that has several symbols.
type span struct {
	name       string
	start, end uint64
	runsOn     bool
}

// followControl turns the extents of the symbols into those of the functions, by where control passes between them.
func (o *Object) followControl() error {
	rest, isCompiled := o.functions, o.isCompiled()
	o.functions = make([]extent, 0, len(rest))
	for len(rest) > 0 {
		count := 1
		for count < len(rest) && rest[count].section == rest[0].section {
			count++
		}
		if err := o.outline(rest[:count], isCompiled); err != nil {
			return err
		}
		rest = rest[count:]
	}
	o.callees = make([]callee, len(o.functions))
	o.named = sync.OnceValue(o.functionsByName)
	return nil
}

func (o *Object) isCompiled() bool {
	return slices.ContainsFunc(o.file.Sections, func(s *elf.Section) bool {
		if s.Name != ".comment" {
			return disasm.IsCompilersSection(s.Name)
		}
		comment, _ := s.Data()
		return bytes.Contains(comment, []byte("clang version")) || bytes.Contains(comment, []byte("GCC:"))
	})
}

func (o *Object) outline(extents []extent, isCompiled bool) (err error) {
	var d Decoder
	cut := func(p *outline.Part) extent {
		e := extents[p.Index]
		if p.IsSplit {
			e = extent{name: o.nameAt(e.section, p.Start), section: e.section, target: e.target}
		}
		e.start, e.end = e.offset(p.Start), e.offset(p.End)
		return e
	}
	s := outline.Section{IsCompiled: isCompiled}
	s.Code = func(p *outline.Part) (*amdgpu.Function, flow.Code) {
		err = errors.Join(err, d.read(o, new(cut(p))))
		return &d.f, d.run
	}
	s.Stops = func(p *outline.Part) bool { return o.endsWave(new(cut(p))) }
	for i, e := range extents {
		s.Parts = append(s.Parts, outline.Part{
			Index: i, Start: e.address(e.start), End: e.address(e.end), Kind: e.kind, IsSized: e.isSized, IsNameless: e.isNameless, IsData: e.isData,
		})
	}
	first := len(o.functions)
	for _, f := range s.Functions() {
		entry := &f.Parts[f.Entry]
		e := cut(entry)
		e.entry, e.isCalled, e.isClosed, e.runsOn = e.start, entry.IsCalled, f.IsClosed, f.RunsInto != nil
		if len(f.Parts) > 1 {
			e.start, e.end = e.offset(f.Parts[0].Start), e.offset(f.Parts[len(f.Parts)-1].End)
			e.spans = lo.FilterMap(f.Parts, func(p outline.Part, _ int) (span, bool) {
				part := cut(&p)
				return span{part.name, part.start, part.end, p.RunsOn}, !p.IsData
			})
		}
		for _, other := range f.Shares {
			e.shares = append(e.shares, first+other)
		}
		o.functions = append(o.functions, e)
	}
	return err
}

// nameAt returns the name of any symbol at an address, or else that of the section.
func (o *Object) nameAt(section *elf.Section, address uint64) string {
	if o.labels == nil {
		o.labels = map[place]string{}
		for i := range o.symbols {
			at := place{o.sectionOf(&o.symbols[i]), o.symbols[i].Value}
			o.labels[at] = cmp.Or(o.labels[at], o.symbols[i].Name)
		}
	}
	return cmp.Or(o.labels[place{section, address}], section.Name)
}

type place struct {
	section *elf.Section
	address uint64
}

// endsWave reports whether the last words of some code, before its padding, are plainly one that stops and another.
func (o *Object) endsWave(e *extent) bool {
	const enough = 2 << 10
	tail := make([]byte, min(e.end-e.start, enough)&^(machine.WordSize-1))
	if _, err := o.data.ReadAt(tail, int64(e.end)-int64(len(tail))); err != nil {
		return false
	}
	end, f := disasm.Unpadded(tail), &amdgpu.Function{Target: o.targetOf(e)}
	if end < 2*machine.WordSize {
		return false
	}
	_, size := machine.Decode(f, tail[end-2*machine.WordSize:end]) // the last word might be its literal
	last, _ := machine.Decode(f, tail[end-machine.WordSize:end])
	return size == machine.WordSize && last.Op == op.S_ENDPGM
}

// A callee is a function that is decoded once for all that call it.
type callee struct {
	once     sync.Once
	function *amdgpu.Function
}

// callee returns the function that starts at a place to which one of a section leads, or nil.
func (o *Object) callee(from *extent, to flow.Destination) *amdgpu.Function {
	var index int
	var found bool
	if to.HasAddress {
		offset := from.offset(to.Address)
		if o.file.Type != elf.ET_REL {
			offset = o.offsetOf(to.Address)
		}
		index = sort.Search(len(o.functions), func(i int) bool { return o.functions[i].end > offset })
		found = index < len(o.functions) && o.functions[index].entry == offset
	} else {
		index, found = o.named()[to.Symbol]
	}
	if !found {
		return nil
	}
	c := &o.callees[index]
	c.once.Do(func() { c.function, _ = o.decodeToKeep(index) }) // its own check tells of a fault
	return c.function
}

// offsetOf returns where the code at an address of a linked object lies, or 0.
func (o *Object) offsetOf(address uint64) uint64 {
	for _, s := range o.file.Sections {
		if isCode(s) && address-s.Addr < s.Size {
			return s.Offset + address - s.Addr
		}
	}
	return 0
}

// functionsByName also knows a function that has a section to itself by the name of that.
func (o *Object) functionsByName() map[string]int {
	indices := make(map[string]int, len(o.functions))
	counts := lo.CountValuesBy(o.functions, func(e extent) string { return e.section.Name })
	for i, e := range o.functions {
		if !e.isNameless {
			indices[e.name] = i
		}
		if counts[e.section.Name] == 1 {
			indices[e.section.Name] = i
		}
	}
	return indices
}
