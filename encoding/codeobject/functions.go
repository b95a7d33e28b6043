package codeobject

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/metadata"
	"github.com/siren/siren/encoding/machine"
)

// kernelSymbol is the type of a kernel's symbol in version 2.
const kernelSymbol = elf.STT_LOOS

func (o *Object) findFunctions() error {
	descriptors, err := o.findEntryPoints()
	if err != nil {
		return err
	}
	marks := map[*elf.Section][]*elf.Symbol{}
	for i := range o.symbols {
		s := &o.symbols[i]
		kind := elf.ST_TYPE(s.Info)
		isMark := kind == elf.STT_FUNC || kind == kernelSymbol || kind == elf.STT_OBJECT || descriptors[s.Name] != nil
		if section := o.sectionOf(s); isMark && section != nil && isCode(section) {
			if !fits(s.Value-section.Addr, 0, section.Size) {
				return outsideError(s)
			}
			marks[section] = append(marks[section], s)
		}
	}
	sections := slices.DeleteFunc(slices.Clone(o.file.Sections), func(s *elf.Section) bool { return !isCode(s) || s.Size == 0 })
	slices.SortFunc(sections, func(a, b *elf.Section) int { return cmp.Compare(a.Offset, b.Offset) })
	for i, section := range sections {
		if i > 0 && section.Offset < sections[i-1].Offset+sections[i-1].Size {
			return fmt.Errorf("inconsistent code object: section %q overlaps another", section.Name)
		}
		if err := o.divide(section, marks[section], descriptors); err != nil {
			return err
		}
	}
	return nil
}

// divide splits a section at its symbols for functions and data. One of size 0 reaches to the next.
func (o *Object) divide(section *elf.Section, marks []*elf.Symbol, descriptors map[string]*resources) error {
	if slices.ContainsFunc(marks, func(s *elf.Symbol) bool { return s.Size == 0 }) && o.isCompiled() {
		// A compiler's function is empty if all of it is unreachable. It is then no other name for the next.
		sized := lo.Keyify(lo.FilterMap(marks, func(s *elf.Symbol, _ int) (uint64, bool) { return s.Value, s.Size > 0 }))
		marks = slices.DeleteFunc(marks, func(s *elf.Symbol) bool { return s.Size == 0 && lo.HasKey(sized, s.Value) })
	}
	isKernel := func(s *elf.Symbol) int { return lo.Ternary(descriptors[s.Name] != nil, 1, 0) }
	slices.SortStableFunc(marks, func(a, b *elf.Symbol) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), isKernel(b)-isKernel(a), cmp.Compare(b.Size, a.Size))
	})
	marks = slices.CompactFunc(marks, func(a, b *elf.Symbol) bool { return a.Value == b.Value })
	offsetOf := func(i int) uint64 {
		if i == len(marks) {
			return section.Offset + section.Size
		}
		return section.Offset + marks[i].Value - section.Addr
	}
	done, covered := section.Offset, uint64(0)
	for i, s := range marks {
		// A symbol inside a function is only another name for a place in it, whose size an assembler copies.
		size := lo.Ternary(offsetOf(i) < covered && elf.ST_TYPE(s.Info) == elf.STT_FUNC, min(s.Size, covered-offsetOf(i)), s.Size)
		if !fits(s.Value-section.Addr, size, section.Size) {
			return outsideError(s)
		}
		e := extent{name: s.Name, section: section, start: offsetOf(i), end: offsetOf(i + 1), resources: descriptors[s.Name]}
		if size > 0 {
			covered = max(covered, e.start+size)
			e.end, e.isSized = min(e.end, e.start+size), e.start+size <= e.end
		}
		if err := errors.Join(o.addUnnamed(section, done, e.start), o.addFunction(e, s)); err != nil {
			return err
		}
		done = e.end
	}
	return o.addUnnamed(section, done, offsetOf(len(marks)))
}

func (o *Object) addFunction(e extent, s *elf.Symbol) error {
	switch kind := elf.ST_TYPE(s.Info); {
	case kind == elf.STT_OBJECT && e.resources == nil:
		e.isData = true
	case kind == kernelSymbol:
		header, err := o.contentOf(s, headerSize)
		if err != nil {
			return err
		}
		entry := binary.LittleEndian.Uint64(header[entryOffset:])
		if entry < headerSize || entry > e.end-e.start {
			return fmt.Errorf("inconsistent code object: the header of kernel %q does not lead to its code", s.Name)
		}
		e.start, e.resources, e.kind = e.start+entry, headerResources(header), amdgpu.Kernel
	case e.resources != nil && e.resources.shader == nil:
		e.kind = amdgpu.Kernel
	case e.resources != nil, metadata.IsStageName(s.Name):
		e.kind = amdgpu.Shader
	default:
		e.kind = amdgpu.Callable
	}
	if e.start < e.end {
		o.functions = append(o.functions, e)
	}
	return nil
}

// addUnnamed adds code that no symbol covers, as in a stripped object, unless it is only padding.
func (o *Object) addUnnamed(section *elf.Section, start, end uint64) error {
	if start == end {
		return nil
	}
	code := make([]byte, end-start)
	if _, err := o.data.ReadAt(code, int64(start)); err != nil {
		return err
	}
	if disasm.Unpadded(code) >= machine.WordSize || uint64(len(code)) == section.Size {
		o.functions = append(o.functions, extent{name: section.Name, section: section, start: start, end: end, isNameless: true})
	}
	return nil
}
