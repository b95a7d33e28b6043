package mir

import (
	"fmt"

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

// Rules returns the rules that the reader checks, since the IR cannot hold what breaks them.
func Rules() []*diag.Rule { return []*diag.Rule{&modifiersRule} }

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
