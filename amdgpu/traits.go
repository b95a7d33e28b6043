package amdgpu

import (
	"math"

	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A trait is one bit of what is known about an opcode.
type trait uint8

func (d *Desc) is(t trait) bool {
	if t < 64 {
		return d.lowTraits&(1<<t) != 0
	}
	return d.highTraits&(1<<(t-64)) != 0
}

// Groups of traits that every pass asks about, as bits.
const (
	bufferTraits = 1<<mubufTrait | 1<<mtbufTrait
	imageTraits  = 1<<mimgTrait | 1<<vimageTrait | 1<<vsampleTrait
	vmemTraits   = bufferTraits | imageTraits | 1<<flatTrait
)

func (d *Desc) isAny(low, high uint64) bool { return d.lowTraits&low|uint64(d.highTraits)&high != 0 }

// IsSALU reports whether the opcode runs on the scalar ALU, or controls the program.
func (d *Desc) IsSALU() bool { return d.is(saluTrait) }

// IsVALU reports whether the opcode runs on the vector ALU. A load into LDS counts as one too.
func (d *Desc) IsVALU() bool { return d.is(valuTrait) }

// IsSOP1 reports whether the opcode is a scalar operation with one source.
func (d *Desc) IsSOP1() bool { return d.is(sop1Trait) }

// IsSOP2 reports whether the opcode is a scalar operation with two sources.
func (d *Desc) IsSOP2() bool { return d.is(sop2Trait) }

// IsSOPC reports whether the opcode is a scalar compare.
func (d *Desc) IsSOPC() bool { return d.is(sopcTrait) }

// IsSOPK reports whether the opcode is a scalar operation with a 16-bit constant.
func (d *Desc) IsSOPK() bool { return d.is(sopkTrait) }

// IsSOPP reports whether the opcode is a branch, a wait or other program control.
func (d *Desc) IsSOPP() bool { return d.is(soppTrait) }

// IsVOP1 reports whether the opcode has the 32-bit vector encoding with one source.
func (d *Desc) IsVOP1() bool { return d.is(vop1Trait) }

// IsVOP2 reports whether the opcode has the 32-bit vector encoding with two sources.
func (d *Desc) IsVOP2() bool { return d.is(vop2Trait) }

// IsVOPC reports whether the opcode has the 32-bit encoding of a vector compare.
func (d *Desc) IsVOPC() bool { return d.is(vopcTrait) }

// IsVOP3 reports whether the opcode has the 64-bit vector encoding.
func (d *Desc) IsVOP3() bool { return d.is(vop3Trait) }

// IsVOP3P reports whether the opcode has the packed vector encoding.
func (d *Desc) IsVOP3P() bool { return d.is(vop3pTrait) }

// IsVOPD reports whether the opcode is a pair of dual-issued operations.
func (d *Desc) IsVOPD() bool { return d.is(vopdTrait) }

// IsVINTRP reports whether the opcode interpolates a parameter from LDS, before GFX11.
func (d *Desc) IsVINTRP() bool { return d.is(vintrpTrait) }

// IsVINTERP reports whether the opcode interpolates a parameter from VGPRs, from GFX11 on.
func (d *Desc) IsVINTERP() bool { return d.is(vinterpTrait) }

// IsSDWA reports whether the opcode selects bytes or words of its operands.
func (d *Desc) IsSDWA() bool { return d.is(sdwaTrait) }

// IsDPP reports whether the opcode reads its first source from another lane.
func (d *Desc) IsDPP() bool { return d.is(dppTrait) }

// IsSMEM reports whether the opcode is a scalar memory operation.
func (d *Desc) IsSMEM() bool { return d.is(smemTrait) }

// IsMUBUF reports whether the opcode is an untyped buffer operation.
func (d *Desc) IsMUBUF() bool { return d.is(mubufTrait) }

// IsMTBUF reports whether the opcode is a typed buffer operation.
func (d *Desc) IsMTBUF() bool { return d.is(mtbufTrait) }

// IsMIMG reports whether the opcode is an image operation before GFX12.
func (d *Desc) IsMIMG() bool { return d.is(mimgTrait) }

// IsFLAT reports whether the opcode is a flat, global or scratch operation.
func (d *Desc) IsFLAT() bool { return d.is(flatTrait) }

// IsGlobal reports whether the opcode is a flat operation on global memory only.
func (d *Desc) IsGlobal() bool { return d.is(flatGlobalTrait) }

// IsScratch reports whether the opcode is a flat operation on scratch memory only.
func (d *Desc) IsScratch() bool { return d.is(flatScratchTrait) }

// IsDS reports whether the opcode is an LDS or GDS operation.
func (d *Desc) IsDS() bool { return d.is(dsTrait) }

// IsLDSDirect reports whether the opcode is a parameter or direct load from LDS.
func (d *Desc) IsLDSDirect() bool { return d.is(ldsDirectTrait) }

// IsExport reports whether the opcode is an export.
func (d *Desc) IsExport() bool { return d.is(exportTrait) }

// IsTranscendental reports whether the opcode runs on the transcendental unit.
func (d *Desc) IsTranscendental() bool { return d.is(transcendentalTrait) }

// IsAccumulatorMove reports whether the opcode moves a value to, from or between AGPRs.
func (d *Desc) IsAccumulatorMove() bool { return d.is(accumulatorMoveTrait) }

// IsDGEMM reports whether the opcode multiplies matrices of 64-bit floats.
func (d *Desc) IsDGEMM() bool { return d.is(dgemmTrait) }

// IsDOT reports whether the opcode is a dot product.
func (d *Desc) IsDOT() bool { return d.is(dotTrait) }

// IsWMMA reports whether the opcode is a dense RDNA matrix multiplication.
func (d *Desc) IsWMMA() bool { return d.is(wmmaTrait) }

// IsSWMMAC reports whether the opcode is a sparse RDNA matrix multiplication.
func (d *Desc) IsSWMMAC() bool { return d.is(swmmacTrait) }

// IsPacked reports whether the opcode works on two values per operand.
func (d *Desc) IsPacked() bool { return d.is(packedTrait) }

// IsTrue16 reports whether the opcode is a 16-bit operation in its encoding from GFX11 on.
func (d *Desc) IsTrue16() bool { return d.is(true16Trait) }

// IsCompare reports whether the opcode is a compare.
func (d *Desc) IsCompare() bool { return d.is(compareTrait) }

// IsInlineAsm reports whether the opcode stands for inline assembly in MIR.
func (d *Desc) IsInlineAsm() bool { return d.code == op.INLINEASM || d.code == op.INLINEASM_BR }

// IsCommutable reports whether the opcode may exchange its first two sources, perhaps by taking its [Reversed]
// opcode.
func (d *Desc) IsCommutable() bool { return d.is(commutableTrait) }

// IsConvertibleToThreeAddress reports whether the opcode has a form whose result is not tied to a source.
func (d *Desc) IsConvertibleToThreeAddress() bool { return d.is(toThreeAddressTrait) }

// IsRematerializable reports whether the opcode may be computed again instead of being spilled.
func (d *Desc) IsRematerializable() bool { return d.is(rematerializableTrait) }

// IsConvergent reports whether the opcode depends on which other lanes are active.
func (d *Desc) IsConvergent() bool { return d.is(convergentTrait) }

// IsNeverUniform reports whether the opcode may give each lane its own result from uniform sources.
func (d *Desc) IsNeverUniform() bool { return d.is(neverUniformTrait) }

// IgnoresTiedSource reports whether the opcode never reads the source that is tied to its result.
func (d *Desc) IgnoresTiedSource() bool { return d.is(tiedSourceUnreadTrait) }

// HasFPClamp reports whether the opcode can clamp a floating-point result.
func (d *Desc) HasFPClamp() bool { return d.is(fpClampTrait) }

// HasIntClamp reports whether the opcode can saturate an integer result.
func (d *Desc) HasIntClamp() bool { return d.is(intClampTrait) }

// ClampsLow reports whether the opcode can clamp its result, or the low half of a packed one.
func (d *Desc) ClampsLow() bool { return d.is(clampLowTrait) }

// ClampsHigh reports whether the opcode can clamp the high half of its result.
func (d *Desc) ClampsHigh() bool { return d.is(clampHighTrait) }

// HasVOP3OpSel reports whether the opcode is a VOP3 operation that selects halves of its operands.
func (d *Desc) HasVOP3OpSel() bool { return d.is(vop3OpSelTrait) }

// UsesFPDPRounding reports whether the opcode rounds by the mode for 64-bit and 16-bit floats.
func (d *Desc) UsesFPDPRounding() bool { return d.is(fpDPRoundingTrait) }

// IsSOPKUnsigned reports whether the opcode zero-extends its 16-bit constant.
func (d *Desc) IsSOPKUnsigned() bool { return d.is(sopkUnsignedTrait) }

// IsFixedSize reports whether the opcode has a size that does not depend on its operands.
func (d *Desc) IsFixedSize() bool { return d.is(fixedSizeTrait) }

// IsVariadic reports whether the opcode takes any number of operands.
func (d *Desc) IsVariadic() bool { return d.is(variadicTrait) }

// IsMeta reports whether the opcode emits no code, like a debug value.
func (d *Desc) IsMeta() bool { return d.is(metaTrait) }

// NeedsWQM reports whether the opcode needs whole-quad mode.
func (d *Desc) NeedsWQM() bool { return d.is(wqmTrait) }

// DisablesWQM reports whether the opcode must not run in whole-quad mode.
func (d *Desc) DisablesWQM() bool { return d.is(disableWQMTrait) }

// MayLoad reports whether the opcode may read memory.
func (d *Desc) MayLoad() bool { return d.is(loadTrait) }

// MayStore reports whether the opcode may write memory.
func (d *Desc) MayStore() bool { return d.is(storeTrait) }

// HasSideEffects reports whether the opcode has effects that its operands do not show.
func (d *Desc) HasSideEffects() bool { return d.is(sideEffectsTrait) }

// IsAtomicReturn reports whether the opcode is an atomic that returns the old value.
func (d *Desc) IsAtomicReturn() bool { return d.is(atomicReturnTrait) }

// IsFPAtomic reports whether the opcode is a floating-point atomic.
func (d *Desc) IsFPAtomic() bool { return d.is(fpAtomicTrait) }

// IsScalarStore reports whether the opcode stores through the scalar cache.
func (d *Desc) IsScalarStore() bool { return d.is(scalarStoreTrait) }

// IsScalarBuffer reports whether the opcode is a scalar memory operation through a buffer descriptor.
func (d *Desc) IsScalarBuffer() bool { return d.is(scalarBufferTrait) }

// IsGather4 reports whether the opcode gathers one component of four texels.
func (d *Desc) IsGather4() bool { return d.is(gather4Trait) }

// IsGWS reports whether the opcode is a global wave sync operation.
func (d *Desc) IsGWS() bool { return d.is(gwsTrait) }

// IsAlwaysGDS reports whether the opcode uses GDS whatever its operands say.
func (d *Desc) IsAlwaysGDS() bool { return d.is(alwaysGDSTrait) }

// IsSpill reports whether the opcode is a pseudo-instruction that saves or restores a register.
func (d *Desc) IsSpill() bool { return d.is(spillTrait) }

// UsesVMCount reports whether the opcode counts on a vector memory counter.
func (d *Desc) UsesVMCount() bool { return d.is(vmCountTrait) }

// UsesLGKMCount reports whether the opcode counts on the counter for LDS, GDS, constants and messages.
func (d *Desc) UsesLGKMCount() bool { return d.is(lgkmCountTrait) }

// IsBranch reports whether the opcode is a branch.
func (d *Desc) IsBranch() bool { return d.is(branchTrait) }

// IsIndirectBranch reports whether the opcode branches to an address in registers.
func (d *Desc) IsIndirectBranch() bool { return d.is(indirectBranchTrait) }

// IsCall reports whether the opcode is a call.
func (d *Desc) IsCall() bool { return d.is(callTrait) }

// IsReturn reports whether the opcode ends its function or the program.
func (d *Desc) IsReturn() bool { return d.is(returnsTrait) }

// IsTerminator reports whether the opcode belongs at the end of its block.
func (d *Desc) IsTerminator() bool { return d.is(terminatorTrait) }

// NeverFallsThrough reports whether the opcode never continues with the next instruction.
func (d *Desc) NeverFallsThrough() bool { return d.is(barrierTrait) }

// IsScalarUnit reports whether the opcode runs once per wave: on the scalar ALU or the scalar cache.
func (d *Desc) IsScalarUnit() bool { return d.IsSALU() || d.IsSMEM() }

// IsBuffer reports whether the opcode is a vector buffer operation, typed or not.
func (d *Desc) IsBuffer() bool { return d.isAny(bufferTraits&math.MaxUint64, bufferTraits>>64) }

// IsImage reports whether the opcode is an image operation of any generation.
func (d *Desc) IsImage() bool { return d.isAny(imageTraits&math.MaxUint64, imageTraits>>64) }

// IsVMEM reports whether the opcode is a buffer, image, flat, global or scratch operation.
func (d *Desc) IsVMEM() bool { return d.isAny(vmemTraits&math.MaxUint64, vmemTraits>>64) }

// IsSegmentSpecificFLAT reports whether the opcode is a global or a scratch operation.
func (d *Desc) IsSegmentSpecificFLAT() bool { return d.IsGlobal() || d.IsScratch() }

// IsLDSTransfer reports whether the opcode moves data between memory and LDS without passing through VGPRs.
func (d *Desc) IsLDSTransfer() bool { return d.IsVMEM() && d.IsVALU() }

// IsAtomic reports whether the opcode is an atomic, returning or not.
func (d *Desc) IsAtomic() bool {
	// LLVM gives a plain store to LDS the same flag.
	return d.IsAtomicReturn() || d.is(atomicNoReturnTrait) && (d.MayLoad() || !d.IsDS())
}

// IsMFMA reports whether the opcode is a CDNA matrix multiplication, dense or sparse.
func (d *Desc) IsMFMA() bool { return d.is(maiTrait) && !d.IsAccumulatorMove() }

// IsXDL reports whether the opcode runs on the target's dense matrix cores, as opposed to its SGEMM and DGEMM paths.
func (d *Desc) IsXDL(t *Target) bool {
	return d.IsMFMA() && !d.IsDGEMM() && (d.is(xdlTrait) || !t.Has(feature.GFX940Insts))
}

// IsSGPRSpill reports whether the opcode saves or restores a scalar register.
func (d *Desc) IsSGPRSpill() bool { return d.IsSpill() && !d.IsVALU() }

// IsVGPRSpill reports whether the opcode saves or restores a vector register.
func (d *Desc) IsVGPRSpill() bool { return d.IsSpill() && d.IsVALU() }

// OnlyComputes reports whether the opcode is sure to do nothing but read and write registers: it raises no counter,
// waits for none, and leaves control alone.
func (d *Desc) OnlyComputes() bool {
	if d.IsVALU() {
		return !d.MayLoad() && !d.MayStore() && !d.IsVMEM() && !d.IsVINTERP() && !d.IsLDSDirect()
	}
	return d.IsSOP2() || d.IsSOPC() || d.IsSOP1() && !d.HasSideEffects() && !d.IsCall() && !d.IsTerminator() && d.NumResults() > 0
}
