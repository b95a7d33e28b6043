package legalize

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A knownCopy is a register that holds the same as a value, and can serve again.
type knownCopy struct {
	value, register amdgpu.Operand
	class           amdgpu.RegClass
}

// maxKnownCopies bounds both the time to find a copy and how many registers copies keep alive.
const maxKnownCopies = 16

func (e *emitter) findCopy(value amdgpu.Operand, class amdgpu.RegClass) (amdgpu.Operand, bool) {
	for _, known := range e.copies {
		if known.value == value.Value() && class.Includes(known.class) {
			return known.register, true
		}
	}
	return amdgpu.Operand{}, false
}

func (e *emitter) forgetOverwritten(in *amdgpu.Inst) {
	if d := in.Desc(); d.IsCall() || d.IsTerminator() || in.Op == op.Invalid || in.Op == op.INLINEASM {
		e.copies = e.copies[:0]
		return
	}
	var buffer [8]amdgpu.Reg
	for _, written := range in.AppendDefs(buffer[:0], e.t) {
		e.copies = slices.DeleteFunc(e.copies, func(known knownCopy) bool {
			return written.Overlaps(amdgpu.EXEC) || written.Overlaps(known.value.Reg()) || written.Overlaps(known.register.Reg())
		})
	}
}

// copyOf returns a register of a class that holds a value, reusing an earlier copy if there is one.
// From a vector register to a scalar class it reads the first lane: the caller must know the value to be uniform.
func (e *emitter) copyOf(value amdgpu.Operand, class amdgpu.RegClass) amdgpu.Operand {
	if register, found := e.findCopy(value, class); found {
		e.scratch.reserve(register.Reg())
		return register
	}
	e.stats.CopiesInserted++
	register := e.newCopy(source(value), class)
	// A special register, such as src_scc, can change without being written.
	if !value.Reg().IsSpecial() {
		e.remember(value, register, class)
	}
	return register
}

func (e *emitter) remember(value, register amdgpu.Operand, class amdgpu.RegClass) {
	if len(e.copies) == maxKnownCopies {
		e.copies = slices.Delete(e.copies, 0, 1)
	}
	e.copies = append(e.copies, knownCopy{value.Value(), register, class})
}

func (e *emitter) newCopy(value amdgpu.Operand, class amdgpu.RegClass) amdgpu.Operand {
	toScalar := class.Banks() == amdgpu.ScalarBank
	switch {
	case toScalar && isVector(e.f, value):
		return e.firstLane(value, class)
	case value.IsReg() && e.scratch == nil && e.f.Bits(value) == halfBits:
		return e.widenHalf(value)
	case value.IsReg() && e.scratch == nil:
		register := e.temp(class)
		e.put(e.f.NewInst(op.COPY, register, value))
		return register
	}
	return e.assemble(class, func(i int, part amdgpu.Operand) {
		piece := value
		if value.IsImm() {
			piece = dword(value, i%2) // a tuple repeats a constant
		} else if class.Bits() > dwordBits {
			piece = dword(value, i)
		}
		e.add(moveOpcode(e.f.Banks(part), e.f.Banks(piece)), part, piece)
	})
}

func moveOpcode(to, from amdgpu.Bank) op.Code {
	switch {
	case to == amdgpu.ScalarBank:
		return op.S_MOV_B32
	case to == amdgpu.AGPRBank:
		return op.V_ACCVGPR_WRITE_B32_e64
	case from == amdgpu.AGPRBank:
		return op.V_ACCVGPR_READ_B32_e64
	}
	return op.V_MOV_B32_e32
}

// firstLane reads a vector register into scalar ones.
func (e *emitter) firstLane(value amdgpu.Operand, class amdgpu.RegClass) amdgpu.Operand {
	if e.f.Bits(value) == halfBits {
		value = e.widenHalf(value)
	}
	if e.f.Bits(value) == dwordBits {
		class = class.Intersect(e.firstLaneClass())
	}
	return e.assemble(class, func(i int, part amdgpu.Operand) {
		e.add(op.V_READFIRSTLANE_B32, part, e.dwordOf(value, i))
	})
}

func (e *emitter) firstLaneClass() amdgpu.RegClass {
	return e.resultClass(amdgpu.Describe(op.V_READFIRSTLANE_B32), 0)
}

// dwordOf is dword for a register that may have only one.
func (e *emitter) dwordOf(o amdgpu.Operand, i int) amdgpu.Operand {
	if e.f.Bits(o) == dwordBits {
		return o
	}
	return dword(o, i)
}

// widenHalf returns a VGPR whose low half is a virtual 16-bit register.
func (e *emitter) widenHalf(half amdgpu.Operand) amdgpu.Operand {
	rest, whole := e.temp(e.t.ClassFor(amdgpu.VGPRBank, halfBits)), e.temp(e.vgprs(dwordBits))
	e.put(e.f.NewInst(op.IMPLICIT_DEF, rest))
	e.put(e.f.NewInst(op.REG_SEQUENCE, whole, half, amdgpu.LowHalf.Operand(), rest, amdgpu.HighHalf.Operand()))
	return whole
}

func (e *emitter) vgprs(bits int) amdgpu.RegClass { return e.t.ClassFor(amdgpu.VGPRBank, bits) }
func (e *emitter) sgprs(bits int) amdgpu.RegClass { return e.t.ClassFor(amdgpu.ScalarBank, bits) }

// assemble returns a new register of a class, after calling write for each of its 32-bit parts in order.
func (e *emitter) assemble(class amdgpu.RegClass, write func(i int, part amdgpu.Operand)) amdgpu.Operand {
	count := class.Bits() / dwordBits
	if e.scratch != nil || count == 1 {
		whole := e.temp(class)
		for i := 0; i < count && e.err == nil; i++ {
			write(i, e.dwordOf(whole, i))
		}
		return whole
	}
	partClass := e.t.ClassFor(class.Banks(), dwordBits)
	if class.Banks() == amdgpu.ScalarBank {
		partClass = e.firstLaneClass()
	}
	parts := make([]amdgpu.Operand, count)
	for i := range parts {
		parts[i] = e.temp(partClass)
		write(i, parts[i])
	}
	return e.sequence(class, parts...)
}

// sequence joins virtual registers or constants into a new register of a class.
func (e *emitter) sequence(class amdgpu.RegClass, parts ...amdgpu.Operand) amdgpu.Operand {
	operands, first := []amdgpu.Operand{{}}, 0
	for _, part := range parts {
		count := max(e.f.Bits(part)/dwordBits, 1)
		if e.f.Banks(part) != class.Banks() || part.Reg().IsPhysical() {
			part = e.copyOf(part, e.t.ClassFor(class.Banks(), count*dwordBits))
		}
		operands, first = append(operands, part, amdgpu.Dwords(first, count).Operand()), first+count
	}
	operands[0] = e.temp(class)
	e.put(e.f.NewInst(op.REG_SEQUENCE, operands...))
	return operands[0]
}
