package run

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/race/internal/expr"
)

func (g *group) operands(o *expr.Operation, operands *expr.Operands) {
	for i, source := range &o.Sources {
		if source.Kind == amdgpu.KindNone {
			break
		}
		if operands[2*i] = g.read(source, 0); o.Bits(i) > 32 || source.Reg().Dwords() > 1 {
			operands[2*i+1] = g.read(source, 1)
		}
	}
	if o.ReadsOld {
		operands[expr.OldOperand], operands[expr.OldOperand+1] = g.read(o.Old, 0), g.read(o.Old, 1)
	}
	if o.FlagIn.Kind != amdgpu.KindNone {
		operands[expr.FlagOperand] = g.readMask(o.FlagIn)
	}
}

func (g *group) compute(s *step) {
	var operands expr.Operands
	g.operands(s.operation, &operands)
	if s.isLogic && (operands[0].IsMask() || operands[2].IsMask() || s.operation.Exec != amdgpu.NoReg || s.operation.Result.Reg() == g.target.EXEC()) {
		g.combineMasks(s, &operands)
		return
	}
	g.finish(s.operation, &operands, g.exec)
}

func (g *group) computeMoved(s *step) {
	var operands expr.Operands
	var taking expr.Ref
	o := s.operation
	g.operands(o, &operands)
	for i := range max(o.Sources[0].Reg().Dwords(), 1) {
		operands[i], taking = g.Move(int(s.move), g.whole(o.Sources[0], i), [2]expr.Ref{}, g.exec)
	}
	if taking = g.And(g.exec, taking); o.Old.Reg() != o.Result.Reg() && o.Old.IsReg() {
		defer g.write(o.Result.Reg(), g.And(g.exec, g.Not(taking)), g.read(o.Old, 0), g.read(o.Old, 1))
	}
	g.finish(o, &operands, taking)
}

func (g *group) finish(o *expr.Operation, operands *expr.Operands, active expr.Ref) {
	result, flag := g.Compute(o, operands)
	if o.Kind == alu.Comparison && !operands[0].IsConst() {
		if axis := slices.Index(g.groupIDs[:], operands[0]); axis >= 0 && g.groupCounts[axis] == operands[2] && !operands[2].IsConst() {
			flag = expr.Full * expr.Ref(o.Outcomes()&alu.Less/alu.Less) // the workgroup is a whole one
		}
	} else if g.packedIDs != 0 && (operands[0] == g.packedIDs || operands[2] == g.packedIDs) && g.dropsX(o, *operands) {
		g.AddInputs(result[0], FromShape)
	}
	if !o.IsScalar && (o.FlagOut.IsReg() || o.Exec != amdgpu.NoReg) {
		flag = g.And(active, flag)
	}
	switch {
	case o.IsScalar && o.Exec != amdgpu.NoReg:
		if g.write(o.Exec, expr.Full, result[:]...); o.SavesExec {
			result = [2]expr.Ref(operands[2:4])
		}
		g.write(o.Result.Reg(), active, result[:]...)
	case o.Exec != amdgpu.NoReg:
		g.setExec(flag)
	default:
		g.write(o.Result.Reg(), active, result[:]...)
	}
	g.writeMask(o.FlagOut.Reg(), flag)
	if o.Clobbered != amdgpu.NoReg {
		g.writeMask(o.Clobbered, g.unknownCondition(uint64(g.time)))
	}
}

// dropsX reports whether an operation on the packed work-item IDs keeps only Y or Z.
func (g *group) dropsX(o *expr.Operation, operands expr.Operands) bool {
	const x, yz = 0x3ff, 0x3ff<<10 | 0x3ff<<20
	with := func(ids expr.Ref) expr.Ref {
		changed := operands
		for i, r := range changed {
			if r == g.packedIDs {
				changed[i] = ids
			}
		}
		result, _ := g.Compute(o, &changed)
		return result[0]
	}
	return with(0) == with(x) && with(0) != with(yz)
}

func (g *group) combineMasks(s *step, operands *expr.Operands) {
	o := s.operation
	second := g.AsMask(operands[2], operands[3])
	result := g.Logic(s.logic, g.AsMask(operands[0], operands[1]), second)
	if o.FlagOut.IsReg() {
		g.scc = g.Any(result)
	}
	if g.writeMask(o.Exec, result); o.SavesExec {
		result = second
	}
	g.writeMask(o.Result.Reg(), result)
}

func (g *group) move(s *step) {
	o := s.operation
	g.write(o.Result.Reg(), g.exec, g.read(o.Sources[0], 0), g.read(o.Sources[0], 1))
}

func (g *group) choose(s *step) {
	o := s.operation
	mask, then, otherwise := g.readMask(o.FlagIn), o.Sources[1], o.Sources[0]
	if !g.hasParted { // or else waves would make one value in two ways, as some know more than others
		mask = g.settled(mask)
	}
	if o.IsScalar {
		then, otherwise = otherwise, then
	}
	isMask := func(o amdgpu.Operand) bool {
		low := g.whole(o, 0)
		return (low.IsMask() || low == expr.Empty || low == expr.Full) && (g.target.WaveSize() == 32 || g.whole(o, 1) == g.Dword(low, 1))
	}
	if o.IsScalar && o.Result.Reg().Bits() == g.target.WaveSize() && isMask(then) && isMask(otherwise) {
		g.writeMask(o.Result.Reg(), g.If(mask, g.readMask(then), g.readMask(otherwise)))
		return
	}
	var values [2]expr.Ref
	for i := range min(o.Result.Reg().Dwords(), len(values)) {
		values[i] = g.Choose(mask, g.read(then, i), g.read(otherwise, i))
	}
	g.write(o.Result.Reg(), g.exec, values[:]...)
}

func (g *group) dual(s *step) {
	x, y := &s.halves[0], &s.halves[1]
	result := x.Args[0].Reg()
	if result.Bank() != amdgpu.VGPRBank || x.run == nil || y.run == nil {
		g.unknown(s)
		return
	}
	cells := func() []expr.Ref {
		g.cell(slotOf(result) + result.Dwords())
		return g.registers[slotOf(result):][:result.Dwords()]
	}
	var old, computed [2]expr.Ref
	copy(old[:], cells())
	x.run(g, x)
	copy(computed[:], cells())
	copy(cells(), old[:])
	y.run(g, y)
	copy(cells(), computed[:])
}

func (g *group) copy(s *step) {
	var buffer [32]expr.Ref
	values := g.appendAll(buffer[:0], s.Args[1], (*group).read)
	for i := 0; i < len(values) && s.Args[0].Reg().Bank() == amdgpu.ScalarBank; i++ {
		values[i] = g.FirstLane(values[i], g.exec)
	}
	g.write(s.Args[0].Reg(), g.exec, values...)
}

func (g *group) swap(s *step) {
	first, second := g.read(s.Args[2], 0), g.read(s.Args[3], 0)
	g.write(s.Args[0].Reg(), g.exec, first)
	g.write(s.Args[1].Reg(), g.exec, second)
}

func (g *group) readFirstLane(s *step) {
	g.write(s.Args[0].Reg(), expr.Full, g.FirstLane(g.read(s.Args[1], 0), g.exec))
}

func (g *group) readLane(s *step) {
	g.write(s.Args[0].Reg(), expr.Full, g.Lane(g.whole(s.Args[1], 0), g.whole(s.Args[2], 0)))
}

func (g *group) writeLane(s *step) {
	g.write(s.Args[0].Reg(), g.OnlyLane(g.whole(s.Args[2], 0)), g.whole(s.Args[1], 0))
}

func (g *group) permute(s *step) {
	var buffer [2]expr.Ref
	results := buffer[:s.Desc().NumResults()]
	for i := range results {
		m := g.MoveOf(int(s.move) + i)
		value, taking := g.Move(int(s.move)+i, g.whole(m.Data, 0), [2]expr.Ref{g.read(m.Selectors[0], 0), g.read(m.Selectors[1], 0)}, g.exec)
		results[i] = g.Choose(taking, value, g.read(m.Old, 0))
	}
	for i, value := range results {
		g.write(s.Args[i].Reg(), g.exec, value)
	}
}

// unknown runs an instruction whose meaning is not known, or does not matter, such as a product of matrices.
func (g *group) unknown(s *step) {
	var buffer [48]expr.Ref
	var regs [12]amdgpu.Reg
	d, operands := s.Desc(), buffer[:0]
	for i, spec := range d.Operands() {
		if spec.Role != amdgpu.RoleResult && spec.Role != amdgpu.RoleControl {
			operands = g.appendWhole(operands, s.Args[i])
		}
	}
	u := expr.Unknown{Name: s.name, Inputs: FromData, MixesLanes: true}
	if d.Base() == op.S_GETPC_B64 {
		u.Name = expr.Mix(uint64(s.site.Block), uint64(s.site.Index))
	} else if d.HasSideEffects() || d.MayLoad() || d.MayStore() || d.IsExport() || len(operands) == 0 {
		g.use(expr.Full, operands...)
		u.Name, u.Spread, u.MixesLanes = expr.Mix(s.name, uint64(g.time)), expr.ByWave|expr.ByLane, false
	}
	for _, r := range d.ImplicitUses(g.target) {
		if r != amdgpu.Mode && r != amdgpu.M0 && !amdgpu.EXEC.Contains(r) {
			operands = g.appendWhole(operands, r.Operand())
		}
	}
	g.define(s.AppendDefs(regs[:0], g.target), u, operands)
}

// define gives registers unknown values.
func (g *group) define(regs []amdgpu.Reg, u expr.Unknown, operands []expr.Ref) {
	if len(regs) == 0 {
		return
	}
	value, part := g.Unknown(u, operands...), 0
	for _, r := range regs {
		if part+r.Dwords() > expr.MaxParts {
			value, part = g.Unknown(u, value), 0
		}
		g.writeParts(r, value, part)
		part += r.Dwords()
	}
}
