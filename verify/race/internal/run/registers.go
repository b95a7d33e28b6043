package run

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/verify/race/internal/expr"
)

func (g *group) cell(slot int) *expr.Ref {
	for slot >= len(g.registers) {
		g.registers = append(g.registers, g.rubbish)
	}
	return &g.registers[slot]
}

// whole returns 32 bits of an operand in all lanes, active or not. Half a register comes in the lower bits.
func (g *group) whole(o amdgpu.Operand, dword int) expr.Ref {
	switch r := o.Reg(); {
	case o.IsImm():
		return expr.Const(uint32(o.Imm() >> (32 * dword)))
	case o.Kind == amdgpu.KindNone:
		return 0
	case r == amdgpu.NoReg:
		return g.Unknown(expr.Unknown{Name: g.symbolName(o), Inputs: FromData}).Part(dword)
	case dword >= r.Dwords():
		return 0
	case r.IsSpecial():
		return g.special(r, dword)
	case r.IsHighHalf():
		return g.HighHalf(*g.cell(slotOf(r)))
	default:
		return *g.cell(slotOf(r) + dword)
	}
}

func (g *group) symbolName(o amdgpu.Operand) uint64 {
	return expr.Mix(uint64(o.Kind), uint64(o.StackSlot())) // which is the number of any kind of operand
}

func (g *group) special(r amdgpu.Reg, dword int) expr.Ref {
	switch {
	case r.IsNull():
		return 0
	case r == amdgpu.SCC, r == amdgpu.SrcSCC:
		return g.Choose(g.scc, 1, 0)
	case r == amdgpu.SrcVCCZ:
		return g.Choose(g.Any(g.readMask(g.target.VCC().Operand())), 0, 1)
	case r == amdgpu.SrcEXECZ:
		return g.Choose(g.Any(g.exec), 0, 1)
	}
	return *g.cell(slotOf(r) + dword)
}

// read returns 32 bits of an operand, for the active lanes.
func (g *group) read(o amdgpu.Operand, dword int) expr.Ref {
	if r := o.Reg(); g.exec != expr.Full && r.Bank()&amdgpu.VectorBanks != 0 && dword < r.Dwords() {
		value := g.Within(g.exec, *g.cell(slotOf(r) + dword))
		if r.IsHighHalf() {
			return g.HighHalf(value)
		}
		return value
	}
	return g.whole(o, dword)
}

// appendAll appends each 32 bits of an operand.
func (g *group) appendAll(values []expr.Ref, o amdgpu.Operand, read func(*group, amdgpu.Operand, int) expr.Ref) []expr.Ref {
	for i := range max(o.Reg().Dwords(), 1) {
		values = append(values, read(g, o, i))
	}
	return values
}

// appendWhole is appendAll with whole, but quick for the wide operands of matrix products.
func (g *group) appendWhole(values []expr.Ref, o amdgpu.Operand) []expr.Ref {
	if r := o.Reg(); r.Bits() > 32 && !r.IsSpecial() && !r.IsHighHalf() {
		g.cell(slotOf(r) + r.Dwords() - 1)
		return append(values, g.registers[slotOf(r):][:r.Dwords()]...)
	}
	return g.appendAll(values, o, (*group).whole)
}

func (g *group) readMask(o amdgpu.Operand) expr.Ref {
	if o.Reg() == amdgpu.SCC {
		return g.scc
	}
	return g.AsMask(g.whole(o, 0), g.whole(o, 1))
}

// write sets the first 32-bit registers of a result. A vector register changes only in some lanes.
func (g *group) write(r amdgpu.Reg, mask expr.Ref, values ...expr.Ref) {
	if !r.IsPhysical() || r.IsNull() {
		return
	}
	slot := slotOf(r)
	for i, value := range values[:min(len(values), r.Dwords())] {
		cell := g.cell(slot + i)
		if r.IsHighHalf() {
			value = g.Halves(g.Within(mask, *cell), value)
		} else if r.Bits() < 32 {
			value = g.Halves(value, g.HighHalf(g.Within(mask, *cell)))
		}
		if slot >= firstVectorSlot {
			value = g.Choose(mask, value, *cell)
		}
		*cell = value
	}
	if r == amdgpu.SCC {
		g.scc = g.Any(g.AsMask(values[0], 0))
	} else if slot < firstVectorSlot && r.Overlaps(amdgpu.EXEC) {
		g.setExec(g.readMask(g.target.EXEC().Operand()))
	}
}

// writeParts gives a result the values of a node, from a part on.
func (g *group) writeParts(r amdgpu.Reg, value expr.Ref, first int) {
	var buffer [32]expr.Ref
	parts := buffer[:min(r.Dwords(), len(buffer))]
	for i := range parts {
		if parts[i] = value.Part((first + i) % expr.MaxParts); r.Bank() == amdgpu.ScalarBank {
			parts[i] = g.FirstLane(parts[i], expr.Full)
		}
	}
	g.write(r, g.exec, parts...)
}

func (g *group) writeMask(r amdgpu.Reg, mask expr.Ref) {
	switch {
	case r == amdgpu.SCC:
		g.scc = mask
	case r == g.target.EXEC():
		g.setExec(mask)
	case r != amdgpu.NoReg:
		g.write(r.Slice(0, min(r.Dwords(), g.target.WaveSize()/32)), expr.Full, g.Dword(mask, 0), g.Dword(mask, 1))
	}
}

func (g *group) setExec(mask expr.Ref) {
	g.exec = g.settled(mask)
	for i := range g.target.WaveSize() / 32 {
		*g.cell(slotOf(amdgpu.EXEC) + i) = g.Dword(g.exec, i)
	}
}

// unknownCondition returns a condition that is the same for all waves.
func (g *group) unknownCondition(name uint64) expr.Ref {
	return g.Any(g.AsMask(g.Unknown(expr.Unknown{Name: expr.Mix(name, uint64(amdgpu.SCC)), Inputs: FromData}), 0))
}
