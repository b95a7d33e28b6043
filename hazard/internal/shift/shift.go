// Package shift finds the 64-bit shifts that CDNA 2 and later get wrong, which no wait cures.
package shift

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

const vgprsPerBlock, numVGPRs = 8, 256

var rule = &diag.Rule{
	ID:      "hazard/shift64-amount",
	Why:     "A 64-bit shift goes wrong when its amount is in the last VGPR of a block of eight and the next is not allocated.",
	Targets: "gfx90a, gfx942, gfx950",
	Source:  "LLVM 22's hazard recognizer, measured with llc; llvm-project pull request 183839 for gfx942 and gfx950",
	Example: diag.Example{
		Processor: "gfx90a",
		Bad:       "v_lshrrev_b64 v[4:5], v15, v[2:3]",
		Good:      "v_mov_b32 v4, v15\nv_lshrrev_b64 v[4:5], v4, v[2:3]",
	},
}

// Pass returns the rule as a pass.
func Pass() pass.Pass {
	return pass.Pass{Rules: rules, RulesFor: rulesFor, Check: check, Repair: repair}
}

func rules() []*diag.Rule { return []*diag.Rule{rule} }

func rulesFor(t *amdgpu.Target, code op.Code) []*diag.Rule {
	if !isAffected(t) || !isShift(code) {
		return nil
	}
	return rules()
}

func isAffected(t *amdgpu.Target) bool { return t.Has(feature.GFX90AInsts) && t.Generation() == 9 }

func isShift(code op.Code) bool {
	return code == op.V_LSHLREV_B64_e64 || code == op.V_LSHRREV_B64_e64 || code == op.V_ASHRREV_I64_e64
}

func check(p *flow.Prepared, opts pass.Options) (findings []pass.Finding) {
	if !isAffected(p.Function.Target) || !slices.ContainsFunc(p.Census().Opcodes, isShift) {
		return nil
	}
	for s := range faults(p.Function, opts) {
		amount := s.Arg(arg.Src0).Reg()
		f := engine.Breach(rule, s.severity, s.Inst, amount, "the amount")
		f.Message = fmt.Sprintf("amount of a 64-bit shift is in %s, the last VGPR of its block, and the next is unused", amount)
		f.Cure = "no wait helps: move the amount to a VGPR that is not the last of a block of eight"
		findings = append(findings, f)
	}
	return findings
}

// repair moves the amounts of faulty shifts in a compiler's function.
// In assembly the registers are the author's choice, and stay.
func repair(p *flow.Prepared, opts pass.Options) (edits int, err error) {
	f := p.Function
	if !f.IsMIR {
		return 0, nil
	}
	var plan edit.Plan
	for s := range faults(f, opts) {
		if s.severity == diag.SeverityError && s.Arg(arg.VDst).Reg().IsPhysical() {
			s.moveAmount(f, &plan)
			edits++
		}
	}
	edits += plan.Len()
	plan.Apply(f)
	return edits, nil
}

type fault struct {
	*amdgpu.Inst
	block, index int
	severity     diag.Severity
}

func faults(f *amdgpu.Function, opts pass.Options) iter.Seq[fault] {
	return func(yield func(fault) bool) {
		if !isAffected(f.Target) {
			return
		}
		use := sync.OnceValue(func() *vgprUse { return findVGPRUse(f) })
		for block, b := range f.Blocks {
			for i := nextShift(b.Insts, 0); i < len(b.Insts); i = nextShift(b.Insts, i+1) {
				next, last := afterAmount(&b.Insts[i])
				if !last || next < numVGPRs && use().named[next] {
					continue
				}
				severity := opts.Profile.Severity(basis(f.Target, next < min(use().allocated, numVGPRs)))
				if severity != diag.SeverityOff && !opts.Skips(rule, &b.Insts[i]) && !yield(fault{&b.Insts[i], block, i, severity}) {
					return
				}
			}
		}
	}
}

// nextShift returns the position of the first 64-bit shift from i on, or the number of instructions.
func nextShift(insts []amdgpu.Inst, i int) int {
	for i < len(insts) && !isShift(insts[i].Op) {
		i++
	}
	return i
}

// afterAmount returns the number of the VGPR after a 64-bit shift's amount, and whether that starts a block.
func afterAmount(in *amdgpu.Inst) (next int, startsBlock bool) {
	amount := in.Arg(arg.Src0).Reg()
	next = amount.Number() + 1
	return next, amount.Bank() == amdgpu.VGPRBank && next%vgprsPerBlock == 0
}

// basis weighs an unused next VGPR. LLVM avoids it even where it is allocated, and LLVM 22 only on gfx90a.
func basis(t *amdgpu.Target, allocated bool) diag.Basis {
	switch inLLVM22 := !t.Has(feature.GFX940Insts); {
	case inLLVM22 && allocated:
		return diag.LLVMOnly
	case inLLVM22:
		return diag.Established
	case allocated:
		return diag.Suspected
	}
	return diag.Documented
}

// moveAmount takes the amount through the result, whose low half is even. If that would destroy the value to be
// shifted, it swaps with the first VGPRs for the time of the shift.
func (s fault) moveAmount(f *amdgpu.Function, plan *edit.Plan) {
	amount, result := s.Arg(arg.Src0).Reg(), s.Arg(arg.VDst).Reg()
	if !result.Overlaps(s.Arg(arg.Src1).Reg()) {
		low := result.Slice(0, 1).Operand()
		plan.Insert(s.block, s.index, f.Build(op.V_MOV_B32_e32, low, s.Arg(arg.Src0)))
		s.SetArg(arg.Src0, low)
		return
	}
	from, to := amount, amdgpu.VGPR(0, 1)
	switch {
	case result.Overlaps(amount):
		from, to = result, amdgpu.VGPR(0, 2)
		s.SetArg(arg.VDst, to.Operand())
		s.SetArg(arg.Src1, to.Operand())
	case result.Overlaps(to):
		to = amdgpu.VGPR(2, 1)
	}
	s.SetArg(arg.Src0, to.Slice(to.Dwords()-1, 1).Operand())
	for i := range to.Dwords() {
		// Either may hold nothing, which MIR has to say.
		a, b := from.Slice(i, 1).Operand(), to.Slice(i, 1).Operand()
		swap := f.NewInst(op.V_SWAP_B32, a, b, b.With(amdgpu.Undef), a.With(amdgpu.Undef))
		plan.Insert(s.block, s.index, swap)
		plan.Insert(s.block, s.index+1, swap.Clone())
	}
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
			if in := &b.Insts[i]; in.Desc().IsCall() && !in.Is(amdgpu.Local) {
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
