package legalize

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A translation is one scalar instruction on its way to the vector ALU.
type translation struct {
	*mover
	in      *amdgpu.Inst
	a, b, c amdgpu.Operand // the sources, in order
	bits    int            // of the result

	wantsSCC bool           // whether the SCC or the carry that it writes is read
	scc      amdgpu.Operand // as a lane mask; a recipe that leaves it unset means "the result is not zero"
}

// A recipe emits the vector form of a scalar opcode, and returns its result, if it has one.
type recipe func(*translation) amdgpu.Operand

func (m *mover) translate(in *amdgpu.Inst) {
	d := in.Desc()
	var sources [3]amdgpu.Operand
	for i := range min(len(sources), len(d.Operands())-d.NumResults()) {
		sources[i] = source(in.Args[d.NumResults()+i])
	}
	x := &translation{mover: m, in: in, a: sources[0], b: sources[1], c: sources[2], bits: dwordBits}
	if d.NumResults() > 0 {
		x.bits = m.f.Bits(in.Args[0])
	}
	scc := m.plan.insts[m.current].written[-1-sccPlace]
	isSCCRead := scc != noValue && len(m.plan.facts[scc].uses) > 0
	x.wantsSCC = isSCCRead || d.NumResults() > 1

	result := recipeFor(in.Op)(x)
	if x.wantsSCC && !x.scc.IsReg() {
		x.scc = x.isNonZero(result)
	}
	if result.Kind != amdgpu.KindNone {
		m.define(m.result(in), result)
	}
	if d.NumResults() > 1 {
		m.define(in.Args[1], x.scc)
	}
	if isSCCRead {
		m.define(m.holder(scc, m.t.LaneMaskClass()), x.scc)
	}
}

// recipeFor returns how to compute an opcode on the vector ALU, or nil if there is no way.
func recipeFor(code op.Code) recipe {
	for _, group := range [...]func(op.Code) recipe{
		moveRecipe, arithmeticRecipe, bitwiseRecipe, bitFieldRecipe, bitScanRecipe, floatRecipe, compareRecipe,
	} {
		if found := group(code); found != nil {
			return found
		}
	}
	return nil
}

func moveRecipe(code op.Code) recipe {
	switch code {
	case op.COPY:
		return (*translation).copySCC
	case op.S_MOV_B32, op.S_MOV_B64, op.S_MOV_B64_IMM_PSEUDO, op.SI_INIT_M0:
		return func(x *translation) amdgpu.Operand { return x.a }
	case op.S_MOVK_I32:
		return func(x *translation) amdgpu.Operand { return signed16(x.a) }
	case op.S_CSELECT_B32, op.S_CSELECT_B64:
		return func(x *translation) amdgpu.Operand { return x.choose(x.condition(), x.a, x.b, x.bits) }
	case op.S_CMOV_B32, op.S_CMOV_B64:
		return func(x *translation) amdgpu.Operand { return x.choose(x.condition(), x.a, x.oldResult(), x.bits) }
	case op.S_CMOVK_I32:
		return func(x *translation) amdgpu.Operand {
			return x.choose(x.condition(), signed16(x.a), x.oldResult(), x.bits)
		}
	}
	if isScalarLoad(code) {
		return (*translation).load
	}
	return nil
}

func arithmeticRecipe(code op.Code) recipe {
	switch code {
	case op.S_ADD_U32, op.S_UADDO_PSEUDO:
		return func(x *translation) amdgpu.Operand { return x.unsigned(op.V_ADD_CO_U32_e64, x.add32) }
	case op.S_SUB_U32, op.S_USUBO_PSEUDO:
		return func(x *translation) amdgpu.Operand { return x.unsigned(op.V_SUB_CO_U32_e64, x.sub32) }
	case op.S_ADDC_U32, op.S_ADD_CO_PSEUDO:
		return func(x *translation) amdgpu.Operand { return x.withCarry(op.V_ADDC_U32_e64) }
	case op.S_SUBB_U32, op.S_SUB_CO_PSEUDO:
		return func(x *translation) amdgpu.Operand { return x.withCarry(op.V_SUBB_U32_e64) }
	case op.S_ADD_I32:
		return func(x *translation) amdgpu.Operand { return x.signedSum(x.a, x.b) }
	case op.S_ADDK_I32:
		return func(x *translation) amdgpu.Operand { return x.signedSum(x.a, signed16(x.b)) }
	case op.S_SUB_I32:
		return (*translation).signedDifference
	case op.S_ADD_U64, op.S_ADD_U64_PSEUDO:
		return (*translation).sum64
	case op.S_SUB_U64, op.S_SUB_U64_PSEUDO:
		return (*translation).difference64
	case op.S_LSHL1_ADD_U32:
		return func(x *translation) amdgpu.Operand { return x.shiftedSum(1) }
	case op.S_LSHL2_ADD_U32:
		return func(x *translation) amdgpu.Operand { return x.shiftedSum(2) }
	case op.S_LSHL3_ADD_U32:
		return func(x *translation) amdgpu.Operand { return x.shiftedSum(3) }
	case op.S_LSHL4_ADD_U32:
		return func(x *translation) amdgpu.Operand { return x.shiftedSum(4) }
	case op.S_MUL_I32:
		return direct(op.V_MUL_LO_U32_e64)
	case op.S_MULK_I32:
		return func(x *translation) amdgpu.Operand { return x.compute(op.V_MUL_LO_U32_e64, x.a, signed16(x.b)) }
	case op.S_MUL_HI_U32:
		return direct(op.V_MUL_HI_U32_e64)
	case op.S_MUL_HI_I32:
		return direct(op.V_MUL_HI_I32_e64)
	case op.S_MUL_U64:
		return (*translation).product64
	case op.S_MUL_U64_U32_PSEUDO:
		return func(x *translation) amdgpu.Operand { return x.wideProduct(op.V_MUL_HI_U32_e64) }
	case op.S_MUL_I64_I32_PSEUDO:
		return func(x *translation) amdgpu.Operand { return x.wideProduct(op.V_MUL_HI_I32_e64) }
	case op.S_MIN_I32:
		return extremum(op.V_MIN_I32_e64, op.V_CMP_LT_I32_e64)
	case op.S_MIN_U32:
		return extremum(op.V_MIN_U32_e64, op.V_CMP_LT_U32_e64)
	case op.S_MAX_I32:
		return extremum(op.V_MAX_I32_e64, op.V_CMP_GT_I32_e64)
	case op.S_MAX_U32:
		return extremum(op.V_MAX_U32_e64, op.V_CMP_GT_U32_e64)
	case op.S_ABS_I32:
		return func(x *translation) amdgpu.Operand { return x.absolute(x.a) }
	case op.S_ABSDIFF_I32:
		return func(x *translation) amdgpu.Operand { return x.absolute(x.sub32(x.a, x.b)) }
	}
	return nil
}

// direct is the recipe for an opcode with a vector twin that takes the same sources, and then any extra ones.
func direct(vector op.Code, extra ...amdgpu.Operand) recipe {
	return func(x *translation) amdgpu.Operand { return x.compute(vector, append(x.sources(), extra...)...) }
}

func (x *translation) sources() []amdgpu.Operand {
	d := x.in.Desc()
	return []amdgpu.Operand{x.a, x.b, x.c}[:min(len(d.Operands())-d.NumResults(), 3)]
}

func signed16(o amdgpu.Operand) amdgpu.Operand { return imm(int64(int16(o.Imm()))) }

// condition returns the SCC that the instruction reads, as a lane mask.
func (x *translation) condition() amdgpu.Operand {
	v := x.plan.valueAt(use{x.current, sccPlace})
	if x.isMoved(v) {
		return x.holder(v, x.t.LaneMaskClass())
	}
	return x.maskOfSCC()
}

// asCondition returns the lanes for which an operand is true: those of a lane mask, or where a number is not zero.
func (x *translation) asCondition(place int) amdgpu.Operand {
	u, o := use{x.current, place}, source(x.in.Args[place])
	v := x.plan.valueAt(u)
	switch {
	case isVector(x.f, o):
		return x.isNonZero(o)
	case x.plan.isRecomputed(v), x.plan.uniformity().IsUniformMask(o):
		return o
	}
	x.anyLane(o)
	return x.maskOfSCC()
}

// copySCC is the recipe for a copy to or from SCC.
func (x *translation) copySCC() amdgpu.Operand {
	switch {
	case x.in.Args[0].Reg() == amdgpu.SCC:
		x.scc = x.asCondition(1)
		return amdgpu.Operand{}
	case x.plan.isMaskResult(x.current, 0):
		return x.condition()
	}
	return x.choose(x.condition(), imm(1), imm(0), x.bits)
}

// oldResult returns what a conditional move leaves where it does not write. In SSA form an implicit operand names that.
func (x *translation) oldResult() amdgpu.Operand {
	for _, o := range x.in.Args[len(x.in.Desc().Operands()):] {
		if o.Reg().IsVirtual() && !o.Is(amdgpu.Def) {
			return source(o)
		}
	}
	if x.plan.writerOf(x.in.Args[0]) == nil {
		return x.in.Args[0].Value()
	}
	return imm(0) // it is undefined
}

func (m *mover) pair(low, high amdgpu.Operand) amdgpu.Operand {
	return m.sequence(m.vgprs(qwordBits), low, high)
}

// byHalves applies a 32-bit operation to operands of the given width.
func (m *mover) byHalves(bits int, a, b amdgpu.Operand, operation func(a, b amdgpu.Operand) amdgpu.Operand) amdgpu.Operand {
	if bits == dwordBits {
		return operation(a, b)
	}
	return m.pair(operation(low(a), low(b)), operation(high(a), high(b)))
}

func (m *mover) choose(mask, ifSet, ifClear amdgpu.Operand, bits int) amdgpu.Operand {
	return m.byHalves(bits, ifSet, ifClear, func(ifSet, ifClear amdgpu.Operand) amdgpu.Operand {
		if ifSet == ifClear {
			return ifSet
		}
		return m.compute(op.V_CNDMASK_B32_e64, ifClear, ifSet, mask)
	})
}

func (x *translation) isNonZero(o amdgpu.Operand) amdgpu.Operand {
	if x.f.Bits(o) == qwordBits || o.IsImm() && x.bits == qwordBits {
		return x.compute(op.V_CMP_NE_U64_e64, imm(0), o)
	}
	return x.compute(op.V_CMP_NE_U32_e64, imm(0), o)
}

// unsigned adds or subtracts, with the form that gives a carry only if that is read.
func (x *translation) unsigned(withCarry op.Code, plain func(a, b amdgpu.Operand) amdgpu.Operand) (result amdgpu.Operand) {
	if !x.wantsSCC {
		return plain(x.a, x.b)
	}
	result, x.scc = x.computeWithCarry(withCarry, x.a, x.b)
	return result
}

func (x *translation) withCarry(vector op.Code) (result amdgpu.Operand) {
	var carry amdgpu.Operand
	if results := x.in.Desc().NumResults(); results > 1 {
		carry = x.asCondition(results + 2)
	} else {
		carry = x.condition()
	}
	result, x.scc = x.computeWithCarry(vector, x.a, x.b, carry)
	return result
}

// signedSum sets SCC on overflow: where the sum is below a although b is not negative, or the reverse.
func (x *translation) signedSum(a, b amdgpu.Operand) amdgpu.Operand {
	sum := x.add32(a, b)
	if x.wantsSCC {
		x.scc = x.differ(x.compute(op.V_CMP_LT_I32_e64, sum, a), x.compute(op.V_CMP_LT_I32_e64, b, imm(0)))
	}
	return sum
}

func (x *translation) signedDifference() amdgpu.Operand {
	difference := x.sub32(x.a, x.b)
	if x.wantsSCC {
		x.scc = x.differ(x.compute(op.V_CMP_LT_I32_e64, difference, x.a), x.compute(op.V_CMP_GT_I32_e64, x.b, imm(0)))
	}
	return difference
}

// differ combines lane masks. It writes SCC, so only the recipe of an opcode that does so may use it.
func (x *translation) differ(a, b amdgpu.Operand) amdgpu.Operand {
	mask := x.temp(x.t.LaneMaskClass())
	x.add(x.t.ForWave(op.S_XOR_B32, op.S_XOR_B64), mask, a, b)
	return mask
}

func (x *translation) sum64() (sum amdgpu.Operand) {
	if !x.wantsSCC {
		return x.add64(x.a, x.b)
	}
	sum, x.scc = x.carryChain(op.V_ADD_CO_U32_e64, op.V_ADDC_U32_e64, x.a, x.b)
	return sum
}

func (x *translation) difference64() (difference amdgpu.Operand) {
	difference, x.scc = x.carryChain(op.V_SUB_CO_U32_e64, op.V_SUBB_U32_e64, x.a, x.b)
	return difference
}

// shiftedSum sets SCC where the sum, taken without losing the bits shifted out, needs more than 32 bits.
func (x *translation) shiftedSum(shift int64) amdgpu.Operand {
	sum := x.compute(op.V_LSHL_ADD_U32_e64, x.a, imm(shift), x.b)
	if x.wantsSCC {
		carry := x.compute(op.V_CMP_LT_U32_e64, sum, x.b)
		x.scc = x.isNonZero(x.choose(carry, imm(1), x.shift(logicalRight, x.a, imm(dwordBits-shift), dwordBits), dwordBits))
	}
	return sum
}

func (x *translation) wideProduct(highHalf op.Code) amdgpu.Operand {
	return x.pair(x.compute(op.V_MUL_LO_U32_e64, low(x.a), low(x.b)), x.compute(highHalf, low(x.a), low(x.b)))
}

func (x *translation) product64() amdgpu.Operand {
	product := x.compute(op.V_MAD_U64_U32_e64, low(x.a), low(x.b), imm(0))
	return x.pair(low(product), x.compute(op.V_ADD3_U32_e64, high(product),
		x.compute(op.V_MUL_LO_U32_e64, low(x.a), high(x.b)), x.compute(op.V_MUL_LO_U32_e64, high(x.a), low(x.b))))
}

// extremum is the recipe for a minimum or maximum, whose SCC says that the first source won.
func extremum(vector, wins op.Code) recipe {
	return func(x *translation) amdgpu.Operand {
		if x.wantsSCC {
			x.scc = x.compute(wins, x.a, x.b)
		}
		return x.compute(vector, x.a, x.b)
	}
}

func (x *translation) absolute(o amdgpu.Operand) amdgpu.Operand {
	return x.compute(op.V_MAX_I32_e64, o, x.sub32(imm(0), o))
}

// compareRecipe serves the compares that have a vector twin.
func compareRecipe(code op.Code) recipe {
	vector, exists := amdgpu.Describe(code).Related(amdgpu.VectorForm)
	if !exists || !amdgpu.Describe(vector).IsCompare() {
		return nil
	}
	return func(x *translation) amdgpu.Operand {
		if d := x.in.Desc(); d.IsSOPK() && d.IsSOPKUnsigned() {
			x.b = imm(int64(uint16(x.b.Imm())))
		} else if d.IsSOPK() {
			x.b = signed16(x.b)
		}
		x.scc = x.compute(vector, x.a, x.b)
		return amdgpu.Operand{}
	}
}
