package annotate

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// Live counts the 32-bit registers that hold a value which may still be read. Special ones, such as VCC, are left out.
type Live struct {
	VGPRs int `json:"live_vgprs"`
	AGPRs int `json:"live_agprs"`
	SGPRs int `json:"live_sgprs"`
}

// An extent is one more than the highest register of each kind.
type extent struct {
	vgprs, agprs, sgprs int
	reserved            int // SGPRs beyond those, for VCC and its kin
}

// namedRegisters returns the extent of the registers that a function's code names.
func namedRegisters(f *amdgpu.Function) (e extent) {
	var regs []amdgpu.Reg
	for _, b := range f.Blocks {
		for i := range b.Insts {
			regs = b.Insts[i].AppendUses(b.Insts[i].AppendDefs(regs[:0], f.Target), f.Target)
			for _, r := range regs {
				switch end := r.Number() + r.Dwords(); {
				case r.Bank() == amdgpu.VGPRBank:
					e.vgprs = max(e.vgprs, end)
				case r.Bank() == amdgpu.AGPRBank:
					e.agprs = max(e.agprs, end)
				case r.IsSGPR():
					e.sgprs = max(e.sgprs, end)
				default:
					e.reserved = max(e.reserved, f.Target.ReservedSGPRs(r))
				}
			}
		}
	}
	return e
}

// usableRegisters returns the extent of the registers that code may use without a change to its descriptor.
func (a *analysis) usableRegisters(named extent) extent {
	d, t := a.Function.Descriptor, a.target
	if d == nil {
		return named
	}
	room, _ := a.Function.SGPRRoom()
	usable := extent{vgprs: d.VGPRs, agprs: d.AGPRs, sgprs: min(d.SGPRs, t.NumSGPRs())}
	if d.Rounded { // then the count includes what is reserved, whether or not the code names it
		usable.sgprs = min(room, usable.sgprs-t.ReservedSGPRs(amdgpu.FlatScratch))
	}
	return extent{vgprs: max(usable.vgprs, named.vgprs), agprs: max(usable.agprs, named.agprs), sgprs: max(usable.sgprs, named.sgprs)}
}

func (a *analysis) countLive(named extent, listsFree bool) {
	liveness, usable := a.TightLiveness(), a.usableRegisters(named)
	counts := make([]Live, len(a.insts))
	for block, b := range a.Function.Blocks {
		for i, live := range liveness.Backward(block) {
			if i == len(b.Insts) {
				continue
			}
			index := a.indices[&b.Insts[i]]
			counts[index] = Live{
				VGPRs: live.Count(amdgpu.VGPR(0, 1), named.vgprs),
				AGPRs: live.Count(amdgpu.AGPR(0, 1), named.agprs),
				SGPRs: live.Count(amdgpu.SGPR(0, 1), named.sgprs),
			}
			in := &a.result.Instructions[index]
			if in.Live = &counts[index]; listsFree {
				in.Free = appendFree([]string{}, live, "v", amdgpu.VGPR, usable.vgprs)
				in.Free = appendFree(in.Free, live, "a", amdgpu.AGPR, usable.agprs)
				in.Free = appendFree(in.Free, live, "s", amdgpu.SGPR, usable.sgprs)
			}
		}
	}
	if slices.ContainsFunc(a.insts, leadsToUnseenCode) {
		a.caveat("every register counts as live at a call, a return or an unread instruction, since the code there may read it")
	}
	// Nothing is read after the end, so whatever is live there is live everywhere.
	if end := slices.IndexFunc(a.insts, func(in *amdgpu.Inst) bool { return in.Op == op.S_ENDPGM }); end >= 0 && !a.Function.IsMIR && counts[end] != (Live{}) {
		a.caveat("the code indexes registers or skips vector instructions, so all registers of that kind count as live throughout")
	}
}

func leadsToUnseenCode(in *amdgpu.Inst) bool {
	d := in.Desc()
	return in.Op == op.Invalid || d.IsCall() || d.IsIndirectBranch() || in.Op == op.S_SETPC_B64_return
}

func appendFree(runs []string, live *flow.RegSet, prefix string, file func(first, count int) amdgpu.Reg, limit int) []string {
	isFree := func(number int) bool {
		return number < limit && file(number, 1) != amdgpu.NoReg && !live.Overlaps(file(number, 1))
	}
	for last := 0; last < limit; last++ {
		if !isFree(last) {
			continue
		}
		first := last
		for isFree(last + 1) {
			last++
		}
		if first == last {
			runs = append(runs, fmt.Sprint(prefix, first))
		} else {
			runs = append(runs, fmt.Sprintf("%s[%d:%d]", prefix, first, last))
		}
	}
	return runs
}
