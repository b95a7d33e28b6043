package amdgputest

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A program is a random function in the making.
type program struct {
	*Generator
	*rand.Rand
	shape Shape
	f     *amdgpu.Function
	block *amdgpu.Block

	values  []amdgpu.Operand // that may be read here: 32 or 64 bits, scalar or vector
	unread  []amdgpu.Operand // results that nothing depends on yet
	uniform []amdgpu.Operand // scalar arguments
	perLane amdgpu.Operand   // a vector argument
	hasSCC  bool             // SCC holds a meaningful value
	// narrowings counts the writes to EXEC that are in force. A vector result under one is undefined in some lanes.
	narrowings int
}

func oneOf[T any](p *program, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *program) oneIn(n int) bool { return p.IntN(n) == 0 }

// repeat takes a step at least once, and at most limit times.
func (p *program) repeat(limit int, step func()) {
	for range 1 + p.IntN(limit) {
		step()
	}
}

func (p *program) emit(code op.Code, operands ...amdgpu.Operand) {
	p.block.Insts = append(p.block.Insts, p.f.Build(code, operands...))
	if slices.Contains(amdgpu.Describe(code).ImplicitDefs(p.target), amdgpu.SCC) {
		p.hasSCC = false
	}
}

func (p *program) newReg(bank amdgpu.Bank, bits int) amdgpu.Operand {
	return p.f.NewVirtual(p.target.ClassFor(bank, bits)).Operand()
}

func (p *program) newMask() amdgpu.Operand { return p.f.NewVirtual(p.target.LaneMaskClass()).Operand() }

// compute emits an instruction, and returns its result.
func (p *program) compute(result amdgpu.Operand, code op.Code, sources ...amdgpu.Operand) amdgpu.Operand {
	p.emit(code, append([]amdgpu.Operand{result}, sources...)...)
	return result
}

func (p *program) scalarOp(code op.Code, sources ...amdgpu.Operand) amdgpu.Operand {
	return p.compute(p.newReg(amdgpu.ScalarBank, 32), code, sources...)
}

func (p *program) vectorOp(code op.Code, sources ...amdgpu.Operand) amdgpu.Operand {
	return p.compute(p.newReg(amdgpu.VGPRBank, 32), code, sources...)
}

func (p *program) copyTo(bank amdgpu.Bank, value amdgpu.Operand) amdgpu.Operand {
	return p.compute(p.newReg(bank, p.f.Bits(value)), op.COPY, value)
}

func (p *program) arguments() {
	const firstScalar = 16
	argument := func(r amdgpu.Reg) amdgpu.Operand {
		p.block.LiveIns = append(p.block.LiveIns, r)
		return p.copyTo(r.Bank(), r.Operand())
	}
	for i := range 2 {
		p.perLane = argument(amdgpu.VGPR(i, 1))
		p.uniform = append(p.uniform, argument(amdgpu.SGPR(firstScalar+i, 1)))
		p.values = append(p.values, p.uniform[i], p.copyTo(amdgpu.ScalarBank, p.perLane))
	}
	if p.oneIn(3) { // a copy that is uniform without any promise
		p.values = append(p.values, p.copyTo(amdgpu.ScalarBank, p.vectorOp(op.V_NOT_B32_e32, p.uniform[0])))
	}
}

// publish lets later code read a result, and sees to it that the result shows.
func (p *program) publish(result amdgpu.Operand) {
	isDefined := p.narrowings == 0 || p.f.Banks(result) == amdgpu.ScalarBank
	if bits := p.f.Bits(result); isDefined && (bits == 32 || bits == 64) {
		p.values = append(p.values, result)
	}
	if isDefined {
		p.unread = append(p.unread, result)
	}
}

// value returns a register of a bank and a width, made from recent values for choice.
func (p *program) value(bank amdgpu.Bank, bits int) amdgpu.Operand {
	v := p.values[max(p.IntN(len(p.values)), p.IntN(len(p.values)))]
	switch has := p.f.Bits(v); {
	case bits == 16:
		return p.compute(p.newReg(bank, bits), op.COPY, p.value(bank, 32).Part(oneOf(p, amdgpu.LowHalf, amdgpu.HighHalf)))
	case has < bits:
		return p.sequence(bank, lo.Times(bits/32, func(int) amdgpu.Operand { return p.value(bank, 32) })...)
	case has > bits:
		v = v.Part(amdgpu.Dwords(p.IntN(2), 1))
	default:
		p.unread = slices.DeleteFunc(p.unread, func(o amdgpu.Operand) bool { return o == v && p.oneIn(2) })
	}
	if p.f.Banks(v) != bank {
		return p.copyTo(bank, v)
	}
	return v
}

func (p *program) sequence(bank amdgpu.Bank, dwords ...amdgpu.Operand) amdgpu.Operand {
	var parts []amdgpu.Operand
	for i, dword := range dwords {
		parts = append(parts, dword, amdgpu.Dwords(i, 1).Operand())
	}
	return p.compute(p.newReg(bank, 32*len(dwords)), op.REG_SEQUENCE, parts...)
}

// constant returns an inline constant, or a literal that an operand of the type can hold.
func (p *program) constant(typ amdgpu.ValueType, mayBeLiteral bool) amdgpu.Operand {
	const bitField = 0x7f003f
	switch random := p.Uint32(); {
	case !mayBeLiteral || p.oneIn(2):
		return amdgpu.Imm(int64(oneOf(p, 0, 1, -1, 31, 32, p.IntN(64))))
	case typ == amdgpu.Float64:
		return amdgpu.Imm(int64(random) << 32)
	case typ.Bits() == 16:
		return amdgpu.Imm(int64(uint16(random)))
	case typ.Bits() == 64: // encodings differ in how they extend a negative literal
		return amdgpu.Imm(int64(random & math.MaxInt32))
	default:
		return amdgpu.Imm(int64(int32(oneOf(p, random, random&bitField, random&bitField&^0x600020))))
	}
}

// condition returns a lane mask that differs between lanes.
func (p *program) condition() amdgpu.Operand {
	compare := oneOf(p, op.V_CMP_LT_U32_e64, op.V_CMP_GT_I32_e64, op.V_CMP_NE_U32_e64)
	return p.compute(p.newMask(), compare, p.value(amdgpu.VGPRBank, 32), p.perLane)
}

// publishMask shows a lane mask, of which only the bits of active lanes matter.
func (p *program) publishMask(mask amdgpu.Operand) {
	p.publish(p.vectorOp(op.V_CNDMASK_B32_e64, amdgpu.Imm(0), amdgpu.Imm(1), p.compute(p.newMask(), op.COPY, mask)))
}

func (p *program) returnResults() {
	const maxResults = 32
	var results []amdgpu.Operand
	for _, value := range p.unread {
		for i := 0; i < max(p.f.Bits(value)/32, 1) && len(results) < maxResults; i++ {
			r, part := amdgpu.VGPR(len(results), 1), value
			if p.f.Bits(value) == 16 {
				r = r.Sub(amdgpu.LowHalf)
			} else if p.f.Bits(value) > 32 {
				part = value.Part(amdgpu.Dwords(i, 1))
			}
			results = append(results, p.compute(r.Operand(), op.COPY, part).With(amdgpu.Implicit))
		}
	}
	p.emit(op.SI_RETURN, results...)
}
