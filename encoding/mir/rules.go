package mir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// allModifiers is the largest value of a srcN_modifiers operand, whose bits are those of amdgpu.Modifiers.
const allModifiers = int64(amdgpu.SignExtend<<1 - 1)

var modifiersRule = diag.Rule{
	ID:      "verify/mir-modifiers",
	Why:     "In MIR, a source that takes modifiers has a small constant before it that holds them, even when it is 0.",
	Targets: "all",
	Source:  "LLVM's instruction definitions",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "$vgpr0 = V_SQRT_F32_e64 $vgpr1, 0, 0, implicit $mode, implicit $exec",
		Good: "$vgpr0 = V_SQRT_F32_e64 0, $vgpr1, 0, 0, implicit $mode, implicit $exec",
	},
}

var typeRule = diag.Rule{
	ID:      "verify/mir-type",
	Why:     "A virtual register that has a type in place of a class is as wide as its type, and a copy keeps the width.",
	Targets: "all",
	Source:  "LLVM 22's machine verifier",
	Example: diag.Example{Processor: "gfx900", IsMIR: true, Bad: "%0:_(s64) = COPY $vgpr2", Good: "%0:_(s32) = COPY $vgpr2"},
}

// Rules returns the rules that the reader checks, since the IR cannot hold what breaks them.
func Rules() []*diag.Rule { return []*diag.Rule{&modifiersRule, &typeRule} }

func (r *reader) reportModifiers(pos diag.Pos, d *amdgpu.Desc, source *amdgpu.OperandSpec) {
	if last := len(r.findings) - 1; last >= 0 && r.findings[last].At.Pos == pos {
		return
	}
	r.findings = append(r.findings, diag.Finding{
		Rule: &modifiersRule, Severity: diag.SeverityError, At: diag.Label{Pos: pos},
		Message: fmt.Sprintf("%s takes a constant of modifiers and then a source for %s", d.Code(), source.Name),
		Cure:    "write 0 before a source that has no modifiers",
	})
}

// checkTypedCopy compares a physical register with a virtual one that has only a scalar type.
func (r *reader) checkTypedCopy(in *amdgpu.Inst) {
	for i, o := range lo.Slice(in.Args, 0, 2) {
		if !o.Reg().IsVirtual() || len(in.Args) < 2 || !in.Args[1-i].Reg().IsPhysical() {
			continue
		}
		v, other := &r.virtuals[o.Reg().Number()], in.Args[1-i].Reg()
		if v.class != amdgpu.NoClass || v.spelling == nil {
			continue
		}
		// A condition has one bit, wherever it is kept.
		if bits, err := strconv.Atoi(strings.TrimPrefix(v.spelling.lowLevelType, "s")); err == nil && bits != other.Bits() && bits != 1 {
			r.findings = append(r.findings, diag.Finding{
				Rule: &typeRule, Severity: diag.SeverityError, At: diag.Label{Pos: in.Pos},
				Message: fmt.Sprintf("%s has %d bits, but the other side of the copy has the type s%d", other, other.Bits(), bits),
				Cure:    "copy a register of the type's width",
			})
		}
	}
}
