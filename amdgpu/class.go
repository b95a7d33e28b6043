package amdgpu

import (
	"math/bits"

	"github.com/siren/siren/amdgpu/feature"
)

// A RegClass is a set of physical registers of one width, under LLVM's name for it.
type RegClass uint16

// NoClass is the class of what is not a register.
const NoClass RegClass = 0

// A progression is the first units of evenly spaced registers. Its step is a power of two, or 0 if it is empty.
type progression struct{ first, last, step uint16 }

func (p progression) has(unit uint16) bool {
	return p.step != 0 && unit >= p.first && unit <= p.last && (unit-p.first)&(p.step-1) == 0
}

func (p progression) includes(other progression) bool {
	return other.step == 0 || p.has(other.first) && p.has(other.last) && (other.first == other.last || other.step%p.step == 0)
}

func (p progression) count() int {
	if p.step == 0 {
		return 0
	}
	return int((p.last-p.first)/p.step) + 1
}

type classRow struct {
	nameStart, nameLength    uint32
	bits                     uint16
	allocatable              bool
	scalarUnits, vectorUnits uint8     // these differ only where a 16-bit operand takes whole SGPRs
	scalars                  [3]uint64 // the slots at which scalar members start
	vgprs, agprs             progression
}

func (c RegClass) row() *classRow {
	if int(c) >= len(classes) {
		c = NoClass
	}
	return &classes[c]
}

// LookupClass returns the class with a name as MIR spells it, such as "vreg_64_align2".
func LookupClass(name string) (RegClass, bool) {
	for c := NoClass + 1; int(c) < len(classes); c++ {
		if int(classes[c].nameLength) == len(name) && c.String() == name {
			return c, true
		}
	}
	return NoClass, false
}

// String returns the class's name as MIR spells it.
func (c RegClass) String() string {
	row := c.row()
	return classNames[row.nameStart:][:max(row.nameLength, 1)]
}

// Bits returns the width of the class's registers. It is 1 for a lane mask that awaits lowering (vreg_1).
func (c RegClass) Bits() int { return int(c.row().bits) }

// isAllocatable reports whether a virtual register may have this class.
func (c RegClass) isAllocatable() bool { return c.row().allocatable }

// Banks returns the banks in which the class has members.
func (c RegClass) Banks() Bank {
	row := c.row()
	var banks Bank
	if row.scalarUnits != 0 {
		banks |= ScalarBank
	}
	if row.vgprs.step != 0 || row.bits == 1 && banks == 0 {
		banks |= VGPRBank
	}
	if row.agprs.step != 0 {
		banks |= AGPRBank
	}
	return banks
}

// Contains reports whether a physical register is a member.
func (c RegClass) Contains(r Reg) bool {
	row := c.row()
	first, end := r.Units()
	switch r.Bank() {
	case ScalarBank:
		return end-first == int(row.scalarUnits) && row.scalars[r.slot()/64]>>(r.slot()%64)&1 != 0
	case VGPRBank:
		return end-first == int(row.vectorUnits) && row.vgprs.has(uint16(first))
	case AGPRBank:
		return end-first == int(row.vectorUnits) && row.agprs.has(uint16(first))
	}
	return false
}

// Includes reports whether every member of other is a member of c.
func (c RegClass) Includes(other RegClass) bool {
	return c == other || c.row().includes(other.row())
}

// IncludesPart reports whether the given part of every member of other is a member of c.
func (c RegClass) IncludesPart(other RegClass, part SubReg) bool {
	if part == Whole {
		return c.Includes(other)
	}
	parts := other.row().parts(part)
	return c.row().includes(&parts)
}

func (row *classRow) includes(other *classRow) bool {
	for i, members := range other.scalars {
		if members&^row.scalars[i] != 0 {
			return false
		}
	}
	return other.size() > 0 && row.vgprs.includes(other.vgprs) && row.agprs.includes(other.agprs) &&
		(other.scalarUnits == 0 || other.scalarUnits == row.scalarUnits) &&
		(other.vectorUnits == 0 || other.vectorUnits == row.vectorUnits)
}

// parts returns the set of the given part of each member. It is empty if they have no such part.
func (row *classRow) parts(part SubReg) classRow {
	if part.BitOffset()+part.Bits() > int(row.bits) {
		return classRow{}
	}
	shifted := func(p progression) progression {
		return progression{p.first + uint16(part.offset()), p.last + uint16(part.offset()), p.step}
	}
	parts := classRow{bits: uint16(part.Bits()), vgprs: shifted(row.vgprs), agprs: shifted(row.agprs)}
	if row.vectorUnits != 0 {
		parts.vectorUnits = uint8(part.units())
	}
	if row.scalarUnits != 0 {
		// Only numbered SGPRs are ever allocated, so only their parts count.
		const numbered = firstTTMP / 64
		parts.scalarUnits = uint8(part.units())
		var carry uint64
		for i, members := range row.scalars[:numbered] {
			parts.scalars[i], carry = members<<(part.offset()/2)|carry, members>>(64-part.offset()/2)
		}
	}
	return parts
}

func (row *classRow) size() int {
	size := row.vgprs.count() + row.agprs.count()
	for _, members := range row.scalars {
		size += bits.OnesCount64(members)
	}
	return size
}

// Intersect returns the largest allocatable class within both c and other, or NoClass.
func (c RegClass) Intersect(other RegClass) RegClass {
	switch {
	case other.Includes(c) && c.isAllocatable():
		return c
	case c.Includes(other) && other.isAllocatable():
		return other
	}
	return largestClass(c.Bits(), func(inner RegClass) bool { return c.Includes(inner) && other.Includes(inner) })
}

func largestClass(bits int, suits func(RegClass) bool) RegClass {
	best := NoClass
	for c := range RegClass(len(classes)) {
		if row := &classes[c]; int(row.bits) == bits && row.allocatable && row.size() > best.row().size() && suits(c) {
			best = c
		}
	}
	return best
}

// ClassFor returns the widest class that a virtual register of a width may have in the given banks,
// aligned as the target requires. It returns NoClass if there is none.
func (t *Target) ClassFor(banks Bank, bits int) RegClass {
	if bits%16 != 0 || bits < 0 || bits/16 >= len(widestClasses) || banks > ScalarBank|VectorBanks {
		return NoClass
	}
	aligned := 0
	if t.Has(feature.VGPRAlign2) {
		aligned = 1
	}
	return widestClasses[bits/16][banks][aligned]
}

// LaneMaskClass returns the class for a lane mask that instructions can read and write.
func (t *Target) LaneMaskClass() RegClass {
	if t.waveSize == 32 {
		return laneMask32Class
	}
	return laneMask64Class
}
