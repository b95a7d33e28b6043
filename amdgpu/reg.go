package amdgpu

import "github.com/siren/siren/amdgpu/feature"

// A Reg is a physical or a virtual register. The zero value is no register.
//
// A physical register is a run of 16-bit units, and two overlap exactly when their units do.
// A virtual register is a number; its [Function] knows its class.
type Reg uint32

// NoReg is the absence of a register.
const NoReg Reg = 0

// NumUnits is one more than the highest register unit.
const NumUnits = 2 * (firstVGPR + 1024)

const (
	firstUnitShift = 8
	unitCountMask  = 1<<firstUnitShift - 1
	slotStep       = 2 << firstUnitShift // from one 32-bit register to the next
	virtualBit     = 1 << 31
	maxTupleDwords = 32
	// A few more than exist, so that a tuple that runs off the end can be read, and then reported.
	numAGPRSlots = 256 + maxTupleDwords
)

// A Bank is a set of register files.
type Bank uint8

// The banks. Special registers, such as VCC and M0, belong to ScalarBank.
const (
	ScalarBank Bank = 1 << iota
	VGPRBank
	AGPRBank

	VectorBanks = VGPRBank | AGPRBank
)

// SGPR returns count scalar registers starting at s<first>, or NoReg if no processor has such a name.
func SGPR(first, count int) Reg { return tuple(0, firstTTMP, first, count) }

// TTMP returns count trap-handler registers starting at ttmp<first>, or NoReg.
func TTMP(first, count int) Reg { return tuple(firstTTMP, firstSpecial-firstTTMP, first, count) }

// VGPR returns count vector registers starting at v<first>, or NoReg.
func VGPR(first, count int) Reg { return tuple(firstVGPR, NumUnits/2-firstVGPR, first, count) }

// AGPR returns count accumulator registers starting at a<first>, or NoReg.
func AGPR(first, count int) Reg { return tuple(firstAGPR, numAGPRSlots, first, count) }

func tuple(file, slots, first, count int) Reg {
	if first < 0 || count < 1 || count > maxTupleDwords || first > slots-count {
		return NoReg
	}
	return fromUnits(2*(file+first), 2*count)
}

func fromUnits(first, count int) Reg { return Reg(first<<firstUnitShift | count) }

// Virtual returns the virtual register that MIR writes %number.
func Virtual(number int) Reg { return virtualBit | Reg(number) }

// IsVirtual reports whether r is a virtual register.
func (r Reg) IsVirtual() bool { return r&virtualBit != 0 }

// IsPhysical reports whether r is a register of the machine.
func (r Reg) IsPhysical() bool { return int32(r) > 0 }

// Units returns the half-open range of 16-bit units that r occupies. It is empty unless r is physical.
func (r Reg) Units() (first, end int) {
	if r.IsVirtual() {
		return 0, 0
	}
	first = int(r >> firstUnitShift)
	return first, first + int(r&unitCountMask)
}

// Bits returns the width of a physical register.
func (r Reg) Bits() int {
	first, end := r.Units()
	return 16 * (end - first)
}

// Dwords returns how many 32-bit registers a physical register touches.
func (r Reg) Dwords() int { return (r.Bits() + 16) / 32 }

func (r Reg) slot() int { return int(r>>firstUnitShift) / 2 }

// Bank returns the bank of a physical register, and 0 for any other.
func (r Reg) Bank() Bank {
	// Each step compiles to a conditional move. Branches would be mispredicted for every other operand.
	bank := VGPRBank
	if r < firstVGPR*slotStep {
		bank = AGPRBank
	}
	if r < firstAGPR*slotStep {
		bank = ScalarBank
	}
	if !r.IsPhysical() {
		bank = 0
	}
	return bank
}

// IsSGPR reports whether r is one of the numbered scalar registers s0, s1 and so on.
func (r Reg) IsSGPR() bool { return r.IsPhysical() && r.slot() < firstTTMP }

// IsTTMP reports whether r is a trap-handler register.
func (r Reg) IsTTMP() bool { return r.IsPhysical() && r.slot() >= firstTTMP && r.slot() < firstSpecial }

// IsSpecial reports whether r has a name instead of a number, like VCC.
func (r Reg) IsSpecial() bool {
	return r-firstSpecial*slotStep < (firstAGPR-firstSpecial)*slotStep
}

// IsNull reports whether r is null, at any width.
func (r Reg) IsNull() bool { return r.Overlaps(Null.Resize(2)) }

// Number returns the number that r is written with: 4 for s[4:7], v4.h and %4.
func (r Reg) Number() int {
	switch {
	case r.IsVirtual():
		return int(r &^ virtualBit)
	case r.slot() >= firstVGPR:
		return r.slot() - firstVGPR
	case r.slot() >= firstAGPR:
		return r.slot() - firstAGPR
	case r.slot() >= firstSpecial:
		return 0
	case r.slot() >= firstTTMP:
		return r.slot() - firstTTMP
	}
	return r.slot()
}

// IsHighHalf reports whether r is the upper 16 bits of a 32-bit register.
func (r Reg) IsHighHalf() bool {
	first, _ := r.Units()
	return first%2 == 1
}

// Overlaps reports whether two registers share a unit, or are the same virtual register.
func (r Reg) Overlaps(other Reg) bool {
	if (r | other).IsVirtual() {
		return r == other
	}
	first, otherFirst := r>>firstUnitShift, other>>firstUnitShift
	return first < otherFirst+other&unitCountMask && otherFirst < first+r&unitCountMask
}

// Contains reports whether other lies wholly within r.
func (r Reg) Contains(other Reg) bool {
	first, end := r.Units()
	otherFirst, otherEnd := other.Units()
	return r.Overlaps(other) && first <= otherFirst && otherEnd <= end
}

// Sub returns a part of a physical register, or NoReg if it has no such part.
func (r Reg) Sub(part SubReg) Reg {
	first, end := r.Units()
	switch {
	case part == Whole:
		return r
	case part.offset()+part.units() > end-first:
		return NoReg
	}
	return fromUnits(first+part.offset(), part.units())
}

// Slice returns count of the 32-bit registers in r, starting at the given one.
func (r Reg) Slice(first, count int) Reg { return r.Sub(Dwords(first, count)) }

// Resize returns the tuple of the given length that starts in the same 32-bit register as r, or NoReg.
func (r Reg) Resize(dwords int) Reg {
	if !r.IsPhysical() {
		return NoReg
	}
	return tuple(0, NumUnits/2, r.slot(), dwords)
}

// NumSGPRs returns how many numbered scalar registers instructions can name.
func (t *Target) NumSGPRs() int {
	switch t.Generation() {
	case 6, 7:
		return 104
	case 8, 9:
		return 102
	}
	return 106
}

// HasReg reports whether every part of a physical register exists on the target.
func (t *Target) HasReg(r Reg) bool {
	generation, end := t.Generation(), r.Number()+r.Dwords()
	switch {
	case r.Bank() == VGPRBank:
		return end <= 256 || t.Has(feature.With1024AddressableVGPRs)
	case r.Bank() == AGPRBank:
		return end <= 256 && t.Has(feature.MAIInsts)
	case r.IsSGPR():
		return end <= t.NumSGPRs()
	case r.IsTTMP():
		return end <= 12 || generation >= 9
	case r.IsNull():
		return generation >= 10
	case FlatScratch.Contains(r):
		return generation >= 7 && generation <= 9
	case XNACKMask.Contains(r):
		return generation <= 9 && t.xnack != Unsupported
	case TBA.Contains(r), TMA.Contains(r):
		return generation <= 8
	case SharedBase.Contains(r), SharedLimit.Contains(r), PrivateBase.Contains(r), PrivateLimit.Contains(r):
		return generation >= 9
	case FlatScratchBase.Contains(r):
		return t.Has(feature.GloballyAddressableScratch)
	case r == POPSExitingWaveID:
		return generation == 9 || generation == 10
	case r == SrcVCCZ, r == SrcEXECZ:
		return generation <= 10
	case r == LDSDirect:
		return generation <= 10 && !t.Has(feature.GFX90AInsts)
	}
	return r.IsPhysical()
}
