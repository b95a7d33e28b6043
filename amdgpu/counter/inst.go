package counter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A form is an instruction that does nothing but wait.
type form struct {
	code     op.Code
	counters []Counter
}

// The forms, in order of preference among those of one generation.
var forms = [...]form{
	{op.S_WAITCNT, []Counter{Load, Export, DS}},
	{op.S_WAITCNT_DEPCTR, []Counter{Hold, SALUSDst, VALUVDst, VALUSDst, VALUSSrc, VALUVCC, VMEMVSrc}},
	{op.S_WAITCNT_VSCNT, []Counter{Store}},
	{op.S_WAITCNT_VMCNT, []Counter{Load}},
	{op.S_WAITCNT_EXPCNT, []Counter{Export}},
	{op.S_WAITCNT_LGKMCNT, []Counter{DS}},
	{op.S_WAIT_LOADCNT, []Counter{Load}},
	{op.S_WAIT_STORECNT, []Counter{Store}},
	{op.S_WAIT_DSCNT, []Counter{DS}},
	{op.S_WAIT_LOADCNT_DSCNT, []Counter{Load, DS}},
	{op.S_WAIT_STORECNT_DSCNT, []Counter{Store, DS}},
	{op.S_WAIT_EXPCNT, []Counter{Export}},
	{op.S_WAIT_SAMPLECNT, []Counter{Sample}},
	{op.S_WAIT_BVHCNT, []Counter{BVH}},
	{op.S_WAIT_KMCNT, []Counter{Scalar}},
	{op.S_WAIT_ASYNCCNT, []Counter{Async}},
	{op.S_WAIT_TENSORCNT, []Counter{Tensor}},
	{op.S_WAIT_XCNT, []Counter{Translation}},
}

// The layout of GFX12's combined forms.
const pairShift, pairMask = 8, 0x3f

// formOf returns the form of a wait instruction, or nil. A compiler's soft wait is taken at its word.
func formOf(in *amdgpu.Inst) *form {
	d := in.Desc()
	if !d.IsWait() {
		return nil
	}
	for i := range forms {
		if forms[i].code == d.Base() {
			return &forms[i]
		}
	}
	return nil
}

func (f *form) isPacked() bool { return f.code == op.S_WAITCNT || f.code == op.S_WAITCNT_DEPCTR }

func (f *form) isPair() bool { return len(f.counters) == 2 }

func (f *form) takesRegister() bool { return amdgpu.Describe(f.code).IsSOPK() }

func (f *form) holds(w Wait) bool {
	for _, c := range f.counters {
		w = w.With(c, None)
	}
	return w.IsEmpty()
}

func (f *form) get(l *layout, operand int64, c Counter) int {
	switch {
	case f.isPacked():
		return l[c].Get(operand)
	case f.isPair() && c == DS:
		return int(operand & pairMask)
	case f.isPair():
		return int(operand >> pairShift & pairMask)
	}
	return int(uint16(operand))
}

func (f *form) encode(t *amdgpu.Target, w Wait) (operand int64) {
	l := layoutOf(t)
	for _, c := range f.counters {
		if value := min(w.Get(c), l.max(c)); f.isPacked() {
			operand = l[c].Set(operand, value)
		} else {
			operand = operand<<pairShift | int64(value)
		}
	}
	return operand
}

func (f *form) build(fn *amdgpu.Function, w Wait) amdgpu.Inst {
	operand := amdgpu.Imm(f.encode(fn.Target, w))
	if f.takesRegister() {
		return fn.NewInst(f.code, amdgpu.Null.Operand(), operand)
	}
	return fn.NewInst(f.code, operand)
}

// isKnown reports whether the instruction's count is in the code. A register operand adds to it at run time.
func (f *form) isKnown(in *amdgpu.Inst) bool {
	return in.Arg(arg.SImm16).IsImm() && (!f.takesRegister() || in.Arg(arg.SDst).Reg().IsNull())
}

// ownFields lists the operands by which other instructions wait before they run.
var ownFields = [...]struct {
	name    arg.Name
	counter Counter
	none    int
}{{arg.WaitExp, Export, 7}, {arg.WaitVDst, VALUVDst, 15}, {arg.WaitVSrc, VMEMVSrc, 1}}

// IsWait reports whether an instruction does nothing but wait for counters.
func IsWait(in *amdgpu.Inst) bool { return formOf(in) != nil }

// Of returns what an instruction waits for before it runs, as a wait instruction or by a field of its own.
func Of(t *amdgpu.Target, in *amdgpu.Inst) Wait {
	if !MayWait(in.Desc()) {
		return Wait{}
	}
	l := layoutOf(t)
	return l.waitOf(in)
}

// MayWait reports whether [Of] can find a wait in an instruction with this opcode.
func MayWait(d *amdgpu.Desc) bool {
	return d.IsSALU() && d.IsWait() || d.IsVINTERP() || d.IsLDSDirect()
}

// WaitOf is [Of] for the model's target, and faster.
func (m *Model) WaitOf(in *amdgpu.Inst) Wait { return m.layout.waitOf(in) }

func (l *layout) waitOf(in *amdgpu.Inst) (w Wait) {
	switch d := in.Desc(); {
	case d.IsVINTERP() || d.IsLDSDirect():
		for _, field := range ownFields {
			if o := in.Arg(field.name); o.IsImm() && uint64(o.Imm()) < uint64(field.none) {
				w = w.With(field.counter, int(o.Imm()))
			}
		}
	case in.Op == op.S_WAIT_IDLE:
		for c := range Count {
			w = w.With(c, 0)
		}
	case d.IsSALU():
		if f := formOf(in); f != nil && f.isKnown(in) {
			operand := in.Arg(arg.SImm16).Imm()
			for _, c := range f.counters {
				if value := f.get(l, operand, c); value < l.max(c) {
					w.strictness[c] = uint8(None - value)
				}
			}
		}
	}
	return w
}

// formFor returns the target's preferred form that can express a whole wait, or nil.
func formFor(t *amdgpu.Target, w Wait) *form {
	for i := range forms {
		// GFX12 still decodes s_waitcnt, but as a wait for everything.
		if f := &forms[i]; f.holds(w) && t.Encodes(f.code) && (f.code != op.S_WAITCNT || !t.HasExtra(feature.SplitCounters)) {
			return f
		}
	}
	return nil
}

// Split divides a wait into the fewest parts that each take one instruction.
func (w Wait) Split(t *amdgpu.Target) []Wait {
	var parts []Wait
	for c, value := range w.All() {
		fits := func(part Wait) bool { return formFor(t, part.With(c, value)) != nil }
		if i := slices.IndexFunc(parts, fits); i >= 0 {
			parts[i] = parts[i].With(c, value)
		} else if fits(Wait{}) {
			parts = append(parts, For(c, value))
		}
	}
	return parts
}

// Insts returns the instructions for a wait.
func (w Wait) Insts(f *amdgpu.Function) []amdgpu.Inst {
	var insts []amdgpu.Inst
	for _, part := range w.Split(f.Target) {
		insts = append(insts, formFor(f.Target, part).build(f, part))
	}
	return insts
}

// Assembly returns the instructions for a wait as text.
func (w Wait) Assembly(t *amdgpu.Target) []string {
	var lines []string
	for _, part := range w.Split(t) {
		lines = append(lines, formFor(t, part).spell(t, part))
	}
	return lines
}

// Quote returns the instructions for a wait as they stand in a sentence.
func (w Wait) Quote(t *amdgpu.Target) string {
	return "`" + strings.Join(w.Assembly(t), "` and `") + "`"
}

func (f *form) spell(t *amdgpu.Target, w Wait) string {
	text, prefix := strings.ToLower(fmt.Sprint(f.code)), ""
	switch {
	case f.takesRegister():
		return fmt.Sprintf("%s null, %#x", text, f.encode(t, w))
	case !f.isPacked():
		return fmt.Sprintf("%s %#x", text, f.encode(t, w))
	case f.code == op.S_WAITCNT_DEPCTR:
		if prefix = "depctr_"; t.Generation() >= 12 {
			text = "s_wait_alu"
		}
	}
	for _, c := range f.counters {
		if w.Has(c) {
			text += " " + prefix + c.Spell(t, w.Get(c))
		}
	}
	return text
}

// CanTighten reports whether [Tighten] can make an instruction wait for a counter.
func CanTighten(t *amdgpu.Target, in *amdgpu.Inst, c Counter) bool {
	if f := formOf(in); f != nil {
		return !in.Is(amdgpu.Symbolic) && f.isKnown(in) && tightened(t, f, Of(t, in).With(c, 0)) != nil &&
			(f.code == op.S_WAITCNT_DEPCTR) != c.IsMemory()
	}
	for _, field := range ownFields {
		if field.counter == c && in.Desc().Has(field.name) {
			return true
		}
	}
	return false
}

// tightened returns the form that an instruction takes in order to express a wait: its own, if that will do.
func tightened(t *amdgpu.Target, own *form, w Wait) *form {
	if own.holds(w) {
		return own
	}
	return formFor(t, w)
}

// Tighten makes an instruction do as much of a wait as it can besides its own, and returns the rest.
func Tighten(f *amdgpu.Function, in *amdgpu.Inst, w Wait) (rest Wait) {
	for c, value := range w.All() {
		switch own := Of(f.Target, in); {
		case own.Get(c) <= value:
		case !CanTighten(f.Target, in, c):
			rest = rest.With(c, value)
		case IsWait(in):
			own = own.With(c, value)
			changed := tightened(f.Target, formOf(in), own).build(f, own)
			in.Op, in.Args, in.Flags = changed.Op, changed.Args, in.Flags|amdgpu.Rewritten
		default:
			for _, field := range ownFields {
				if field.counter == c {
					in.SetArg(field.name, amdgpu.Imm(int64(min(value, field.none-1))))
				}
			}
		}
	}
	return rest
}
