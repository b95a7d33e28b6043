package legalize

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

const (
	widestVectorLoad = 4 // in dwords
	dwordBytes       = 4
	// From gfx1250 on, the vector offset beside a scalar address is signed, and may be scaled.
	featureSignedFlatOffset = feature.GFX1250Insts
)

func isScalarLoad(code op.Code) bool {
	return strings.HasPrefix(code.String(), "S_LOAD_") || strings.HasPrefix(code.String(), "S_BUFFER_LOAD_")
}

func usesFormat(code op.Code) bool { return strings.Contains(code.String(), "_FORMAT_") }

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
		code, _ := op.Lookup(with.prefix + x.vectorLoadName(count) + with.suffix)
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
	prefix, suffix string // of the opcodes' names
	address        []amdgpu.Operand
}

func newLoader(prefix, suffix string, address ...amdgpu.Operand) loader {
	return loader{prefix, suffix, address}
}

// scalarOffset returns the register that a scalar load adds to its address, if it has one.
func (x *translation) scalarOffset() (amdgpu.Operand, bool) {
	offset := source(x.in.Arg(arg.SOffset))
	return offset, offset.IsReg() && !offset.Reg().IsNull()
}

func (x *translation) pointerLoader(address amdgpu.Operand) loader {
	hasGlobal := x.t.Has(feature.FlatGlobalInsts)
	if offset, ok := x.scalarOffset(); ok {
		if hasGlobal && !isVector(x.f, address) && !x.t.Has(featureSignedFlatOffset) {
			return newLoader("GLOBAL_", "_SADDR", address, offset)
		}
		address = x.addUnsigned(address, offset)
	}
	switch {
	case hasGlobal:
		return newLoader("GLOBAL_", "", address)
	case x.t.Has(feature.FlatAddressSpace):
		return newLoader("FLAT_", "", address)
	}
	return newLoader("BUFFER_", "_ADDR64", address, x.zeroDescriptor(), imm(0))
}

func (x *translation) bufferLoader(descriptor amdgpu.Operand) loader {
	form, none := "", imm(0)
	if x.t.Has(feature.RestrictedSoffset) {
		form, none = "_VBUFFER", amdgpu.Null.Operand()
	}
	if offset, ok := x.scalarOffset(); ok {
		return newLoader("BUFFER_", form+"_OFFEN", offset, descriptor, none)
	}
	return newLoader("BUFFER_", form+"_OFFSET", descriptor, none)
}

func (x *translation) vectorLoadName(dwords int) string {
	for _, small := range [...][2]string{{"_U8_", "UBYTE"}, {"_I8_", "SBYTE"}, {"_U16_", "USHORT"}, {"_I16_", "SSHORT"}} {
		if strings.Contains(x.in.Op.String(), small[0]) {
			return "LOAD_" + small[1]
		}
	}
	if dwords == 1 {
		return "LOAD_DWORD"
	}
	return "LOAD_DWORDX" + strconv.Itoa(dwords)
}
