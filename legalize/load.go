package legalize

import (
	"cmp"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

const (
	widestVectorLoad = 4 // in dwords
	dwordBytes       = 4
)

func isScalarLoad(code op.Code) bool {
	d := amdgpu.Describe(code)
	return d.IsSMEM() && d.Access().Kind == amdgpu.LoadAccess && !d.Access().Is(amdgpu.ScalarScratch)
}

// load is the recipe for a scalar load.
func (x *translation) load() amdgpu.Operand {
	var pieces []amdgpu.Operand
	base, basePlace := source(x.in.Arg(arg.SBase)), x.in.Desc().Index(arg.SBase)
	switch {
	case !x.in.Desc().IsScalarBuffer():
		pieces = x.loadPieces(x.pointerLoader(base))
	case !isVector(x.f, base):
		pieces = x.loadPieces(x.bufferLoader(base))
	case x.isUniform(use{x.current, basePlace}):
		pieces = x.loadPieces(x.bufferLoader(x.copyOf(base, x.sgprs(x.f.Bits(base)))))
	default:
		x.waterfall([]amdgpu.Operand{base}, func(scalars []amdgpu.Operand) { pieces = x.loadPieces(x.bufferLoader(scalars[0])) })
	}
	if len(pieces) == 1 {
		return pieces[0]
	}
	return x.sequence(x.vgprs(x.bits), pieces...)
}

// loadPieces emits one vector load for every four dwords, and returns their results.
func (x *translation) loadPieces(with loader) (pieces []amdgpu.Operand) {
	dwords, offset := x.bits/dwordBits, x.in.Arg(arg.Offset).Imm()*x.scalarOffsetUnit()
	for first := 0; first < dwords; first += widestVectorLoad {
		count, start := min(dwords-first, widestVectorLoad), int64(first*dwordBytes)
		piece := x.temp(x.vgprs(count * dwordBits))
		access := x.in.Desc().Access()
		code, _ := amdgpu.Describe(with.dword).Sized(min(int(access.Bytes), count*dwordBytes), access.Number == amdgpu.SignedNumber)
		load := x.f.Build(code, append([]amdgpu.Operand{piece}, with.address...)...)
		load.SetArg(arg.Offset, imm(offset+start))
		load.SetArg(arg.CachePolicy, x.in.Arg(arg.CachePolicy))
		if load.Extra = x.in.Clone().Extra; count < dwords {
			narrowAccesses(load.Memory(), start, int64(count*dwordBytes))
		}
		x.emit(load)
		pieces = append(pieces, piece)
	}
	return pieces
}

// narrowAccesses makes the memory operands of a load describe one piece of it.
func narrowAccesses(accesses []amdgpu.MemOperand, start, size int64) {
	for i := range accesses {
		a := &accesses[i]
		align := cmp.Or(a.Align, a.Size, dwordBytes)
		a.Pointer, a.Size, a.Type = a.Add(start), size, ""
		a.Align, a.BaseAlign = min(align, size&-size), cmp.Or(a.BaseAlign, align)
	}
}

// A loader is a family of vector loads, with the operands that give their address.
type loader struct {
	dword   op.Code // the member that loads one
	address []amdgpu.Operand
}

func newLoader(dword op.Code, address ...amdgpu.Operand) loader {
	return loader{dword, address}
}

// scalarOffset returns the register that a scalar load adds to its address, if it has one.
func (x *translation) scalarOffset() (amdgpu.Operand, bool) {
	offset := source(x.in.Arg(arg.SOffset))
	return offset, offset.IsReg() && !offset.Reg().IsNull()
}

func (x *translation) pointerLoader(address amdgpu.Operand) loader {
	hasGlobal := x.t.Has(feature.FlatGlobalInsts)
	if offset, ok := x.scalarOffset(); ok {
		if hasGlobal && !isVector(x.f, address) && !x.t.HasExtra(feature.SignedVectorOffset) {
			return newLoader(op.GLOBAL_LOAD_DWORD_SADDR, address, offset)
		}
		address = x.addUnsigned(address, offset)
	}
	switch {
	case hasGlobal:
		return newLoader(op.GLOBAL_LOAD_DWORD, address)
	case x.t.Has(feature.FlatAddressSpace):
		return newLoader(op.FLAT_LOAD_DWORD, address)
	}
	return newLoader(op.BUFFER_LOAD_DWORD_ADDR64, address, x.zeroDescriptor(), imm(0))
}

func (x *translation) bufferLoader(descriptor amdgpu.Operand) loader {
	plain, withOffset, none := op.BUFFER_LOAD_DWORD_OFFSET, op.BUFFER_LOAD_DWORD_OFFEN, imm(0)
	if x.t.Has(feature.RestrictedSoffset) {
		plain, withOffset, none = op.BUFFER_LOAD_DWORD_VBUFFER_OFFSET, op.BUFFER_LOAD_DWORD_VBUFFER_OFFEN, amdgpu.Null.Operand()
	}
	if offset, ok := x.scalarOffset(); ok {
		return newLoader(withOffset, offset, descriptor, none)
	}
	return newLoader(plain, descriptor, none)
}
