// Package distance finds the constants that code adds to its program counter. An edit that moves code must correct them.
package distance

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

const wordSize = 4

// A Source says where the instructions of a function were read.
type Source interface {
	// Address fails for an instruction that was added since.
	Address(in *amdgpu.Inst) (int64, bool)
	// IsSymbolic reports whether an assembler or a linker works out the instruction's constant, which so looks after itself.
	IsSymbolic(in *amdgpu.Inst) bool
	// InSection reports whether an address lies in the section of an instruction, or at its end.
	InSection(in *amdgpu.Inst, address int64) bool
}

// A Distance is a constant that is added to the program counter, or to an address that was derived from it.
type Distance struct {
	Origin, User *amdgpu.Inst // the s_getpc_b64, and the instruction that has the constant
	Operand      int
	From, To     int64 // the addresses before and after the addition, as they were read
	Unit         int64 // how far the address moves for each 1 in the constant
	bias         int64 // the part of the distance that is not in the constant
}

// Constant returns what the constant must be for other addresses.
func (d *Distance) Constant(from, to int64) int64 { return (to - from - d.bias) / d.Unit }

// An Escape is an instruction that reaches an unknown place from an address.
type Escape struct {
	Inst    *amdgpu.Inst
	Address int64
}

// A Tracer follows the low word of the program counter from register to register, in one function.
type Tracer struct {
	Source
	Function  *amdgpu.Function
	Distances []Distance
	Escapes   []Escape
	Graph     *flow.Graph // nil until something is followed

	origin *amdgpu.Inst
	steps  int
}

// A trace is a register that holds an address before an instruction.
type trace struct {
	block, index int
	reg          amdgpu.Reg
	address      int64
	isInexact    bool // whether something unknown has been added to it
}

// maxSteps limits the instructions that are looked at for one function.
const maxSteps = 1 << 25

// Follow traces the s_getpc_b64 at an index in the block at a position. It reports whether its budget has lasted.
func (t *Tracer) Follow(block, index int) bool {
	if t.Graph == nil {
		t.Graph = flow.NewGraph(t.Function)
	}
	t.origin = &t.Function.Blocks[block].Insts[index]
	address, _ := t.Address(t.origin)
	seen, work := map[trace]bool{}, []trace{{block, index + 1, t.origin.Args[0].Reg().Resize(1), address + wordSize, false}}
	for len(work) > 0 && t.steps <= maxSteps {
		next := work[len(work)-1]
		if work = work[:len(work)-1]; !seen[next] {
			seen[next] = true
			work = t.walk(work, next)
		}
	}
	return t.steps <= maxSteps
}

// walk follows a register to the end of its block, and adds to the work what comes of it.
func (t *Tracer) walk(work []trace, at trace) []trace {
	const stepsPerBlock = 8
	t.steps += stepsPerBlock
	insts := t.Function.Blocks[at.block].Insts
	var defs []amdgpu.Reg
	for ; at.index < len(insts); at.index++ {
		t.steps++
		in := &insts[at.index]
		if next, ok := t.derive(in, at); ok {
			next.index, next.reg = at.index+1, in.Args[0].Reg().Resize(1)
			work = append(work, next)
		}
		if defs = in.AppendDefs(defs[:0], t.Function.Target); slices.ContainsFunc(defs, at.reg.Overlaps) {
			return work
		}
	}
	for _, e := range t.Graph.Succs[at.block] {
		work = append(work, trace{e.To, 0, at.reg, at.address, at.isInexact})
	}
	return work
}

// derive notes how an instruction uses the traced address, and returns the address that it computes from it, if any.
func (t *Tracer) derive(in *amdgpu.Inst, at trace) (trace, bool) {
	d := in.Desc()
	source := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return !o.Is(amdgpu.Def) && o.Reg().Resize(1) == at.reg })
	switch {
	case source < 0, d.Base() == op.V_WRITELANE_B32: // which is how a return address is spilled
		return at, false
	case d.Access().Is(amdgpu.Prefetch): // a hint, which does no harm where it is a little off
		return at, false
	case d.IsSMEM():
		t.noteAccess(in, at)
		return at, false
	case !d.IsSALU():
		t.Escapes = append(t.Escapes, Escape{in, at.address})
		return at, false
	case d.NumResults() == 0 || d.IsCall():
		return at, false
	}
	switch in.Op {
	case op.S_MOV_B32, op.S_MOV_B64, op.S_CMOV_B32, op.S_CMOV_B64, op.S_CSELECT_B32, op.S_CSELECT_B64:
		return at, true
	}
	sign, other := signOf(in.Op), lo.Ternary(source == 1, 2, 1)
	if other < len(in.Args) && in.Args[other].Kind == amdgpu.KindSymbol {
		return at, false // the linker knows where that leads
	}
	if at.isInexact || sign == 0 || sign < 0 && other < source || other >= len(in.Args) {
		at.isInexact = true
		return at, true
	}
	found, ok := t.constantOf(in, other, at.block, at.index)
	if !ok {
		at.isInexact = true
		return at, true
	}
	found.Unit, found.bias = sign*found.Unit, sign*found.bias
	at.address = t.note(found, at.address)
	return at, t.InSection(t.origin, at.address)
}

func signOf(code op.Code) int64 {
	switch code {
	case op.S_ADD_U32, op.S_ADD_I32, op.S_ADDK_I32, op.S_ADD_U64:
		return 1
	case op.S_SUB_U32, op.S_SUB_I32, op.S_SUB_U64:
		return -1
	}
	return 0
}

func (d *Distance) length() int64 {
	value := d.User.Args[d.Operand].Imm()
	if d.User.Op == op.S_ADDK_I32 {
		value = int64(int16(value))
	}
	return int64(int32(value))*d.Unit + d.bias
}

// constantOf finds the constant that makes an operand: in the instruction, or in one shortly before that sets the register.
// Long branches in hand-written code put a label plus 4 there, and take its absolute value to jump back.
func (t *Tracer) constantOf(in *amdgpu.Inst, operand, block, index int) (Distance, bool) {
	if _, isRead := t.Address(in); !isRead || in.Args[operand].IsImm() {
		return Distance{User: in, Operand: operand, Unit: 1}, isRead
	}
	setter, block, index := t.setterOf(in.Args[operand].Reg(), block, index)
	switch {
	case setter == nil:
	case setter.Op == op.S_MOV_B32 && setter.Args[1].IsImm():
		return t.constantOf(setter, 1, block, index)
	case setter.Op == op.S_ADD_I32 && setter.Args[1].IsImm() && setter.Args[2].IsImm():
		found, ok := t.constantOf(setter, 1, block, index)
		found.bias = int64(int32(setter.Args[2].Imm()))
		return found, ok
	case setter.Op == op.S_ABS_I32 && in.Op != op.S_ABS_I32:
		found, ok := t.constantOf(setter, 1, block, index)
		if ok && found.length() < 0 {
			found.Unit, found.bias = -found.Unit, -found.bias
		}
		return found, ok
	}
	return Distance{}, false
}

// setterOf returns the last write of a register on the only way to a place, if it is near.
func (t *Tracer) setterOf(r amdgpu.Reg, block, index int) (_ *amdgpu.Inst, _, _ int) {
	const reach = 16
	for range reach {
		if preds := t.Graph.Preds[block]; index == 0 {
			if len(preds) != 1 {
				break
			}
			block, index = preds[0].From, preds[0].Exit
			continue
		}
		index--
		if in := &t.Function.Blocks[block].Insts[index]; slices.ContainsFunc(in.AppendDefs(nil, t.Function.Target), r.Overlaps) {
			return in, block, index
		}
	}
	return nil, 0, 0
}

// noteAccess handles a scalar load, whose offset is a distance like any other.
func (t *Tracer) noteAccess(in *amdgpu.Inst, at trace) {
	offset, index := in.Desc().Index(arg.Offset), in.Arg(arg.SOffset).Reg()
	if _, isRead := t.Address(in); offset >= 0 && in.Args[offset].IsImm() && !at.isInexact && isRead {
		unit := lo.Ternary[int64](t.Function.Target.Generation() < 8, wordSize, 1)
		at.address = t.note(Distance{User: in, Operand: offset, Unit: unit}, at.address)
	}
	if at.isInexact || index != amdgpu.NoReg && !index.IsNull() {
		t.Escapes = append(t.Escapes, Escape{in, at.address})
	}
}

func (t *Tracer) note(d Distance, from int64) (to int64) {
	if d.Origin, d.From, d.To = t.origin, from, from+d.length(); !t.IsSymbolic(d.User) {
		t.Distances = append(t.Distances, d)
	}
	return d.To
}
