package amdgpu

import (
	"strconv"
	"strings"
)

type specialReg struct {
	reg      Reg
	mir, asm string
}

func (r Reg) special() (specialReg, bool) {
	for _, s := range &specialRegs {
		if s.reg == r {
			return s, true
		}
	}
	return specialReg{}, false
}

func (r Reg) prefixes() (asm, mir string) {
	switch {
	case r.Bank() == VGPRBank:
		return "v", "vgpr"
	case r.Bank() == AGPRBank:
		return "a", "agpr"
	case r.IsTTMP():
		return "ttmp", "ttmp"
	}
	return "s", "sgpr"
}

// String returns the register as assembly spells it: v[4:5], v1.h, vcc. A virtual register is %7.
func (r Reg) String() string {
	prefix, _ := r.prefixes()
	switch {
	case r == NoReg:
		return "off"
	case r.IsVirtual():
		return "%" + strconv.Itoa(r.Number())
	case r.Bits() == 16 && r.IsHighHalf():
		return r.Resize(1).String() + ".h"
	case r.Bits() == 16:
		return r.Resize(1).String() + ".l"
	case r.IsNull():
		return "null"
	case r.IsSpecial():
		if s, ok := r.special(); ok {
			return s.asm
		}
		return "special"
	case r.Dwords() == 1:
		return prefix + strconv.Itoa(r.Number())
	}
	return prefix + "[" + strconv.Itoa(r.Number()) + ":" + strconv.Itoa(r.Number()+r.Dwords()-1) + "]"
}

// MIRName returns the register as MIR spells it: $vgpr4_vgpr5, $vgpr1_hi16, %7.
func (r Reg) MIRName() string {
	switch {
	case r == NoReg:
		return "$noreg"
	case r.IsVirtual():
		return r.String()
	case r.Bits() == 16 && r.IsHighHalf():
		return r.Resize(1).MIRName() + "_hi16"
	case r.Bits() == 16:
		return r.Resize(1).MIRName() + "_lo16"
	case r.IsSpecial():
		s, _ := r.special()
		return "$" + s.mir
	}
	_, prefix := r.prefixes()
	return "$" + joinNumbered(prefix, r.Number(), r.Dwords())
}

// LookupMIRReg reads a physical register as MIR spells it, with its dollar sign.
func LookupMIRReg(name string) (Reg, bool) {
	name, isPhysical := strings.CutPrefix(name, "$")
	if !isPhysical || name == "noreg" {
		return NoReg, isPhysical
	}
	name, half := cutHalf(name)
	r := mirTuple(name)
	if half != Whole && r.Dwords() != 1 {
		return NoReg, false
	}
	return r.Sub(half), r != NoReg
}

func mirTuple(name string) Reg {
	if prefix := name[:min(len(name), 4)]; len(name) > 4 && name[4] <= '9' {
		first, count, _ := splitNumbered(name, prefix)
		switch prefix {
		case "vgpr":
			return VGPR(first, count)
		case "sgpr":
			return SGPR(first, count)
		case "agpr":
			return AGPR(first, count)
		case "ttmp":
			return TTMP(first, count)
		}
	}
	for i := range specialRegs {
		if specialRegs[i].mir == name {
			return specialRegs[i].reg
		}
	}
	return NoReg
}

// LookupSpecialReg returns the special register that assembly calls by this name.
// Where one name serves several widths, as for null, it returns the 32-bit register.
func LookupSpecialReg(name string) (Reg, bool) {
	found := NoReg
	for i := range specialRegs {
		if s := &specialRegs[i]; s.asm == name && (found == NoReg || s.reg.Bits() < found.Bits()) {
			found = s.reg
		}
	}
	return found, found != NoReg
}
