package verify

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A dualHalf holds the registers of one operation of a dual-issued pair, by the port that reads them.
type dualHalf struct {
	result  amdgpu.Reg
	sources [3]amdgpu.Reg
}

// portBanks is how many banks of VGPRs lie behind each source port. The two halves must use different ones.
var portBanks = [3]int{4, 4, 2}

func (c *checker) checkDualIssue() {
	if c.isIncompleteTarget() {
		return // its pairing rules differ, and the target is reported as incomplete
	}
	x := c.dualHalf(arg.VDstX, arg.Src0X, arg.Src1X, arg.Src2X)
	y := c.dualHalf(arg.VDstY, arg.Src0Y, arg.Src1Y, arg.Src2Y)
	if shareBank(x.result, y.result, 2) {
		c.errorf(&dualIssueRule, "of the two results, one must be an even and one an odd VGPR, but they are %s and %s", x.result, y.result).
			on(y.result.Operand()).cure("renumber one result, or issue the operations apart")
		return
	}
	for port, banks := range portBanks {
		if a, b := x.sources[port], y.sources[port]; shareBank(a, b, banks) && !c.isDualMove() {
			c.errorf(&dualIssueRule, "both operations read src%d from one VGPR bank: %s and %s are equal modulo %d", port, a, b, banks).
				on(b.Operand()).cure("exchange the sources of one operation, renumber a register, or issue the operations apart")
		}
	}
}

func (c *checker) dualHalf(result, src0, src1, src2 arg.Name) dualHalf {
	in := c.in
	half := dualHalf{in.Arg(result).Reg(), [...]amdgpu.Reg{in.Arg(src0).Reg(), in.Arg(src1).Reg(), in.Arg(src2).Reg()}}
	if i := c.d.Index(src1); i > 0 && c.d.Operands()[i-1].Constants == amdgpu.LiteralOnlyConstants {
		// fmamk multiplies by its constant, so its second register is the addend.
		half.sources[1], half.sources[2] = amdgpu.NoReg, half.sources[1]
	}
	return half
}

func shareBank(a, b amdgpu.Reg, banks int) bool {
	return a.Bank() == amdgpu.VGPRBank && b.Bank() == amdgpu.VGPRBank && a.Number()%banks == b.Number()%banks
}

// isDualMove reports whether both operations are moves on a target that then reads the second through another port.
func (c *checker) isDualMove() bool {
	x, _ := c.d.Related(amdgpu.DualX)
	y, _ := c.d.Related(amdgpu.DualY)
	return c.t.HasExtra(feature.DualMovesShareBanks) && x == op.V_MOV_B32_e32 && y == x
}
