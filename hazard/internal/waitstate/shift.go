package waitstate

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

const vgprsPerBlock, numVGPRs = 8, 256

func shift64Rule() *diag.Rule {
	return &diag.Rule{
		ID: "hazard/shift64-amount", Targets: gfx90a.String(), Source: fromLLVM,
		Why: "A 64-bit shift goes wrong when its amount is in the last VGPR of a block of eight and the next is not allocated.",
		Example: diag.Example{
			Processor: "gfx90a",
			Bad:       "v_lshrrev_b64 v[4:5], v15, v[2:3]",
			Good:      "v_mov_b32 v4, v15\nv_lshrrev_b64 v[4:5], v4, v[2:3]",
		},
	}
}

// checkShifts finds the 64-bit shifts that gfx90a gets wrong. No wait cures them.
func checkShifts(f *amdgpu.Function, opts Options) []diag.Finding {
	if familyOf(f.Target) != gfx90a {
		return nil
	}
	var findings []diag.Finding
	var used *vgprUse
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Op != op.V_LSHLREV_B64_e64 && in.Op != op.V_LSHRREV_B64_e64 && in.Op != op.V_ASHRREV_I64_e64 {
				continue
			}
			amount := in.Arg(arg.Src0).Reg()
			next := amount.Number() + 1
			if amount.Bank() != amdgpu.VGPRBank || next%vgprsPerBlock != 0 || opts.skips(rules().shift64, in.Pos) {
				continue
			}
			if used == nil {
				used = findVGPRUse(f)
			}
			if next < numVGPRs && used.named[next] {
				continue
			}
			basis := diag.Established
			if next < min(used.allocated, numVGPRs) {
				basis = diag.LLVMOnly
			}
			findings = append(findings, diag.Finding{
				Rule: rules().shift64, Severity: opts.Profile.Severity(basis), At: in.Label(amount, "the amount"),
				Message: fmt.Sprintf("amount of a 64-bit shift is in %s, the last VGPR of its block, and the next is unused", amount),
				Cure:    "no wait helps: move the amount to a VGPR that is not the last of a block of eight",
			})
		}
	}
	return findings
}

// vgprUse is the VGPRs that a function may touch, and how many the hardware is known to allocate for it.
type vgprUse struct {
	named     [numVGPRs]bool
	allocated int
}

func findVGPRUse(f *amdgpu.Function) *vgprUse {
	use := &vgprUse{}
	if f.Descriptor != nil {
		use.allocated = f.Descriptor.VGPRs
	}
	name := func(first, count int) {
		for number := first; number < min(first+count, numVGPRs); number++ {
			use.named[number] = true
		}
		use.allocated = max(use.allocated, first+count)
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if b.Insts[i].Desc().IsCall() {
				name(0, numVGPRs)
			}
			for _, o := range b.Insts[i].Args {
				if r := o.Reg(); r.Bank() == amdgpu.VGPRBank {
					name(r.Number(), r.Dwords())
				}
			}
		}
	}
	return use
}
