package codeobject

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/machine"
)

// Edited returns the object with the instructions that were added to or changed in its functions, which must come from
// [Object.Module]. Branches, addresses relative to the program counter, kernel entries, alignment, symbols and
// relocations follow the code. A wait that was made stricter stays, and the stricter one is added.
//
// Edited reads its result back, and confirms that it has the edited instructions and the same control flow. It fails,
// with a [*diag.Error], where code cannot be moved safely. It does not update debug information: see [Object.HasDebugInfo].
func (o *Object) Edited(edited *amdgpu.Module) ([]byte, error) {
	r, err := o.newRewriter()
	if err != nil {
		return nil, err
	}
	if len(edited.Functions) != len(r.original) {
		return nil, failure(o.name, errors.New("the functions are not those of this code object"))
	}
	for i, f := range edited.Functions {
		if err := r.noteEdits(r.original[i], f); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(r.movements, func(m *movement) bool { return len(m.edits) > 0 }) {
		return r.data, nil
	}
	if err := r.correctReferences(); err != nil {
		return nil, err
	}
	result, err := r.write()
	if err != nil {
		return nil, err
	}
	return result, r.confirm(edited.Functions, result)
}

// HasDebugInfo reports whether the object has line tables or call frames, which an edit makes stale.
func (o *Object) HasDebugInfo() bool {
	return slices.ContainsFunc(o.file.Sections, func(s *elf.Section) bool { return s.Size > 0 && describesCode(s) })
}

func describesCode(s *elf.Section) bool {
	return isDebugInfo(s) || strings.HasPrefix(s.Name, ".eh_frame")
}

// A rewriter makes a new object of an old one. It goes by offsets in the old file.
type rewriter struct {
	*Object
	layout
	data      []byte
	original  []*amdgpu.Function
	resized   map[*amdgpu.Function]bool // among the original
	corrected map[diag.Pos]bool         // the instructions whose distances have changed

	// These are made when relocations need them.
	counters    []diag.Pos      // the places of s_getpc_b64
	entryFields map[uint64]bool // of the descriptors
}

// maxGranule is far above a page.
const maxGranule = 1 << 24

func (o *Object) newRewriter() (*rewriter, error) {
	data, err := o.Bytes()
	if err != nil {
		return nil, err
	}
	original, err := o.Module()
	if err != nil {
		return nil, err
	}
	r := &rewriter{Object: o, data: data, original: original.Functions, resized: map[*amdgpu.Function]bool{}, corrected: map[diag.Pos]bool{}}
	r.layout = layout{granule: 8, isLinked: o.IsLinked()}
	for _, s := range o.file.Sections {
		if r.granule = max(r.granule, s.Addralign); isCode(s) && s.Size > 0 {
			r.movements = append(r.movements, &movement{section: s, code: data[s.Offset:][:s.Size], edits: map[spot]splice{}})
		}
	}
	for _, p := range o.file.Progs {
		r.granule = max(r.granule, p.Align)
	}
	if r.granule > maxGranule || r.granule&(r.granule-1) != 0 {
		return nil, failure(o.name, fmt.Errorf("an alignment of %d bytes cannot be kept", r.granule))
	}
	slices.SortFunc(r.movements, func(a, b *movement) int { return cmp.Compare(a.section.Offset, b.section.Offset) })
	r.findAnchors()
	return r, nil
}

// findAnchors keeps each function and each table as aligned as it is, up to the alignment of its section.
func (r *rewriter) findAnchors() {
	const secondEntry = 256
	keepAligned := func(m *movement, offset uint64) {
		alignment := m.addressOf(offset) | max(m.section.Addralign, 1) | r.granule
		m.anchors = append(m.anchors, anchor{offset: offset, alignment: alignment & -alignment})
	}
	for i := range r.symbols {
		s := &r.symbols[i]
		if m := r.movementOf(r.sectionOf(s)); m != nil && elf.ST_TYPE(s.Info) != elf.STT_NOTYPE && s.Value-m.section.Addr < m.section.Size {
			keepAligned(m, m.offsetOf(s.Value))
		}
	}
	for _, f := range r.original {
		m := r.movementAt(uint64(f.Pos))
		if m == nil || f.Kind != amdgpu.Kernel && f.Kind != amdgpu.Shader {
			continue
		}
		entry := uint64(f.Pos)
		if keepAligned(m, entry); hasSecondEntry(f) && r.movementAt(entry+secondEntry) == m {
			m.anchors = append(m.anchors, anchor{offset: entry + secondEntry, entry: entry})
		}
	}
	for _, m := range r.movements {
		// The instruction cache reads ahead, into padding of whole lines.
		if disasm.Unpadded(m.code) < len(m.code) {
			keepAligned(m, m.section.Offset+m.section.Size)
		}
		slices.SortStableFunc(m.anchors, func(a, b anchor) int { return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(b.entry, a.entry)) })
	}
}

// hasSecondEntry is so where firmware that cannot preload arguments starts a kernel earlier than other firmware.
func hasSecondEntry(f *amdgpu.Function) bool {
	return f.Descriptor != nil && f.Descriptor.Launch.Has(launch.PreloadLength) && f.Target.Has(feature.GFX90AInsts)
}

func (r *rewriter) decline(pos diag.Pos, format string, args ...any) error {
	return &diag.Error{Location: r.Locate(pos), Cause: fmt.Sprintf(format, args...)}
}

func instructionsOf(f *amdgpu.Function) []*amdgpu.Inst {
	all := make([]*amdgpu.Inst, 0, f.NumInsts())
	for _, b := range f.Blocks {
		for i := range b.Insts {
			all = append(all, &b.Insts[i])
		}
	}
	return all
}

// decodeAt returns an instruction as its bytes have it, with no blocks or symbols.
func (r *rewriter) decodeAt(t *amdgpu.Target, pos diag.Pos) (in amdgpu.Inst, size int) {
	m := r.movementAt(uint64(pos))
	return machine.Decode(&amdgpu.Function{Target: t}, m.code[uint64(pos)-m.section.Offset:])
}

// isSame takes any two symbols for equal, since relocations are corrected apart from the code.
func isSame(a, b *amdgpu.Inst) bool {
	return a.Op == b.Op && slices.EqualFunc(a.Args, b.Args, func(x, y amdgpu.Operand) bool {
		return x == y || x.Kind == amdgpu.KindSymbol && y.Kind == amdgpu.KindSymbol
	})
}

// noteEdits turns the differences between two versions of a function into splices.
func (r *rewriter) noteEdits(original, edited *amdgpu.Function) error {
	before := lo.KeyBy(instructionsOf(original), func(in *amdgpu.Inst) diag.Pos { return in.Pos })
	var last diag.Pos
	for _, b := range edited.Blocks {
		var added []amdgpu.Inst
		for i := range b.Insts {
			in, old := &b.Insts[i], before[b.Insts[i].Pos]
			if old == nil {
				added = append(added, *in)
				continue
			}
			delete(before, in.Pos)
			if !isSame(in, old) && isWait(old) && in.Op == old.Op {
				added, in = append(added, remainder(edited, in, old)), old
			}
			err := r.splice(original, spot{uint64(in.Pos), atLabel}, in.Pos, added...)
			if err == nil && !isSame(in, old) {
				err = r.splice(original, spot{uint64(in.Pos), inPlace}, in.Pos, *in)
			}
			if err != nil {
				return err
			}
			added, last = nil, in.Pos
		}
		if len(added) == 0 {
			continue
		}
		at := spot{uint64(original.Pos), atLabel}
		if last != 0 {
			_, size := r.decodeAt(original.Target, last)
			at = spot{uint64(last) + uint64(size), afterPrevious}
		}
		if err := r.splice(original, at, cmp.Or(last, original.Pos), added...); err != nil {
			return err
		}
	}
	for _, pos := range slices.Sorted(maps.Keys(before)) {
		if err := r.splice(original, spot{uint64(pos), inPlace}, pos); err != nil {
			return err
		}
	}
	return nil
}

func isWait(in *amdgpu.Inst) bool { return in.Op == op.S_NOP || in.Desc().IsWait() }

// remainder returns what must be added to an old wait for it to do as much as a new one.
func remainder(f *amdgpu.Function, wanted, old *amdgpu.Inst) amdgpu.Inst {
	if wanted.Op == op.S_NOP && wanted.Args[0].Imm() > old.Args[0].Imm() {
		return f.Build(op.S_NOP, amdgpu.Imm(wanted.Args[0].Imm()-old.Args[0].Imm()-1))
	}
	return *wanted
}

// splice adds instructions at a spot beside an original instruction. In its own slot, they replace it.
func (r *rewriter) splice(f *amdgpu.Function, at spot, beside diag.Pos, insts ...amdgpu.Inst) (err error) {
	if len(insts) == 0 && at.slot != inPlace {
		return nil
	}
	m := r.movementAt(uint64(beside))
	s := m.edits[at]
	if at.slot == inPlace {
		old, size := r.decodeAt(f.Target, beside)
		if s.removed = size; r.isRelocated(beside, size) || old.Desc().TargetIndex() >= 0 {
			return r.decline(beside, "this instruction would have to change, but it refers to another place")
		}
	}
	for i := range insts {
		if slices.ContainsFunc(insts[i].Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindBlock || o.Kind == amdgpu.KindSymbol }) {
			return r.decline(beside, "an instruction that refers to another place cannot be added here")
		}
		if s.added, err = machine.Append(s.added, f.Target, &insts[i]); err != nil {
			return r.decline(beside, "%v", err)
		}
	}
	if m.edits[at] = s; len(s.added) != s.removed {
		r.resized[f] = true
	}
	return nil
}

func (r *rewriter) isRelocated(pos diag.Pos, size int) bool {
	i, _ := slices.BinarySearchFunc(r.relocations, uint64(pos), func(r relocation, offset uint64) int { return cmp.Compare(r.offset, offset) })
	return i < len(r.relocations) && r.relocations[i].offset < uint64(pos)+uint64(size)
}
