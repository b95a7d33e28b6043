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

// load is the recipe for a scalar load. It takes one vector load for every four dwords.
func (x *translation) load() amdgpu.Operand {
	dwords := x.f.Bits(x.in.Args[0]) / dwordBits
	loadPiece := x.pointerLoader
	if x.in.Desc().IsScalarBuffer() {
		loadPiece = x.bufferLoader
	}
	build := loadPiece(x.in.Arg(arg.Offset).Imm() * x.scalarOffsetUnit())
	var pieces []amdgpu.Operand
	for first := 0; first < dwords; first += widestVectorLoad {
		count := min(dwords-first, widestVectorLoad)
		piece := x.temp(x.vgprs(count * dwordBits))
		load := build(x.vectorLoadName(count), piece, int64(first*dwordBytes))
		load.SetArg(arg.CachePolicy, x.in.Arg(arg.CachePolicy))
		if load.Extra = x.in.Clone().Extra; count < dwords {
			narrowAccesses(load.Memory(), int64(first*dwordBytes), int64(count*dwordBytes))
		}
		if place := load.Desc().Index(arg.SRsrc); place >= 0 && isVector(x.f, load.Args[place]) {
			x.waterfall(load, []int{place})
		} else {
			x.emit(load)
		}
		pieces = append(pieces, piece)
	}
	if len(pieces) == 1 {
		return pieces[0]
	}
	return x.sequence(x.vgprs(dwords*dwordBits), pieces...)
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

// A loader builds the vector load for one piece of a scalar load, which starts some bytes into it.
type loader func(name string, result amdgpu.Operand, start int64) amdgpu.Inst

func (x *translation) pointerLoader(offset int64) loader {
	address := source(x.in.Arg(arg.SBase))
	if register := source(x.in.Arg(arg.SOffset)); register.IsReg() && !register.Reg().IsNull() {
		if !isVector(x.f, address) && x.t.Has(feature.FlatGlobalInsts) && !x.t.Has(featureSignedFlatOffset) {
			return func(name string, result amdgpu.Operand, start int64) amdgpu.Inst {
				return x.buildLoad("GLOBAL_"+name+"_SADDR", offset+start, result, address, register)
			}
		}
		address = x.addUnsigned(address, register)
	}
	return func(name string, result amdgpu.Operand, start int64) amdgpu.Inst {
		switch {
		case x.t.Has(feature.FlatGlobalInsts):
			return x.buildLoad("GLOBAL_"+name, offset+start, result, address)
		case x.t.Encodes(op.BUFFER_LOAD_DWORD_ADDR64):
			return x.buildLoad("BUFFER_"+name+"_ADDR64", offset+start, result, address, x.zeroDescriptor(), imm(0))
		}
		return x.buildLoad("FLAT_"+name, offset+start, result, address)
	}
}

func (x *translation) bufferLoader(offset int64) loader {
	descriptor, register := source(x.in.Arg(arg.SBase)), source(x.in.Arg(arg.SOffset))
	if u := (use{x.current, x.in.Desc().Index(arg.SBase)}); isVector(x.f, descriptor) && x.isUniform(u) {
		descriptor = x.copyOf(descriptor, x.sgprs(x.f.Bits(descriptor)))
	}
	form, noOffset := "", imm(0)
	if x.t.Has(feature.RestrictedSoffset) {
		form, noOffset = "_VBUFFER", amdgpu.Null.Operand()
	}
	return func(name string, result amdgpu.Operand, start int64) amdgpu.Inst {
		if !register.IsReg() || register.Reg().IsNull() {
			return x.buildLoad("BUFFER_"+name+form+"_OFFSET", offset+start, result, descriptor, noOffset)
		}
		return x.buildLoad("BUFFER_"+name+form+"_OFFEN", offset+start, result, register, descriptor, noOffset)
	}
}

func (x *translation) buildLoad(name string, offset int64, operands ...amdgpu.Operand) amdgpu.Inst {
	code, _ := op.Lookup(name)
	load := x.f.Build(code, operands...)
	load.SetArg(arg.Offset, imm(offset))
	return load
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
