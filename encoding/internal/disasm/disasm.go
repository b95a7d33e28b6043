// Package disasm decodes runs of machine code, for the readers of binaries and of listings.
package disasm

import (
	"encoding/binary"
	"slices"

	"github.com/ianlancetaylor/demangle"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/machine"
)

// NopWord and codeEndWord are what assemblers and linkers put between functions, besides 0. They are the same on every processor.
const NopWord, codeEndWord = 0xbf800000, 0xbf9f0000

// IsFiller reports whether some bytes are an instruction that serves as padding.
func IsFiller(code []byte) bool {
	return len(code) == machine.WordSize && slices.Contains([]uint32{NopWord, codeEndWord}, binary.LittleEndian.Uint32(code))
}

// Continues reports whether execution may go on to what follows an instruction.
func Continues(in *amdgpu.Inst) bool {
	d := in.Desc()
	return !d.NeverFallsThrough() && !d.IsReturn() && in.Op != op.S_SETPC_B64 && in.Op != op.S_CODE_END
}

// RunsOn reports whether execution may get past the end of some code, padding aside.
func RunsOn(insts []amdgpu.Inst) bool {
	for i := len(insts) - 1; i >= 0; i-- {
		if in := &insts[i]; in.Op != op.S_NOP && in.Op != op.Invalid {
			return Continues(in)
		}
	}
	return len(insts) > 0
}

// Unpadded returns the length of code without the words at its end that may be padding.
func Unpadded(code []byte) int {
	end := len(code)
	for ; end >= machine.WordSize; end -= machine.WordSize {
		if word := binary.LittleEndian.Uint32(code[end-machine.WordSize:]); word != 0 && word != NopWord && word != codeEndWord {
			break
		}
	}
	return end
}

// Append decodes code that starts at an address, and adds it to the run. Padding that nothing falls into is left out.
func Append(run *flow.Code, decoder *machine.Decoder, code []byte, address uint64) {
	count, most := len(run.Insts), (len(code)+machine.WordSize-1)/machine.WordSize
	insts, addresses := slices.Grow(run.Insts, most)[:count+most], slices.Grow(run.Addresses[:count], most+1)[:count+most+1]
	offset, unpadded := 0, Unpadded(code)
	for isOver := false; offset < len(code) && !isOver; count++ {
		in := &insts[count]
		addresses[count] = address + uint64(offset)
		offset += decoder.Decode(in, code[offset:])
		isOver = offset >= unpadded && in.Desc().NeverFallsThrough()
	}
	addresses[count] = address + uint64(offset)
	run.Insts, run.Addresses = insts[:count], addresses[:count+1]
}

// WiderTarget returns the target in wave64 if code that was decoded for wave32 treats EXEC as 64 bits.
// That gives away the wave size where nothing states it.
func WiderTarget(t *amdgpu.Target, insts []amdgpu.Inst) (*amdgpu.Target, bool) {
	isEXEC := func(o amdgpu.Operand) bool { return o.Reg() == amdgpu.EXEC }
	usesWideMask := func(in amdgpu.Inst) bool {
		return in.Op == op.S_AND_SAVEEXEC_B64 || in.Op == op.S_OR_SAVEEXEC_B64 ||
			in.Desc().IsSALU() && slices.ContainsFunc(in.Args, isEXEC)
	}
	if t.WaveSize() == 64 || !slices.ContainsFunc(insts, usesWideMask) {
		return nil, false
	}
	wide, err := t.WithWaveSize(64)
	return wide, err == nil
}

// CanReturn tells a callable function from an entry of some kind, such as a shader, which has the same kind of symbol.
func CanReturn(insts []amdgpu.Inst) bool {
	for i := len(insts) - 1; i >= 0; i-- { // a return stands at the end as a rule
		if insts[i].Op == op.S_SETPC_B64 {
			return true
		}
	}
	return false
}

// Demangle returns the name that a symbol has in C++, cut off at 4 KiB: templates can make it grow exponentially.
func Demangle(symbol string) string {
	const maxLengthBits = 12
	return demangle.Filter(symbol, demangle.MaxLength(maxLengthBits))
}

// KindOf returns the kind of a function that nothing launches, given the kind that its symbol suggests.
func KindOf(stated amdgpu.FunctionKind, isCalled bool, insts []amdgpu.Inst) amdgpu.FunctionKind {
	if isCalled || stated == amdgpu.Callable && CanReturn(insts) {
		return amdgpu.Callable
	}
	return amdgpu.Fragment
}

// IsCompilersSection reports whether a section has a name that LLVM's code generator gives, and that people do not.
func IsCompilersSection(name string) bool {
	return name == ".note.GNU-stack" || name == ".AMDGPU.csdata" || name == ".AMDGPU.gpr_maximums"
}

// BranchDestination returns where the branch at an address leads.
func BranchDestination[Address int64 | uint64](address Address, offset int64) Address {
	return address + Address((int64(int16(offset))+1)*machine.WordSize)
}
