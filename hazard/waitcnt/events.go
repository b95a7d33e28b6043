package waitcnt

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

func isExpert(e counter.Event) bool { return e >= counter.PlainALU }

func isALU(e counter.Event) bool { return e >= counter.PlainALU && e <= counter.MatrixALU }

// isCopy tells the copies to and from LDS that have counters of their own, which no convention drains.
func isCopy(e counter.Event) bool { return e == counter.AsyncCopy || e == counter.TensorCopy }

func isExport(e counter.Event) bool { return e >= counter.ColorExport && e <= counter.ParameterExport }

// A model is what the analysis takes for true of a target's counters.
type model struct {
	counter.Model
	target *amdgpu.Target
	engine.Judge
	// flatIsGlobal says that flat addresses are taken to point at memory: GFX7 and GFX8 have no other global access.
	flatIsGlobal bool
	// followsLanes says that it matters whether a load's lanes are still active.
	followsLanes bool
	laneMasks    flow.RegMask // then has EXEC
}

func newModel(t *amdgpu.Target, judge engine.Judge) model {
	m := model{
		Model: counter.NewModel(t), target: t, Judge: judge,
		flatIsGlobal: t.Generation() < 9 && judge.Profile != diag.Strict,
		followsLanes: t.Generation() < 11 && judge.Severity(diag.Disputed) != diag.SeverityError,
	}
	if m.followsLanes {
		m.laneMasks = flow.MaskOf(amdgpu.EXEC)
	}
	return m
}

// An operation is the events that one instruction raises.
type operation struct {
	counter.Operation
	// assumedGlobal marks a flat operation whose second event is doubtful.
	assumedGlobal bool
}

func (m *model) classify(in *amdgpu.Inst) operation {
	o := operation{Operation: m.Raises(in)}
	if o.Second == counter.FlatLDS && m.flatIsGlobal && len(in.Memory()) == 0 {
		o.Main, o.assumedGlobal = lo.Ternary(o.Main == counter.FlatStore, counter.VMEMStore, counter.VMEMLoad), true
	}
	return o
}

// expertEvent returns what an instruction raises besides, in expert scheduling mode.
func expertEvent(d *amdgpu.Desc) counter.Event {
	switch {
	case d.IsFLAT():
		return counter.FlatSources
	case d.IsVMEM():
		return counter.VMEMSources
	case d.IsDS():
		return counter.LDSSources
	case !d.IsVALU(), d.Access().Is(amdgpu.TensorAccess):
		return counter.NoEvent
	case d.IsWMMA() && d.Matrix().InputBits < 32, d.IsSWMMAC(), d.IsDOT():
		return counter.MatrixALU
	case d.IsTranscendental():
		return counter.TranscendentalALU
	}
	for _, spec := range d.Operands() {
		if spec.Type == amdgpu.Float64 {
			return counter.DoubleALU
		}
	}
	return counter.PlainALU
}

// setsSchedulingMode reports whether an instruction switches expert scheduling mode, and to what.
// A value from a register is taken to switch it off.
func (m *model) setsSchedulingMode(in *amdgpu.Inst) (expert, sets bool) {
	const schedulingMode, idAndOffset, expertBit = 26, 0x7ff, 2
	if in.Op != op.S_SETREG_IMM32_B32 && in.Op != op.S_SETREG_B32 || !m.target.HasExtra(feature.ExpertScheduling) {
		return false, false
	}
	// What a register holds is not known, so it may turn the mode on.
	return in.Op == op.S_SETREG_B32 || in.Arg(arg.Imm).Imm()&expertBit != 0, in.Arg(arg.SImm16).Imm()&idAndOffset == schedulingMode
}

// halfLoaded returns the half of its result that a 16-bit load writes, or the whole result for any other.
func halfLoaded(d *amdgpu.Desc, result amdgpu.Reg) span {
	s := spanOf(result)
	if !d.IgnoresTiedSource() || result.Bits() != 32 {
		return s
	}
	return s.half(d.Access().Half)
}

// halfStored returns what a store reads of a register: from GFX11 on, a short one needs only its half of the data.
func (w *walker) halfStored(r amdgpu.Reg) span {
	s, a := spanOf(r), w.desc.Access()
	if w.target.Generation() < 11 || a.Kind != amdgpu.StoreAccess || a.Bytes == 0 || a.Bytes > 2 || r.Bits() != 32 ||
		lo.CountBy(w.inst.Args, func(o amdgpu.Operand) bool { return o.Reg().Overlaps(r) }) > 1 {
		return s
	}
	if i := slices.IndexFunc(w.desc.Operands(), func(s amdgpu.OperandSpec) bool { return s.Role == amdgpu.RoleData }); lo.NthOrEmpty(w.inst.Args, i).Reg() != r {
		return s
	}
	return s.half(cmp.Or(a.Half, amdgpu.LowHalf))
}

// mayPointSample reports whether an instruction may bypass the sampler, and so finish like a plain load.
func (m *model) mayPointSample(in *amdgpu.Inst) bool {
	return m.target.Has(feature.PointSampleAccel) && in.Desc().ImageKind() == amdgpu.ImageSample
}

// returnsToCaller tells a return from a tail call and from the end of the program, which need no wait.
func returnsToCaller(in *amdgpu.Inst, d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.SI_RETURN, op.SI_RETURN_TO_EPILOG, op.SI_WHOLE_WAVE_FUNC_RETURN, op.S_SETPC_B64_return:
		return !in.Is(amdgpu.Local)
	}
	return false
}
