package legalize

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// fitOffset moves what does not fit in a memory instruction's offset into its address registers.
func (e *emitter) fitOffset(in *amdgpu.Inst) {
	d := in.Desc()
	if d.IsDS() && d.Has(arg.Offset1) && d.Has(arg.Addr) {
		e.fitPairedOffsets(in)
	}
	offset, field := in.Arg(arg.Offset).Imm(), e.t.FieldRange(in.Op, arg.Offset)
	if field.Contains(offset) {
		return
	}
	// What stays is never negative, so that the register holds no address that a range check would reject.
	kept := max(offset, 0) & field.Max
	switch excess := imm(offset - kept); {
	case d.IsSMEM():
		e.fitScalarOffset(in, offset)
		return
	case d.IsBuffer() && (d.Has(arg.VAddr) || hasForm(d, amdgpu.VectorOffsetForm)):
		e.addBufferOffset(in, excess)
	case d.IsFLAT() && e.f.Bits(in.Arg(arg.SAddr)) != 0:
		in.SetArg(arg.SAddr, e.scalarSum(in.Arg(arg.SAddr), excess))
	case d.IsFLAT() && d.Has(arg.VAddr):
		in.SetArg(arg.VAddr, e.vectorSum(in.Arg(arg.VAddr), excess))
	case d.IsDS() && d.Has(arg.Addr) && in.Op != op.DS_SWIZZLE_B32 && in.Op != op.DS_ORDERED_COUNT:
		in.SetArg(arg.Addr, e.vectorSum(in.Arg(arg.Addr), excess))
	default:
		return
	}
	in.SetArg(arg.Offset, imm(kept))
}

// fitPairedOffsets serves the LDS instructions with two addresses, whose offsets count elements.
func (e *emitter) fitPairedOffsets(in *amdgpu.Inst) {
	first, second, field := in.Arg(arg.Offset0).Imm(), in.Arg(arg.Offset1).Imm(), e.t.FieldRange(in.Op, arg.Offset0)
	common := min(first, second)
	if field.Contains(first) && field.Contains(second) || !field.Contains(max(first, second)-common) {
		return
	}
	in.SetArg(arg.Addr, e.vectorSum(in.Arg(arg.Addr), imm(common*int64(in.Desc().Access().Stride))))
	in.SetArg(arg.Offset0, imm(first-common))
	in.SetArg(arg.Offset1, imm(second-common))
}

// addBufferOffset adds to the vector offset. The scalar one would not do: it escapes range checks and swizzling.
func (e *emitter) addBufferOffset(in *amdgpu.Inst, excess amdgpu.Operand) {
	address := source(in.Arg(arg.VAddr))
	indexAnd := func(index, offset amdgpu.Operand) amdgpu.Operand {
		parts := [...]amdgpu.Operand{index, offset}
		return e.assemble(e.vgprs(qwordBits), func(i int, part amdgpu.Operand) { e.add(op.V_MOV_B32_e32, part, parts[i]) })
	}
	withOffset, _ := in.Desc().Related(amdgpu.VectorOffsetForm)
	switch in.Desc().Access().Buffer {
	case amdgpu.NoVectorAddress:
		*in, address = e.recast(in, withOffset), e.copyOf(excess, e.vgprs(dwordBits))
	case amdgpu.ByIndex:
		*in, address = e.recast(in, withOffset), indexAnd(address, excess)
	case amdgpu.ByIndexAndOffset:
		address = indexAnd(low(address), e.add32(excess, high(address)))
	default:
		address = e.vectorSum(address, excess)
	}
	in.SetArg(arg.VAddr, address)
}

func (e *emitter) fitScalarOffset(in *amdgpu.Inst, offset int64) {
	bytes := offset * e.scalarOffsetUnit()
	inRegister, exists := in.Desc().Related(amdgpu.RegisterOffsetForm)
	if !exists || !e.t.Encodes(inRegister) {
		inRegister, exists = in.Desc().Related(amdgpu.BothOffsetsForm)
	}
	switch d := in.Desc(); {
	case !d.Has(arg.SOffset) && exists && bytes > 0 && bytes <= math.MaxUint32:
		*in = e.recast(in, inRegister)
		in.SetArg(arg.SOffset, e.copyOf(low(imm(bytes)), e.sgprs(dwordBits)))
	case !d.IsScalarBuffer() && d.Has(arg.SBase):
		in.SetArg(arg.SBase, e.scalarSum(in.Arg(arg.SBase), imm(bytes)))
	case d.Has(arg.SOffset):
		in.SetArg(arg.SOffset, e.scalarSum(in.Arg(arg.SOffset), imm(bytes)))
	default:
		return
	}
	in.SetArg(arg.Offset, imm(0))
}

// scalarOffsetUnit returns how many bytes one step of a scalar load's offset is.
func (e *emitter) scalarOffsetUnit() int64 {
	if e.t.Generation() <= 7 {
		return 4
	}
	return 1
}

func hasForm(d *amdgpu.Desc, relation amdgpu.Relation) bool {
	_, exists := d.Related(relation)
	return exists
}

// scalarSum adds a constant to a scalar address of 32 or 64 bits.
func (e *emitter) scalarSum(address, constant amdgpu.Operand) (sum amdgpu.Operand) {
	e.keepingSCC(func() {
		codes := [...]op.Code{op.S_ADD_U32, op.S_ADDC_U32}
		sum = e.assemble(e.sgprs(min(max(e.f.Bits(address), dwordBits), qwordBits)), func(i int, part amdgpu.Operand) {
			e.add(codes[i], part, e.dwordOf(source(address), i), dword(constant, i))
		})
	})
	return sum
}

// vectorSum adds a constant to a vector address of 32 or 64 bits.
func (e *emitter) vectorSum(address, constant amdgpu.Operand) amdgpu.Operand {
	if e.f.Bits(address) != qwordBits {
		return e.add32(low(constant), source(address))
	}
	return e.add64(constant, source(address))
}

func (e *emitter) add32(a, b amdgpu.Operand) amdgpu.Operand {
	if e.scratch != nil && e.t.Supports(op.V_ADD_U32_e32) {
		return e.compute(op.V_ADD_U32_e32, a, b) // takes a literal, and nothing will shrink it later
	}
	return e.compute(e.firstSupported(op.V_ADD_U32_e64, op.V_ADD_CO_U32_e64), a, b)
}

func (e *emitter) sub32(a, b amdgpu.Operand) amdgpu.Operand {
	return e.compute(e.firstSupported(op.V_SUB_U32_e64, op.V_SUB_CO_U32_e64), a, b)
}

func (e *emitter) add64(a, b amdgpu.Operand) amdgpu.Operand {
	if e.t.Supports(op.V_LSHL_ADD_U64_e64) {
		return e.compute(op.V_LSHL_ADD_U64_e64, a, imm(0), b)
	}
	sum, _ := e.carryChain(op.V_ADD_CO_U32_e64, op.V_ADDC_U32_e64, a, b)
	return sum
}

// carryChain adds or subtracts 64-bit values by halves, and returns the last carry too.
func (e *emitter) carryChain(first, second op.Code, a, b amdgpu.Operand) (result, carry amdgpu.Operand) {
	carry = e.temp(e.t.LaneMaskClass())
	result = e.assemble(e.vgprs(qwordBits), func(i int, part amdgpu.Operand) {
		if i == 0 {
			e.add(first, part, carry, low(a), low(b))
			return
		}
		carryIn := carry
		if e.scratch == nil {
			carry = e.temp(e.t.LaneMaskClass())
		}
		e.add(second, part, carry, high(a), high(b), carryIn)
	})
	return result, carry
}
