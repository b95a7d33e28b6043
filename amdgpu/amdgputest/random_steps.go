package amdgputest

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

func (p *program) scalarSteps(limit int) {
	p.repeat(limit, func() {
		if p.scalarInst(oneOf(p, p.scalar...)); p.hasSCC && (p.oneIn(3) || p.last().Desc().NumResults() == 0) {
			p.readSCC()
		}
	})
}

func (p *program) last() *amdgpu.Inst { return &p.block.Insts[len(p.block.Insts)-1] }

func (p *program) readSCC() {
	if p.oneIn(6) {
		p.publishMask(p.compute(p.newMask(), op.COPY, amdgpu.SCC.Operand()))
		return
	}
	p.scalarInst(oneOf(p, op.S_CSELECT_B32, op.S_CSELECT_B32, op.S_CSELECT_B64, op.S_ADDC_U32, op.S_SUBB_U32))
}

// resultFor returns a new register for a result of an opcode.
func (p *program) resultFor(spec *amdgpu.OperandSpec) amdgpu.Operand {
	class := spec.Class(p.target)
	if class.Banks()&amdgpu.VGPRBank != 0 {
		class = class.Intersect(p.target.ClassFor(amdgpu.VGPRBank, class.Bits()))
	}
	return p.f.NewVirtual(class.Intersect(class)).Operand()
}

func (p *program) scalarInst(code op.Code) {
	d := amdgpu.Describe(code)
	if slices.Contains(d.ImplicitUses(p.target), amdgpu.SCC) && !p.hasSCC {
		p.scalarInst(oneOf(p, op.S_CMP_LT_U32, op.S_CMP_EQ_U32, op.S_ADD_U32, op.S_SUB_U32))
	}
	var operands []amdgpu.Operand
	for i, spec := range d.Operands() {
		switch {
		case spec.Role == amdgpu.RoleResult && i > 0:
			operands = append(operands, p.newMask())
		case spec.Role == amdgpu.RoleResult:
			operands = append(operands, p.resultFor(&spec))
		case spec.Name == arg.SImm16 && d.IsSOPKUnsigned():
			operands = append(operands, amdgpu.Imm(int64(uint16(p.constant(amdgpu.Int16, true).Imm()))))
		case spec.Name == arg.SImm16:
			operands = append(operands, amdgpu.Imm(int64(int16(p.constant(amdgpu.Int16, true).Imm()))))
		case spec.Role == amdgpu.RoleControl:
			operands = append(operands, amdgpu.Imm(0))
		case d.NumResults() == 2 && i == len(d.Operands())-1 && nameHas(d, "_CO_"):
			operands = append(operands, p.carry())
		default:
			hasLiteral := d.Has(arg.Imm) || slices.ContainsFunc(operands, amdgpu.Operand.IsImm)
			operands = append(operands, p.scalarSource(&spec, !hasLiteral))
		}
	}
	p.emit(code, operands...)
	p.hasSCC = p.hasSCC || slices.Contains(d.ImplicitDefs(p.target), amdgpu.SCC) && p.target.Encodes(code)
	if d.NumResults() > 0 {
		p.publish(operands[0])
	}
	if d.NumResults() > 1 {
		p.publishMask(operands[1])
	}
}

func (p *program) carry() amdgpu.Operand {
	sum, carry := p.newReg(amdgpu.ScalarBank, 32), p.newMask()
	p.emit(op.S_UADDO_PSEUDO, sum, carry, p.value(amdgpu.ScalarBank, 32), p.value(amdgpu.ScalarBank, 32))
	return carry
}

func (p *program) scalarSource(spec *amdgpu.OperandSpec, mayBeLiteral bool) amdgpu.Operand {
	if spec.Constants == amdgpu.LiteralOnlyConstants || spec.Constants != amdgpu.NoConstants && p.oneIn(4) {
		return p.constant(spec.Type, mayBeLiteral && spec.Constants != amdgpu.InlineConstants || spec.Name == arg.Imm)
	}
	return p.value(amdgpu.ScalarBank, spec.Class(p.target).Bits())
}

func (p *program) vectorStep() {
	d := amdgpu.Describe(oneOf(p, oneOf(p, p.encodings...)...))
	operands := lo.Map(d.Operands(), func(spec amdgpu.OperandSpec, _ int) amdgpu.Operand {
		switch class := spec.Class(p.target); {
		case spec.Role == amdgpu.RoleControl:
			return p.control(d, &spec)
		case spec.Name == arg.SDst && d.IsSDWA() && !p.target.Has(feature.SDWASdst):
			return p.target.VCC().Operand()
		case class.Banks() == amdgpu.ScalarBank && spec.Role == amdgpu.RoleResult:
			return p.newMask()
		case spec.Role == amdgpu.RoleResult:
			return p.resultFor(&spec)
		case class.Banks() == amdgpu.ScalarBank:
			return p.condition()
		}
		return p.modified(d, &spec, p.anySource(&spec))
	})
	vcc := p.target.VCC()
	if slices.Contains(d.ImplicitUses(p.target), vcc) {
		p.emit(op.COPY, vcc.Operand(), p.condition())
	}
	p.emitVector(d, operands)
	if slices.Contains(d.ImplicitDefs(p.target), vcc) && !d.Has(arg.SDst) { // an SDWA compare lists VCC, but writes sdst
		p.publishMask(vcc.Operand())
	}
	for _, result := range operands[:d.NumResults()] {
		if p.f.Banks(result) == amdgpu.ScalarBank {
			p.publishMask(result)
		} else {
			p.publish(result)
		}
	}
}

func (p *program) emitVector(d *amdgpu.Desc, operands []amdgpu.Operand) {
	if nameHas(d, "DIV_SCALE") { // it scales one of its other sources
		operands[d.Index(arg.Src0)] = operands[d.Index(oneOf(p, arg.Src1, arg.Src2))]
	}
	p.emit(d.Code(), operands...)
}

// anySource returns an operand of the right width, whether or not its place allows it.
func (p *program) anySource(spec *amdgpu.OperandSpec) amdgpu.Operand {
	switch bits := spec.Class(p.target).Bits(); {
	case spec.Constants == amdgpu.LiteralOnlyConstants, spec.Type != amdgpu.NoType && p.oneIn(3):
		return p.constant(spec.Type, true)
	case bits == 16, p.oneIn(3):
		return p.value(amdgpu.VGPRBank, bits)
	case p.target.Has(feature.MAIInsts) && p.oneIn(5):
		return p.value(amdgpu.AGPRBank, bits)
	case p.oneIn(4):
		return p.value(amdgpu.ScalarBank, bits)
	case bits == 32:
		return oneOf(p, p.uniform...)
	default:
		return p.sequence(amdgpu.ScalarBank, oneOf(p, p.uniform...), oneOf(p, p.uniform...))
	}
}

func (p *program) modified(d *amdgpu.Desc, spec *amdgpu.OperandSpec, source amdgpu.Operand) amdgpu.Operand {
	var allowed amdgpu.Modifiers
	switch typ := spec.Type; {
	case !spec.HasModifiers || spec.TiedTo() >= 0:
	case typ == amdgpu.PackedFloat16, typ == amdgpu.PackedFloat32, d.Has(arg.OpSelHi) && typ == amdgpu.Float16:
		allowed = amdgpu.Neg | amdgpu.NegHigh | amdgpu.SelectHigh | amdgpu.SelectHighForHigh
	case d.IsPacked():
		allowed = amdgpu.SelectHigh | amdgpu.SelectHighForHigh
	case typ == amdgpu.Float16, typ == amdgpu.Float32, typ == amdgpu.Float64:
		if allowed = amdgpu.Neg; !d.Has(arg.SDst) {
			allowed |= amdgpu.Abs
		}
	case d.IsSDWA():
		allowed = amdgpu.SignExtend
	}
	source.Mods = amdgpu.Modifiers(p.Uint32()) & allowed
	return source
}

func (p *program) control(d *amdgpu.Desc, spec *amdgpu.OperandSpec) amdgpu.Operand {
	const sdwaSelectors, rowShiftRight, rowMirror = 7, 0x111, 0x140
	value := int(spec.Default())
	switch spec.Name {
	case arg.Clamp:
		if !d.Has(arg.SDst) && (d.HasFPClamp() || d.HasIntClamp() && p.target.Has(feature.IntClampInsts)) && p.oneIn(4) {
			value = 1
		}
	case arg.Src0Sel, arg.Src1Sel, arg.DstSel:
		if !d.Has(arg.Src2) {
			value = p.IntN(sdwaSelectors)
		}
	case arg.DstUnused, arg.BoundControl:
		value = p.IntN(2)
	case arg.DPPControl:
		value = oneOf(p, p.IntN(256), rowShiftRight, rowMirror)
	case arg.RowMask, arg.BankMask:
		value = oneOf(p, value, p.IntN(16))
	case arg.BitOp3:
		value = p.IntN(256)
	}
	return amdgpu.Imm(int64(value))
}

// fewValues returns a scalar that differs between lanes in few ways, so that a waterfall loop is short.
func (p *program) fewValues() amdgpu.Operand {
	const bits = 0x30_0000
	if p.oneIn(3) {
		return oneOf(p, p.uniform...)
	}
	return p.scalarOp(op.S_AND_B32, p.value(amdgpu.ScalarBank, 32), amdgpu.Imm(bits))
}

// ownBytes returns an offset at which no two lanes overlap.
func (p *program) ownBytes() amdgpu.Operand {
	lane := p.vectorOp(op.V_MBCNT_LO_U32_B32_e64, amdgpu.Imm(-1), amdgpu.Imm(0))
	lane = p.vectorOp(op.V_MBCNT_HI_U32_B32_e64, amdgpu.Imm(-1), lane)
	return p.vectorOp(op.V_LSHLREV_B32_e64, amdgpu.Imm(4), lane)
}

func (p *program) memoryStep() {
	if p.oneIn(8) {
		p.publish(p.compute(p.resultFor(&amdgpu.Describe(op.V_READLANE_B32).Operands()[0]), op.V_READLANE_B32, p.perLane,
			p.scalarOp(op.S_LSHR_B32, p.fewValues(), amdgpu.Imm(20))))
		return
	}
	d := amdgpu.Describe(oneOf(p, p.memory...))
	for isWanted := oneOf(p, (*amdgpu.Desc).IsSMEM, (*amdgpu.Desc).IsVMEM, (*amdgpu.Desc).MayLoad); !isWanted(d) ||
		d.MayStore() && !d.Has(arg.VAddr) && !d.IsDS() || d.MayStore() && nameHas(d, "IDXEN", "BOTHEN"); { // lanes would collide
		d = amdgpu.Describe(oneOf(p, p.memory...))
	}
	operands := lo.Map(d.Operands(), func(spec amdgpu.OperandSpec, _ int) amdgpu.Operand { return p.memoryOperand(d, &spec) })
	if slices.Contains(d.ImplicitUses(p.target), amdgpu.M0) {
		p.emit(op.S_MOV_B32, amdgpu.M0.Operand(), amdgpu.Imm(-1))
	}
	wantsSCC := p.oneIn(3)
	if wantsSCC { // it must survive a waterfall loop
		p.scalarInst(op.S_CMP_LT_U32)
	}
	if p.emit(d.Code(), operands...); d.NumResults() > 0 {
		p.publish(operands[0])
	}
	if d.IsImage() {
		p.last().Extra = &amdgpu.Extra{Memory: []amdgpu.MemOperand{{Flags: amdgpu.MemLoad, Size: 4}}}
	}
	if wantsSCC {
		p.readSCC()
	}
}

func (p *program) memoryOperand(d *amdgpu.Desc, spec *amdgpu.OperandSpec) amdgpu.Operand {
	const bufferFormat, farOffset = 22, 0x7654
	class := spec.Class(p.target)
	switch bits := class.Bits(); {
	case spec.Role == amdgpu.RoleResult:
		return p.resultFor(spec)
	case spec.Name == arg.DMask:
		return amdgpu.Imm(1)
	case spec.Name == arg.Format:
		return amdgpu.Imm(bufferFormat)
	case spec.Name == arg.Offset && !strings.HasSuffix(d.Code().String(), "_ST") && p.oneIn(4):
		return amdgpu.Imm(oneOf[int64](p, farOffset, farOffset<<12))
	case spec.Role == amdgpu.RoleOffset && class == amdgpu.NoClass:
		return amdgpu.Imm(int64(4 * p.IntN(16)))
	case class == amdgpu.NoClass:
		return amdgpu.Imm(0)
	case spec.Role == amdgpu.RoleData:
		return p.value(oneOf(p, amdgpu.VGPRBank, amdgpu.ScalarBank), bits)
	case class.Banks() != amdgpu.ScalarBank && !d.MayStore():
		return p.value(oneOf(p, amdgpu.VGPRBank, amdgpu.ScalarBank), bits)
	case class.Banks() != amdgpu.ScalarBank && bits == 32:
		return p.ownBytes()
	case class.Banks() != amdgpu.ScalarBank:
		return p.sequence(amdgpu.VGPRBank, p.ownBytes(), p.value(amdgpu.VGPRBank, 32))
	}
	dwords := lo.Times(class.Bits()/32, func(int) amdgpu.Operand { return oneOf(p, p.uniform...) })
	dwords[p.IntN(len(dwords))] = p.fewValues()
	if len(dwords) == 1 {
		return p.compute(p.resultFor(spec), op.COPY, dwords[0])
	}
	tuple := p.sequence(amdgpu.ScalarBank, dwords...)
	p.f.SetClass(tuple.Reg(), class.Intersect(p.f.Class(tuple.Reg())))
	return tuple
}

// kernel writes vector operations on physical registers, and lists their results at its end.
func (p *program) kernel() {
	const sources, budget = 8, 32
	p.f.Kind, p.f.Descriptor = amdgpu.Kernel, p.target.NewKernelDescriptor(budget, budget, budget)
	var results []amdgpu.Operand
	p.repeat(4, func() {
		d := amdgpu.Describe(oneOf(p, oneOf(p, p.encodings...)...))
		if d.IsAccumulatorMove() || nameHas(d, "_t16") {
			return
		}
		result := 2 * p.IntN(sources)
		operands := lo.Map(d.Operands(), func(spec amdgpu.OperandSpec, _ int) amdgpu.Operand {
			switch class, first := spec.Class(p.target), 2*p.IntN(sources); {
			case spec.Role == amdgpu.RoleControl:
				return p.control(d, &spec)
			case class.Banks() == amdgpu.ScalarBank:
				return p.target.VCC().Operand()
			case spec.Role == amdgpu.RoleResult, spec.TiedTo() >= 0:
				return amdgpu.VGPR(result, class.Bits()/32).Operand()
			case spec.Constants == amdgpu.LiteralOnlyConstants, spec.Type != amdgpu.NoType && p.oneIn(3):
				return p.modified(d, &spec, p.constant(spec.Type, true))
			default:
				return p.modified(d, &spec, oneOf(p, amdgpu.SGPR, amdgpu.SGPR, amdgpu.VGPR)(first, class.Bits()/32).Operand())
			}
		})
		p.emitVector(d, operands)
	})
	for _, r := range []amdgpu.Reg{amdgpu.VGPR(0, 2*sources), p.target.VCC()} {
		results = append(results, r.Operand().With(amdgpu.Implicit))
	}
	p.emit(op.S_ENDPGM, append([]amdgpu.Operand{amdgpu.Imm(0)}, results...)...)
}
