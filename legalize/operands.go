package legalize

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/rewrite"
)

// A cure is one way to make an instruction's sources legal: an encoding, and the sources to copy first.
type cure struct {
	inst   amdgpu.Inst
	copies []sourceCopy
	cost   int // in instructions added
	reuses int // how often the copies may serve again in the block
}

type sourceCopy struct {
	place int
	value amdgpu.Operand
	class amdgpu.RegClass
}

// fitSources makes the sources legal in the cheapest way: by commuting, by promotion to VOP3, or with copies.
func (e *emitter) fitSources(in *amdgpu.Inst) {
	if isLegal(e.f, in) || e.err != nil {
		return
	}
	e.changeDemand(in, -1)
	if commuted := *in; rewrite.Commute(e.f, &commuted) && isLegal(e.f, &commuted) {
		*in = commuted
		e.stats.Commuted++
		return
	}
	cures := e.cures(*in)
	if promoted, ok := e.promoted(in); ok {
		cures = append(cures, e.cures(promoted)...)
	}
	slices.SortStableFunc(cures, func(a, b cure) int {
		return cmp.Or(a.cost-b.cost, b.reuses-a.reuses, len(a.copies)-len(b.copies))
	})
	var firstFailure *Error
	for _, r := range cures {
		before, taken := *e, e.scratch.snapshot()
		before.copies = slices.Clone(e.copies)
		if e.apply(in, r); e.err == nil {
			return
		}
		firstFailure = cmp.Or(firstFailure, e.err)
		*e = before
		e.scratch.restore(taken)
	}
	if e.err = firstFailure; e.err == nil {
		e.refuse(in)
	}
}

// cures lists every choice of copies that makes an instruction legal in its present encoding.
func (e *emitter) cures(in amdgpu.Inst) []cure {
	var found []cure
	trial, specs := in.Clone(), in.Desc().Operands()
	var choose func(place int, copies []sourceCopy)
	choose = func(place int, copies []sourceCopy) {
		if place == len(specs) {
			if isLegal(e.f, &trial) {
				found = append(found, e.priced(in, copies))
			}
			return
		}
		o, spec := in.Args[place], &specs[place]
		fault := faultAt(e.f, &in, place)
		if fault == amdgpu.Legal || fault == amdgpu.ConstantBus || fault == amdgpu.SecondLiteral {
			choose(place+1, copies)
		}
		for _, bank := range e.banksToTry(&in, place, fault) {
			c := sourceCopy{place, e.constantAs(o, spec), e.classFor(spec, bank)}
			trial.Args[place].Set(standIn(bank, spec.Class(e.t).Bits()))
			choose(place+1, append(slices.Clip(copies), c))
			trial.Args[place] = o
		}
	}
	choose(in.Desc().NumResults(), nil)
	return found
}

// banksToTry returns the banks in which a copy of a source might cure its fault, the likeliest first.
func (e *emitter) banksToTry(in *amdgpu.Inst, place int, fault amdgpu.Fault) []amdgpu.Bank {
	o, spec := in.Args[place], &in.Desc().Operands()[place]
	bits, banks := spec.Class(e.t).Bits(), e.t.OperandBanks(in.Desc(), spec)
	switch {
	case fault == amdgpu.Legal, fault == amdgpu.NoSuchRegister, banks == 0,
		o.IsReg() && e.f.Bits(o) != max(bits, dwordBits) && (e.f.Bits(o) != bits || e.scratch != nil),
		!o.IsReg() && !o.IsImm() && bits > dwordBits,
		o.Kind == amdgpu.KindNone, o.Kind == amdgpu.KindBlock, o.Kind == amdgpu.KindSubReg,
		spec.TiedTo() >= 0 && e.scratch != nil:
		return nil
	case banks == amdgpu.ScalarBank && isVector(e.f, o) && !e.scratch.readsFirstLane():
		return nil
	case banks&amdgpu.ScalarBank != 0 && banks != amdgpu.ScalarBank && !o.IsReg():
		return []amdgpu.Bank{amdgpu.ScalarBank, favouriteBank(banks)}
	}
	return []amdgpu.Bank{favouriteBank(banks)}
}

// standIn returns a register for asking whether a copy in a bank would be legal.
func standIn(bank amdgpu.Bank, bits int) amdgpu.Operand {
	const unusualSGPR = 96 // aligned for all but the widest tuples, and seldom among the other sources
	dwords := max(bits/dwordBits, 1)
	switch {
	case bank == amdgpu.ScalarBank && dwords <= 2:
		return amdgpu.SGPR(unusualSGPR, dwords).Operand()
	case bank == amdgpu.ScalarBank:
		return amdgpu.SGPR(0, dwords).Operand()
	case bank == amdgpu.AGPRBank:
		return amdgpu.AGPR(0, dwords).Operand()
	case bits == halfBits:
		return amdgpu.VGPR(0, 1).Sub(amdgpu.LowHalf).Operand()
	}
	return amdgpu.VGPR(0, dwords).Operand()
}

// constantAs returns what a register must hold to stand for an operand. A tuple repeats a 32-bit constant.
func (e *emitter) constantAs(o amdgpu.Operand, spec *amdgpu.OperandSpec) amdgpu.Operand {
	switch bits := spec.Class(e.t).Bits(); {
	case !o.IsImm():
		return o
	case bits <= dwordBits:
		return low(o)
	case spec.Type != amdgpu.NoType && spec.Type.Bits() < qwordBits:
		return imm(o.Imm()<<dwordBits | int64(uint32(o.Imm())))
	}
	return o.Value()
}

func (e *emitter) priced(in amdgpu.Inst, copies []sourceCopy) cure {
	r := cure{inst: in, copies: copies}
	for i, c := range copies {
		_, isKnown := e.findCopy(c.value, c.class)
		if !isKnown && !slices.ContainsFunc(copies[:i], func(earlier sourceCopy) bool {
			return earlier.value.Value() == c.value.Value() && earlier.class == c.class
		}) {
			r.cost += c.class.Bits() / dwordBits
			r.reuses += e.demand[in.Args[c.place].Value()]
		}
	}
	return r
}

func (e *emitter) apply(in *amdgpu.Inst, r cure) {
	repaired := r.inst.Clone()
	e.scratch.spareResults(r.reuses > 0)
	for _, c := range r.copies {
		register := e.copyOf(c.value, c.class)
		if repaired.Desc().Operands()[c.place].Class(e.t).Bits() == halfBits && !isScalar(e.f, register) {
			register = register.Part(amdgpu.LowHalf)
		}
		repaired.Args[c.place].Set(register)
	}
	if !isLegal(e.f, &repaired) {
		e.refuse(&repaired)
	}
	if e.err != nil {
		return
	}
	if repaired.Op != in.Op {
		e.stats.Promoted++
	}
	*in = repaired
}

// refuse reports the first operand that is still illegal.
func (e *emitter) refuse(in *amdgpu.Inst) {
	for i, spec := range in.Desc().Operands() {
		o, class := in.Args[i], spec.Class(e.t)
		switch fault := faultAt(e.f, in, i); {
		case fault == amdgpu.Legal:
		case fault == amdgpu.WrongBank && class.Banks() == amdgpu.ScalarBank && !o.Is(amdgpu.Def):
			e.fail("%s needs one value for the whole wave, but %s may hold a different one in each lane", in.Op, e.name(o))
		case fault == amdgpu.OutOfRange:
			e.fail("%s does not fit in the %s of %s", o, spec.Name, in.Op)
		case fault == amdgpu.NoSuchRegister:
			e.fail("%s has no register %s", e.t.Processor(), e.name(o))
		default:
			e.fail("%s cannot be the %s of %s, and no copy of it can", e.name(o), spec.Name, in.Op)
		}
	}
}

// promoted returns a 32-bit instruction in its VOP3 encoding, where the carries and conditions name VCC.
func (e *emitter) promoted(in *amdgpu.Inst) (amdgpu.Inst, bool) {
	code, ok := in.Desc().Related(amdgpu.VOP3Form)
	// The long form of a packed opcode has other defaults for which halves it reads.
	if !ok || !e.t.Supports(code) || in.Desc().Base() == op.V_PK_FMAC_F16_e64 {
		return amdgpu.Inst{}, false
	}
	long := e.recast(in, code)
	for i, spec := range long.Desc().Operands() {
		if long.Args[i].Kind == amdgpu.KindNone && (spec.Name == arg.SDst || spec.Name == arg.Src2) {
			long.Args[i].Set(e.t.VCC().Operand())
		}
	}
	return long, true
}

// recast returns an instruction with another opcode and the operands of the same names.
// Other controls get their defaults; other registers are left for the caller to set.
func (e *emitter) recast(in *amdgpu.Inst, code op.Code) amdgpu.Inst {
	var args []amdgpu.Operand
	for _, spec := range amdgpu.Describe(code).Operands() {
		o := in.Arg(spec.Name)
		if o.Kind == amdgpu.KindNone && spec.Class(e.t) == amdgpu.NoClass {
			o = imm(spec.Default())
		}
		args = append(args, o)
	}
	d := in.Desc()
	for _, o := range in.Args[len(d.Operands()):] {
		overlaps := o.Reg().Overlaps
		if !slices.ContainsFunc(d.ImplicitDefs(e.t), overlaps) && !slices.ContainsFunc(d.ImplicitUses(e.t), overlaps) {
			args = append(args, o)
		}
	}
	changed := e.f.NewInst(code, args...)
	changed.Pos, changed.Flags, changed.Extra = in.Pos, in.Flags|amdgpu.Rewritten, in.Extra
	return changed
}

// fitResults gives an instruction temporaries for results of the wrong class, and returns the copies to follow it.
func (e *emitter) fitResults(in *amdgpu.Inst) (after []amdgpu.Inst) {
	for i := range in.Desc().NumResults() {
		result, class := in.Args[i], e.resultClass(in.Desc(), i)
		switch {
		case faultAt(e.f, in, i) == amdgpu.Legal:
		case e.scratch != nil, e.f.Bits(result) != class.Bits(), in.Desc().IsTerminator(),
			isScalar(e.f, result) && class.Banks() != amdgpu.ScalarBank:
			e.refuse(in)
		default:
			temp := e.temp(class)
			in.Args[i].Set(temp)
			after = append(after, e.f.NewInst(op.COPY, result, temp))
			e.stats.CopiesInserted++
		}
	}
	return after
}

// fitLaneSelect moves the lane select of v_writelane_b32 to M0 if the bus is taken, since M0 does not travel on it.
// It returns the instruction that restores M0, if one is needed.
func (e *emitter) fitLaneSelect(in *amdgpu.Inst) (after []amdgpu.Inst) {
	place, m0 := in.Desc().Index(arg.Src1), amdgpu.M0.Operand()
	if in.Op != op.V_WRITELANE_B32 {
		return nil
	}
	for _, name := range [...]arg.Name{arg.Src0, arg.Src1} {
		if i := in.Desc().Index(name); faultAt(e.f, in, i) == amdgpu.NeedsLiteral {
			in.Args[i].Set(e.copyOf(in.Args[i], e.sgprs(dwordBits)))
		}
	}
	if faultAt(e.f, in, place) != amdgpu.ConstantBus {
		return nil
	}
	if e.live.has(amdgpu.M0) {
		saved := e.compute(op.S_MOV_B32, m0)
		after = append(after, e.f.Build(op.S_MOV_B32, m0, saved))
		if in.Arg(arg.Src0).Reg() == amdgpu.M0 {
			in.SetArg(arg.Src0, saved)
		}
	}
	e.add(op.S_MOV_B32, m0, source(in.Args[place]))
	in.Args[place].Set(m0)
	e.stats.CopiesInserted++
	return after
}

// changeDemand counts an instruction in or out, for each scalar that it reads.
func (e *emitter) changeDemand(in *amdgpu.Inst, change int) {
	for i, o := range in.Args {
		isRepeat := slices.ContainsFunc(in.Args[:i], func(earlier amdgpu.Operand) bool { return earlier.Value() == o.Value() })
		if !isRepeat && !o.Is(amdgpu.Def) && !isVector(e.f, o) {
			e.demand[o.Value()] = max(e.demand[o.Value()]+change, 0)
		}
	}
}
