package edit

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// SetVGPRMSBs inserts s_set_vgpr_msb where an instruction would not reach its VGPRs. Before control leaves a block, it
// restores what the code had set there. It does nothing on a target whose operands encode the whole number.
//
// Where the code's own setting depends on the path, it cannot be restored, and [flow.UnreachedVGPRs] shows what is left.
func SetVGPRMSBs(f *amdgpu.Function) {
	if !f.Target.Has(feature.With1024AddressableVGPRs) {
		return
	}
	s := msbSetter{f: f}
	for at, own := range flow.Prepare(f).VGPRMSBs() {
		if at.Index == 0 {
			s.current = own
		}
		if own.Mask == math.MaxUint8 {
			s.visit(at, own)
		}
		if insts := f.Blocks[at.Block].Insts; int(at.Index) < len(insts) {
			s.current, _ = flow.VGPRMSBsAfter(f.Target, &insts[at.Index], s.current)
		}
	}
	s.plan.Apply(f)
}

type msbSetter struct {
	f       *amdgpu.Function
	plan    Plan
	current amdgpu.VGPRMSBs // with the instructions that are planned
}

// visit makes the setting right for what stands at a site, given what the code itself has set.
func (s *msbSetter) visit(at flow.Site, own amdgpu.VGPRMSBs) {
	rest := s.f.Blocks[at.Block].Insts[at.Index:]
	if len(rest) == 0 || s.needsOwnSetting(&rest[0]) {
		if !s.current.Satisfies(own) && (len(rest) == 0 || rest[0].Op != op.S_ENDPGM) {
			s.set(at, own.Bits)
		} else if len(rest) > 0 && rest[0].Op == op.S_ENDPGM {
			s.current = own
		}
		return
	}
	if needed, _ := rest[0].NeededVGPRMSBs(); !s.current.Satisfies(needed) {
		s.set(at, s.servingLongest(rest))
	}
}

func (s *msbSetter) needsOwnSetting(in *amdgpu.Inst) bool {
	_, isSetter := flow.VGPRMSBsAfter(s.f.Target, in, s.current)
	return isSetter || in.Desc().IsTerminator() || in.Desc().IsCall() || in.Desc().IsInlineAsm()
}

// servingLongest returns the setting that suits the first instruction and as many as possible of those after it.
func (s *msbSetter) servingLongest(insts []amdgpu.Inst) uint8 {
	var all amdgpu.VGPRMSBs
	for i := 0; i < len(insts) && all.Mask != math.MaxUint8 && !s.needsOwnSetting(&insts[i]); i++ {
		needed, _ := insts[i].NeededVGPRMSBs()
		if (all.Bits^needed.Bits)&all.Mask&needed.Mask != 0 {
			break
		}
		all = amdgpu.VGPRMSBs{Bits: all.Bits | needed.Bits, Mask: all.Mask | needed.Mask}
	}
	return all.Bits
}

func (s *msbSetter) set(at flow.Site, bits uint8) {
	block, index := int(at.Block), int(at.Index)
	insts := s.f.Blocks[block].Insts
	// The hardware loses an s_set_vgpr_msb straight after an s_setreg_imm32_b32, which may end the block before.
	if first := beforePrefixes(insts, index); first > 0 && setsConstant(insts[:first]) ||
		first == 0 && block > 0 && setsConstant(s.f.Blocks[block-1].Insts) {
		s.plan.Insert(block, index, s.f.NewInst(op.S_NOP, amdgpu.Imm(0)))
	}
	s.plan.Insert(block, index, s.f.NewInst(op.S_SET_VGPR_MSB, amdgpu.Imm(int64(s.current.Bits)<<8|int64(bits))))
	s.current = amdgpu.VGPRMSBs{Bits: bits, Mask: math.MaxUint8}
}

// setsConstant reports whether the last instruction that the hardware sees writes a constant to a hardware register.
func setsConstant(insts []amdgpu.Inst) bool {
	for i := len(insts) - 1; i >= 0; i-- {
		if d := insts[i].Desc(); EmitsCode(&insts[i]) {
			return d.IsSOPK() && d.Has(arg.Imm)
		}
	}
	return false
}
