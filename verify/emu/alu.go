package emu

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

const none = -1

// An aluForm is an operation in one encoding: where it finds its inputs, and where its results go.
type aluForm struct {
	operation
	mnemonic mnemonic
	d        *amdgpu.Desc
	// The positions of operands. A flag without one is SCC or VCC.
	inputs                        []int
	output, flagInput, flagOutput int
}

func decodeALU(d *amdgpu.Desc) handler {
	m := parseMnemonic(d)
	switch d.Base() { // these names do not say enough
	case op.S_UADDO_PSEUDO, op.S_USUBO_PSEUDO, op.S_ADD_CO_PSEUDO, op.S_SUB_CO_PSEUDO:
		m.result, m.source = format{unsigned, 32}, format{unsigned, 32}
	}
	form := &aluForm{operation: meaning(d, m), mnemonic: m, d: d, output: none, flagInput: none, flagOutput: none}
	if form.rule == nil {
		return nil
	}
	form.findOperands()
	switch {
	case len(form.inputs) > len(form.sources), d.Has(arg.ByteSel), m.isPacked && (d.IsDPP() || d.IsSDWA()):
		return nil
	case d.IsSALU() || strings.HasPrefix(d.Base().String(), "V_S_"):
		return form.runScalar
	}
	return form.runVector
}

func (form *aluForm) findOperands() {
	for i, spec := range form.d.Operands() {
		switch {
		case spec.Role == amdgpu.RoleResult && (i > 0 || spec.Name == arg.SDst && form.d.IsVALU()):
			form.flagOutput = i
		case spec.Role == amdgpu.RoleResult:
			form.output = i
		case spec.Role == amdgpu.RoleSource, spec.Name == arg.SImm16, spec.Name == arg.Src0:
			form.inputs = append(form.inputs, i)
		}
	}
	if form.has(readsFlag) && len(form.inputs) == 3 && form.mnemonic.stem != "DIV_FMAS" {
		form.flagInput, form.inputs = form.inputs[2], form.inputs[:2]
	}
}

// begin returns the lane that the operation is computed in, with what all lanes share.
func (form *aluForm) begin(w *Wave, in *amdgpu.Inst) *lane {
	w.lane = lane{source: form.sources[0], result: form.result, table: in.Arg(arg.BitOp3).Imm(), undefined: w.undefined&1 != 0}
	return &w.lane
}

func (form *aluForm) compute(w *Wave, l *lane, id int) int64 {
	l.id = id
	l.a = form.sources[0].extend(w.sources[0].lanes[id])
	l.b = form.sources[1].extend(w.sources[1].lanes[id])
	l.c = form.sources[2].extend(w.sources[2].lanes[id])
	return form.rule(l)
}

// oldValue returns the operand that holds what the result keeps where it is not written.
func (form *aluForm) oldValue(in *amdgpu.Inst) amdgpu.Operand {
	specs := form.d.Operands()
	if i := slices.IndexFunc(specs, func(s amdgpu.OperandSpec) bool { return s.TiedTo() == 0 }); i >= 0 {
		return in.Args[i]
	}
	if form.output == none {
		return amdgpu.Operand{}
	}
	// MIR ties an extra implicit operand to an SDWA result that keeps bits.
	for _, o := range in.Args[len(specs):] {
		if form.d.IsSDWA() && o.IsReg() && o.Reg().Bank() != amdgpu.ScalarBank && !o.Is(amdgpu.Def) {
			return o
		}
	}
	return in.Args[form.output]
}

// runScalar computes once, or for every lane, active or not, if some input is per-lane.
func (form *aluForm) runScalar(w *Wave, in *amdgpu.Inst) {
	old, flags := &w.old, &w.carry
	old.perLane, flags.perLane = false, false
	perLane := form.readScalarInputs(w, in, old, flags)
	l, results := form.begin(w, in), &w.result
	out := form.outputModifiers(in)
	for id := range choose(perLane, int64(w.size), 1) {
		l.old, l.flag = int64(old.lanes[id]), flags.lanes[id] != 0
		results.lanes[id] = out.apply(form.compute(w, l, int(id)))
		flags.lanes[id] = uint64(bit(form.has(setsFlag) && l.flag || !form.has(setsFlag) && results.lanes[id] != 0))
	}
	if results.perLane, flags.perLane = perLane, perLane; !perLane {
		results.fill(results.lanes[0])
		flags.fill(flags.lanes[0])
	}
	form.writeScalarResults(w, in, results, flags)
}

func (form *aluForm) writesExec() bool { return strings.HasSuffix(form.mnemonic.stem, "EXEC") }

func (form *aluForm) readScalarInputs(w *Wave, in *amdgpu.Inst, old, flags *vector) (perLane bool) {
	for i, position := range form.inputs {
		v := w.read(in.Args[position], &w.sources[i])
		if form.d.Operands()[position].Name == arg.SImm16 {
			v.fill(uint64(format{form.sources[i].kind, 16}.extend(v.lanes[0])))
		}
		applySign(v, in.Args[position].Mods, form.sources[i])
		perLane = perLane || v.perLane
	}
	if form.writesExec() {
		w.read(amdgpu.EXEC.Operand(), &w.sources[1])
	}
	if form.has(readsOld) {
		w.read(form.oldValue(in), old)
	}
	if form.flagInput != none {
		w.readCondition(in.Args[form.flagInput], allLanes, flags)
	} else if form.has(readsFlag) {
		w.read(amdgpu.SCC.Operand(), flags)
	}
	return perLane || old.perLane || flags.perLane
}

func (form *aluForm) writeScalarResults(w *Wave, in *amdgpu.Inst, results, flags *vector) {
	if form.writesExec() {
		w.write(w.place(amdgpu.EXEC.Slice(0, form.result.bits/32).Operand()), results)
		if strings.HasSuffix(form.mnemonic.stem, "SAVEEXEC") {
			results = &w.sources[1]
		}
	}
	if form.output != none {
		w.write(w.place(in.Args[form.output]), results)
	}
	switch {
	case !slices.Contains(form.d.ImplicitDefs(w.f.Target), amdgpu.SCC):
	case strings.HasSuffix(form.d.Base().String(), "_PSEUDO"):
		w.clobber(amdgpu.SCC.Operand())
	default:
		w.write(w.place(amdgpu.SCC.Operand()), flags)
	}
	if form.flagOutput != none {
		for lane, flag := range &flags.lanes {
			flags.lanes[lane] = -flag
		}
		w.write(w.place(in.Args[form.flagOutput]), flags)
	}
}

func (form *aluForm) runVector(w *Wave, in *amdgpu.Inst) {
	if form.mnemonic.isPacked {
		form.runPacked(w, in)
		return
	}
	lanes := w.exec
	for i, position := range form.inputs {
		v := w.read(in.Args[position], &w.sources[i])
		if i == 0 && (form.d.IsDPP() || form.d.Has(arg.DPPControl)) {
			lanes = w.shuffle(in, v)
		}
		form.applySourceModifiers(w, in, i, v)
	}
	var flagsIn, flagsOut uint64
	if form.has(readsFlag) {
		flagsIn = w.readMask(form.flagOperand(w, in, form.flagInput))
	}
	l, out := form.begin(w, in), form.outputModifiers(in)
	for id := range lanesOf(lanes) {
		l.flag = hasLane(flagsIn, id)
		w.result.lanes[id] = out.apply(form.compute(w, l, id))
		flagsOut |= uint64(bit(l.flag)) << id
	}
	if form.output != none {
		form.placeResult(w, in, lanes)
		w.result.perLane = true
		w.write(w.place(in.Args[form.output]), &w.result)
	}
	form.writeFlags(w, in, flagsOut)
}

func (form *aluForm) flagOperand(w *Wave, in *amdgpu.Inst, position int) amdgpu.Operand {
	if position == none {
		return w.f.Target.VCC().Operand()
	}
	return in.Args[position]
}

func (form *aluForm) writeFlags(w *Wave, in *amdgpu.Inst, flags uint64) {
	implicit := form.d.ImplicitDefs(w.f.Target)
	switch {
	case form.flagOutput == none && !slices.ContainsFunc(implicit, amdgpu.VCC.Overlaps):
	case strings.HasSuffix(form.d.Base().String(), "_PSEUDO"):
		w.clobber(w.f.Target.VCC().Operand())
	default:
		w.writeValue(form.flagOperand(w, in, form.flagOutput), flags)
	}
	if slices.ContainsFunc(implicit, amdgpu.EXEC.Overlaps) {
		w.setExec(flags)
	}
}

// runPacked computes the low and the high half of each lane apart.
func (form *aluForm) runPacked(w *Wave, in *amdgpu.Inst) {
	l, out, bits := form.begin(w, in), form.outputModifiers(in), form.result.bits
	w.result.fill(0).perLane = true
	for element := range 2 {
		for i, position := range form.inputs {
			form.readElement(w, in.Args[position], form.d.Operands()[position].HasModifiers, element, &w.sources[i])
		}
		switch form.mnemonic.stem {
		case "FMAC":
			form.readElement(w, form.oldValue(in), false, element, &w.sources[2])
		case "MOV": // each half has a source of its own
			form.readElement(w, in.Args[form.inputs[element]], true, 0, &w.sources[0])
		}
		for id := range lanesOf(w.exec) {
			w.result.lanes[id] |= out.apply(form.compute(w, l, id)) << (bits * element)
		}
	}
	w.write(w.place(in.Args[form.output]), &w.result)
}

func (form *aluForm) readElement(w *Wave, o amdgpu.Operand, hasModifiers bool, element int, v *vector) {
	if !hasModifiers {
		o.Mods = amdgpu.SelectHighForHigh
	}
	selectsHigh, negates := amdgpu.SelectHigh, amdgpu.Neg
	if element == 1 {
		selectsHigh, negates = amdgpu.SelectHighForHigh, amdgpu.NegHigh
	}
	f := form.sources[0]
	if w.read(o, v); o.Mods&selectsHigh != 0 && (o.IsReg() || f.bits == 16) { // a 32-bit constant serves both halves
		shiftDown(v, f.bits)
	}
	if o.Mods&negates != 0 {
		applySign(v, amdgpu.Neg, f)
	}
}
