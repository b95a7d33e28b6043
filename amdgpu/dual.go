package amdgpu

import (
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A DualConflict is two registers that the halves of a dual-issued pair cannot use together.
type DualConflict struct {
	X, Y Reg
	// Port is which source they are, or -1 for the results.
	Port int
	// Banks is how many banks of VGPRs lie behind the port, or 0 if the registers need only be apart.
	Banks int
}

// DualConflict returns the first conflict between the halves of a dual-issued pair, if there is one.
func (t *Target) DualConflict(in *Inst) (DualConflict, bool) {
	d := in.Desc()
	resultBanks, portBanks := 2, [...]int{4, 4, 2}
	if d.IsVOPD3() {
		resultBanks, portBanks[2] = 0, 4
	}
	if x, y := in.Arg(arg.VDstX).Reg(), in.Arg(arg.VDstY).Reg(); x.Overlaps(y) || shareBank(x, y, resultBanks) {
		return DualConflict{x, y, -1, resultBanks}, true
	}
	xs, ys := dualPorts(in, arg.Src0X, arg.Src1X, arg.Src2X), dualPorts(in, arg.Src0Y, arg.Src1Y, arg.Src2Y)
	for port, banks := range portBanks {
		x, y := xs[port], ys[port]
		if shareBank(x, y, banks) && (x != y || !t.HasExtra(feature.DualSourcesMayBeEqual)) &&
			(!t.HasExtra(feature.DualMovesShareBanks) || !d.isDualMove()) {
			return DualConflict{x, y, port, banks}, true
		}
	}
	return DualConflict{}, false
}

// dualPorts returns the sources of one half by the port that reads them.
func dualPorts(in *Inst, src0, src1, src2 arg.Name) [3]Reg {
	if d := in.Desc(); d.isAddendOfFMAMK(d.Index(src1)) {
		return [...]Reg{in.Arg(src0).Reg(), NoReg, in.Arg(src1).Reg()}
	}
	return [...]Reg{in.Arg(src0).Reg(), in.Arg(src1).Reg(), in.Arg(src2).Reg()}
}

// isAddendOfFMAMK reports whether a second source follows the constant by which the first is multiplied.
func (d *Desc) isAddendOfFMAMK(i int) bool {
	return i > 0 && d.Operands()[i-1].Constants == LiteralOnlyConstants && d.Operands()[i-1].class == 0
}

func shareBank(a, b Reg, banks int) bool {
	if banks == 0 || a.Bank() != VGPRBank || b.Bank() != VGPRBank {
		return false
	}
	distance := (b.Number() - a.Number()) & (banks - 1)
	return distance < a.Dwords() || banks-distance < b.Dwords()
}

func (d *Desc) isDualMove() bool {
	x, _ := d.Related(DualX)
	y, _ := d.Related(DualY)
	return x == op.V_MOV_B32_e32 && y == x
}
