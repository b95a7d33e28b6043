package flow

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// TightLiveness is like [NewLiveness], but takes the time to find the writes at which every lane of a kernel is on.
// Those end a value's life, whatever EXEC does later.
func (p *Prepared) TightLiveness() *Liveness {
	m := &fullMasks{Prepared: p, isWhole: map[*amdgpu.Inst]bool{}}
	entries := make([]RegSet, len(p.Succs))
	for i, block := range p.Order {
		if i == 0 || i >= p.NumReachable {
			entries[block].fill(amdgpu.ScalarBank)
		}
	}
	if kind := p.Function.Kind; len(entries) > 0 && (kind == amdgpu.Kernel || kind == amdgpu.Fragment) {
		entries[0].remove(amdgpu.EXEC)
	}
	Forward(p, entries, m)
	return newLiveness(p.Function, p.Graph, m.isWhole)
}

// fullMasks follows the scalar registers that have a bit for every lane that was launched. Its state holds all others.
type fullMasks struct {
	*Prepared
	partial RegSet
	isWhole map[*amdgpu.Inst]bool
	regs    []amdgpu.Reg
}

func (m *fullMasks) Enter(_ int, entry *RegSet) { m.partial = *entry }

func (m *fullMasks) Join(entry *RegSet, _ Edge) bool {
	before := *entry
	entry.AddAll(&m.partial)
	return *entry != before
}

func (m *fullMasks) Transfer(from Site, end int) {
	t := m.Function.Target
	for i := int(from.Index); i < end; i++ {
		in := &m.Function.Blocks[from.Block].Insts[i]
		d, wasFull := in.Desc(), !m.partial.Overlaps(t.EXEC())
		if !d.IsScalarUnit() {
			m.isWhole[in] = wasFull
		}
		isFull := m.givesFullMask(in, wasFull)
		if in.Op == op.Invalid || d.IsInlineAsm() || d.IsCall() && !in.Is(amdgpu.Local) || indexedBanks(in.Op) == amdgpu.ScalarBank {
			m.partial.fill(amdgpu.ScalarBank)
		}
		m.regs = in.AppendDefs(m.regs[:0], t)
		for _, r := range m.regs {
			if r.Bank() == amdgpu.ScalarBank {
				m.partial.Add(r)
			}
		}
		if isFull {
			m.partial.remove(in.Arg(arg.SDst).Reg())
		}
	}
}

// givesFullMask reports whether the scalar result of an instruction has every lane.
func (m *fullMasks) givesFullMask(in *amdgpu.Inst, isEXECFull bool) bool {
	isFull := func(name arg.Name) bool {
		o := in.Arg(name)
		return o.IsImm() && (o.Imm() == -1 || uint32(o.Imm()) == 1<<32-1 && in.Arg(arg.SDst).Reg().Dwords() == 1) ||
			o.Reg().Bank() == amdgpu.ScalarBank && !m.partial.Overlaps(o.Reg())
	}
	switch in.Desc().Base() {
	case op.S_MOV_B32, op.S_MOV_B64:
		return isFull(arg.Src0)
	case op.S_OR_B32, op.S_OR_B64:
		return isFull(arg.Src0) || isFull(arg.Src1)
	}
	return isEXECFull && in.Desc().SavesEXEC()
}
