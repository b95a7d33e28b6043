package machine

import (
	"github.com/siren/siren/amdgpu"
)

// Source codes.
const (
	firstTTMPCode, firstOldTTMPCode, endTTMPCode = 108, 112, 124
	firstConstantCode                            = 128
	wideLiteralCode, literalCode                 = 254, 255
)

// A namedScalar is a special register's code in a range of generations.
type namedScalar struct {
	code                            uint8
	reg                             amdgpu.Reg // at its widest
	hasHighCode                     bool       // whether the next code names its upper half
	firstGeneration, lastGeneration uint8
}

const latest = 0xff

var namedScalars = [...]namedScalar{
	{106, amdgpu.VCC, true, 6, latest},
	{126, amdgpu.EXEC, true, 6, latest},
	{124, amdgpu.M0, false, 6, 10},
	{125, amdgpu.M0, false, 11, latest},
	{125, amdgpu.Null, false, 10, 10},
	{124, amdgpu.Null, false, 11, latest},
	{104, amdgpu.FlatScratch, true, 7, 7},
	{102, amdgpu.FlatScratch, true, 8, 9},
	{104, amdgpu.XNACKMask, true, 8, 9},
	{108, amdgpu.TBA, true, 6, 8},
	{110, amdgpu.TMA, true, 6, 8},
	{230, amdgpu.FlatScratchBase, true, 12, latest},
	{235, amdgpu.SharedBase, false, 9, latest},
	{236, amdgpu.SharedLimit, false, 9, latest},
	{237, amdgpu.PrivateBase, false, 9, latest},
	{238, amdgpu.PrivateLimit, false, 9, latest},
	{239, amdgpu.POPSExitingWaveID, false, 9, latest},
	{251, amdgpu.SrcVCCZ, false, 6, latest},
	{252, amdgpu.SrcEXECZ, false, 6, latest},
	{253, amdgpu.SrcSCC, false, 6, latest},
	{254, amdgpu.LDSDirect, false, 6, latest},
}

func (n *namedScalar) existsOn(t *amdgpu.Target) bool {
	return t.Generation() >= int(n.firstGeneration) && t.Generation() <= int(n.lastGeneration)
}

func firstTTMP(t *amdgpu.Target) int {
	if t.Generation() < 9 {
		return firstOldTTMPCode
	}
	return firstTTMPCode
}

// scalarRegister returns the register that a code names in an operand of a class, or NoReg.
func scalarRegister(t *amdgpu.Target, code int, class amdgpu.RegClass) amdgpu.Reg {
	dwords := max(class.Bits()/32, 1)
	switch {
	case code < t.NumSGPRs():
		return amdgpu.SGPR(code, dwords)
	case code >= firstTTMP(t) && code < endTTMPCode:
		return amdgpu.TTMP(code-firstTTMP(t), dwords)
	}
	for i := range namedScalars {
		n := &namedScalars[i]
		switch {
		case code == int(n.code) && n.existsOn(t):
			return n.fitted(class, dwords)
		case code == int(n.code)+1 && n.hasHighCode && dwords == 1 && n.existsOn(t):
			return n.reg.Slice(1, 1)
		}
	}
	return amdgpu.NoReg
}

// fitted gives a register the width of its operand, if it has that width. If not, verify will say so.
func (n *namedScalar) fitted(class amdgpu.RegClass, dwords int) amdgpu.Reg {
	switch {
	case dwords == 1:
		return n.reg.Resize(1)
	case n.reg == amdgpu.Null && class.Contains(n.reg.Resize(2)):
		return n.reg.Resize(2)
	}
	return n.reg
}

func scalarCode(t *amdgpu.Target, r amdgpu.Reg) (code int, ok bool) {
	switch {
	case r.IsSGPR():
		return r.Number(), r.Number() < t.NumSGPRs()
	case r.IsTTMP():
		return firstTTMP(t) + r.Number(), firstTTMP(t)+r.Number() < endTTMPCode
	}
	first := r.Resize(1)
	for i := range namedScalars {
		if n := &namedScalars[i]; n.reg.Overlaps(first) && n.existsOn(t) {
			if first == n.reg.Resize(1) {
				return int(n.code), true
			}
			return int(n.code) + 1, n.hasHighCode
		}
	}
	return 0, false
}
