package flow

import (
	"iter"
	"math"
	"math/bits"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// VGPRMSBs yields each place before an instruction or at the end of a block, in layout order, with what the code
// has set of the high bits of VGPRs there. They are 0 on entry, and after a call.
func (p *Prepared) VGPRMSBs() iter.Seq2[Site, amdgpu.VGPRMSBs] {
	return func(yield func(Site, amdgpu.VGPRMSBs) bool) {
		entries := make([]msbState, len(p.Function.Blocks))
		Forward(p, entries, &msbAnalysis{Prepared: p})
		for block, b := range p.Function.Blocks {
			setting := entries[block].onEntry(block)
			for i := 0; i <= len(b.Insts); i++ {
				if !yield(Site{int32(block), int32(i)}, setting) {
					return
				}
				if i < len(b.Insts) {
					setting, _ = VGPRMSBsAfter(p.Function.Target, &b.Insts[i], setting)
				}
			}
		}
	}
}

// VGPRMSBsAfter returns the setting after an instruction, and whether the instruction writes any of it.
func VGPRMSBsAfter(t *amdgpu.Target, in *amdgpu.Inst, before amdgpu.VGPRMSBs) (after amdgpu.VGPRMSBs, isSetter bool) {
	switch d := in.Desc(); {
	case in.Op == op.S_SET_VGPR_MSB:
		return amdgpu.VGPRMSBs{Bits: uint8(in.Arg(arg.SImm16).Imm()), Mask: math.MaxUint8}, true
	case d.IsCall() && !in.Is(amdgpu.Local):
		return amdgpu.VGPRMSBs{Mask: math.MaxUint8}, true
	case d.IsSOPK():
		return afterSetreg(t, in, before)
	}
	return before, false
}

// afterSetreg follows a write of MODE, whose bits 19:12 are the same setting, with the result's slot lowest.
func afterSetreg(t *amdgpu.Target, in *amdgpu.Inst, before amdgpu.VGPRMSBs) (amdgpu.VGPRMSBs, bool) {
	const modeRegister, firstMSB = 1, 12
	field := in.Arg(arg.SImm16).Imm()
	isConstant := in.Op == op.S_SETREG_IMM32_B32 || in.Op == op.S_SETREG_IMM32_B32_mode
	if !isConstant && in.Op != op.S_SETREG_B32 && in.Op != op.S_SETREG_B32_mode || field&0x3f != modeRegister {
		return before, false
	}
	offset, size := field>>6&0x1f, field>>11&0x1f+1
	value, written := in.Arg(arg.Imm).Imm()<<offset, int64(1<<size-1)<<offset
	if isConstant && t.Has(feature.SetregVGPRMsbFixup) { // this hardware takes those bits whatever the field is
		value, written = in.Arg(arg.Imm).Imm(), -1
	}
	asSetting := func(mode int64) uint8 { return bits.RotateLeft8(uint8(mode>>firstMSB), -2) }
	mask := asSetting(written)
	after := amdgpu.VGPRMSBs{Bits: before.Bits &^ mask, Mask: before.Mask &^ mask}
	if isConstant {
		after = amdgpu.VGPRMSBs{Bits: after.Bits | asSetting(value)&mask, Mask: after.Mask | mask}
	}
	return after, mask != 0
}

type msbState struct {
	amdgpu.VGPRMSBs
	isReached bool
}

func (s *msbState) onEntry(block int) amdgpu.VGPRMSBs {
	switch {
	case !s.isReached:
		return amdgpu.VGPRMSBs{Mask: math.MaxUint8}
	case block == 0: // a loop meets the function's entry
		return amdgpu.VGPRMSBs{Mask: s.Mask &^ s.Bits}
	}
	return s.VGPRMSBs
}

type msbAnalysis struct {
	*Prepared
	current msbState
}

func (a *msbAnalysis) Enter(block int, entry *msbState) {
	a.current = msbState{entry.onEntry(block), entry.isReached || block == 0}
}

func (a *msbAnalysis) Transfer(from Site, end int) {
	insts := a.Function.Blocks[from.Block].Insts[from.Index:end]
	for i := range insts {
		a.current.VGPRMSBs, _ = VGPRMSBsAfter(a.Function.Target, &insts[i], a.current.VGPRMSBs)
	}
}

func (a *msbAnalysis) Join(entry *msbState, _ Edge) bool {
	before := *entry
	if !entry.isReached {
		*entry = a.current
	} else if a.current.isReached {
		entry.Mask &= a.current.Mask &^ (entry.Bits ^ a.current.Bits)
		entry.Bits &= entry.Mask
	}
	return entry.isReached && *entry != before
}

// resolveVGPRMSBs gives each instruction the registers that it really reaches.
func resolveVGPRMSBs(f *amdgpu.Function) {
	if !f.Target.Has(feature.With1024AddressableVGPRs) {
		return
	}
	for at, setting := range Prepare(f).VGPRMSBs() {
		insts := f.Blocks[at.Block].Insts
		if int(at.Index) == len(insts) || setting == (amdgpu.VGPRMSBs{Mask: math.MaxUint8}) {
			continue
		}
		in := &insts[at.Index]
		in.Args = append(f.NewOperands(len(in.Args))[:0], in.Args...) // equal lines of a source may share them
		if !in.ApplyVGPRMSBs(setting) {
			in.Flags |= amdgpu.UnknownVGPRs
		}
	}
}

// UnreachedVGPRs yields the instructions whose registers are not those that s_set_vgpr_msb selects there,
// each with the setting. Code that a reader has made has none.
func UnreachedVGPRs(f *amdgpu.Function) iter.Seq2[*amdgpu.Inst, amdgpu.VGPRMSBs] {
	return func(yield func(*amdgpu.Inst, amdgpu.VGPRMSBs) bool) {
		if !f.Target.Has(feature.With1024AddressableVGPRs) {
			return
		}
		for at, setting := range Prepare(f).VGPRMSBs() {
			insts := f.Blocks[at.Block].Insts
			if int(at.Index) == len(insts) || insts[at.Index].Is(amdgpu.UnknownVGPRs) {
				continue
			}
			in := &insts[at.Index]
			if needed, isPossible := in.NeededVGPRMSBs(); (!isPossible || !setting.Satisfies(needed)) && !yield(in, setting) {
				return
			}
		}
	}
}

// ObeysVGPRMSBs reports whether s_set_vgpr_msb decides which VGPRs a function reaches. In MIR it does so
// only once the compiler has inserted that instruction.
func ObeysVGPRMSBs(f *amdgpu.Function) bool {
	if obeys := f.Target.Has(feature.With1024AddressableVGPRs); !obeys || !f.IsMIR {
		return obeys
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if b.Insts[i].Op == op.S_SET_VGPR_MSB {
				return true
			}
		}
	}
	return false
}
