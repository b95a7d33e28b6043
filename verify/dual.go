package verify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

func (c *checker) checkDualIssue() {
	if c.d.IsVOPD3() && slices.ContainsFunc(c.in.Args, func(o amdgpu.Operand) bool { return o.Mods&amdgpu.Abs != 0 }) {
		c.errorf(&modifierRule, "a dual-issued operation cannot take an absolute value").cure("issue the operations apart")
	}
	switch conflict, found := c.t.DualConflict(c.in); {
	case !found:
	case conflict.Port >= 0:
		c.errorf(&dualIssueRule, "both operations read src%d from one VGPR bank: %s and %s are equal modulo %d",
			conflict.Port, conflict.X, conflict.Y, conflict.Banks).
			on(conflict.Y.Operand()).cure("exchange the sources of one operation, renumber a register, or issue the operations apart")
	case conflict.Banks == 0:
		c.errorf(&dualIssueRule, "the two results overlap: they are %s and %s", conflict.X, conflict.Y).
			on(conflict.Y.Operand()).cure("renumber one result")
	default:
		c.errorf(&dualIssueRule, "of the two results, one must be an even and one an odd VGPR, but they are %s and %s", conflict.X, conflict.Y).
			on(conflict.Y.Operand()).cure("renumber one result, or issue the operations apart")
	}
}
