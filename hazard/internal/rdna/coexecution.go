package rdna

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

// On gfx1250, transcendentals and matrix operations run beside the VALU operations that follow them, with no interlock.

const gfx125x = "gfx1250, gfx1251"

func coexecutes(t *amdgpu.Target) bool { return t.HasExtra(feature.CoexecutionHazards) }

// fillers is what keeps two vector operations apart. LLVM, the only source, counts a copy to or from LDS too.
const fillers = valu | transfer

// The phases of the patterns here say what the producer does with a fact's register.
const (
	producerWrites = iota
	producerReads
)

var transCoexecution = pattern{
	rule: diag.Rule{
		ID:      "hazard/trans-coexecution",
		Why:     "The VALU operation after a transcendental runs beside it, and may neither read its result nor overwrite its source.",
		Targets: gfx125x,
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       "v_exp_f32 v1, v0\nv_add_f32 v2, v1, v3",
			Good:      "v_exp_f32 v1, v0\nv_nop\nv_add_f32 v2, v1, v3",
		},
	}.WithRows(
		diag.Row{Case: "a VALU operation reads the result or overwrites the source", Targets: gfx125x, For: measured},
		diag.Row{
			Case: "a copy to or from LDS reads the result", Targets: gfx125x, Basis: diag.LLVMOnly,
			For: measured, Against: "other memory operations need no wait",
		},
		diag.Row{
			Case: "half of a dual-issued pair, or a second result, overwrites the source", Targets: gfx125x, Basis: diag.Suspected,
			For: "LLVM 23 counts those after a matrix operation", Against: "LLVM 22 and 23 do not pad it",
		},
	),
	applies:   coexecutes,
	producers: transcendental,
	start: func(m *machine) {
		for i, o := range m.named() {
			if o.Reg().IsPhysical() {
				m.begin(progress{reg: m.touched(i), phase: lo.Ternary[uint8](o.Is(amdgpu.Def), producerWrites, producerReads)})
			}
		}
	},
	lasts:     func(m *machine, _ *fact) bool { return !m.is(fillers) },
	consumers: fillers,
	check: func(m *machine, f *fact) {
		basis := lo.Ternary(m.is(transfer), diag.LLVMOnly, diag.Established)
		switch {
		case m.is(transcendental), m.sparesHalf(f):
		case f.phase == producerWrites && m.source(f.reg) >= 0, f.phase == producerReads && m.Arg(arg.VDst).Is(amdgpu.Def) && m.Arg(arg.VDst).Reg().Overlaps(f.reg):
			m.violate(f, basis, cure{nops: 1})
		case f.phase == producerReads && isVGPR(f.reg) && m.namesResult(f.reg):
			m.violate(f, diag.Suspected, cure{nops: 1})
		}
	},
	message:      "%s is touched by a transcendental and by the next VALU operation, which runs beside it; s_nop does not help",
	producerDoes: "used here", consumerDoes: "touched here",
}

// touched returns the register of an operand, or the half that a 16-bit operation uses where it names whole registers,
// as all do that are decoded for gfx1250 and use only low halves.
func (s *step) touched(i int) amdgpu.Reg {
	r, specs := s.Args[i].Reg(), s.desc.Operands()
	code, found := s.desc.Related(amdgpu.HalvesForm)
	if !found || i >= len(specs) || !isVGPR(r) || r.Bits() != 32 {
		return r
	}
	halves := amdgpu.Describe(code)
	if at := halves.Index(specs[i].Name); at < 0 || halves.Operands()[at].Class(s.target).Bits() != 16 {
		return r
	}
	isHigh := s.Args[i].Mods&amdgpu.SelectHigh != 0
	if s.Args[i].Is(amdgpu.Def) || specs[i].TiedTo() >= 0 {
		isHigh = s.Arg(arg.Src0).Mods&amdgpu.ResultHigh != 0
	}
	return r.Sub(lo.Ternary(isHigh, amdgpu.HighHalf, amdgpu.LowHalf))
}

// sparesHalf reports whether a fact is about a half, which the operands that could conflict with it leave alone.
func (s *step) sparesHalf(f *fact) bool {
	if f.reg.Bits() != 16 {
		return false
	}
	for i, o := range s.named() {
		if o.Is(amdgpu.Def) == (f.phase == producerReads) && s.touched(i).Overlaps(f.reg) {
			return false
		}
	}
	return true
}

// shadow returns how many VALU operations after a matrix operation run beside it. Another matrix operation needs one more.
func (m *machine) shadow() uint8 {
	const fp6Format, fp4Format = 2, 4 // the formats go from wide to narrow
	shape, widest := m.desc.Matrix(), min(m.Arg(arg.MatrixAFormat).Imm(), m.Arg(arg.MatrixBFormat).Imm())
	isSlow := m.target.HasExtra(feature.SlowWMMA) && m.Profile != diag.LLVM22 // which pads as for gfx1250
	switch {
	case !m.usesMatrixCore():
		return 0
	case isSlow && shape.HasFormats():
		return lo.Ternary[uint8](widest == fp4Format, 8, 16)
	case isSlow:
		return lo.Ternary[uint8](shape.IsInteger || shape.Depth == 128 && !m.desc.IsSWMMAC(), 16, 8)
	case m.desc.IsSWMMAC():
		return lo.Ternary[uint8](shape.IsInteger, 4, 2)
	}
	return lo.Ternary[uint8](shape.IsInteger || shape.HasFormats() && widest < fp6Format, 8, 4)
}

// usesMatrixCore tells the matrix operations that run beside the VALU from those that run on it: the ones on 32 and
// 64 bits, and the shallow sparse ones that gfx1250 keeps from gfx1201, after which llc 23 pads no VALU operation.
func (s *step) usesMatrixCore() bool {
	if !s.is(matrix) {
		return false
	}
	const sparseRowBits = 1024
	shape := s.desc.Matrix()
	return shape.InputBits < 32 && (!s.desc.IsSWMMAC() || int(shape.Depth)*int(shape.InputBits) >= sparseRowBits)
}

// beginShadow starts an occurrence for an operand of a matrix operation. Its count is the VALU operations that must
// still follow, and one more.
func (m *machine) beginShadow(name arg.Name, p progress) {
	if p.reg, p.count = m.Arg(name).Reg(), m.shadow()+1; isVGPR(p.reg) && m.usesMatrixCore() {
		m.begin(p)
	}
}

func shadowLasts(m *machine, f *fact) bool {
	if m.is(fillers) {
		f.count--
	}
	return f.count > 0
}

const wmmaIntoV0 = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[24:31]\n"

var matrixCoexecution = pattern{
	rule: diag.Rule{
		ID: "hazard/wmma-coexecution",
		Why: "The 2 to 16 VALU operations after a matrix operation run beside it, " +
			"and may neither touch its result nor overwrite its matrices or index.",
		Targets: gfx125x,
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       wmmaIntoV0 + "v_not_b32 v40, v0",
			Good:      wmmaIntoV0 + "v_nop\nv_nop\nv_nop\nv_nop\nv_not_b32 v40, v0",
		},
	}.WithRows(
		diag.Row{Case: "a VALU or a matrix operation follows", Targets: gfx125x, For: measured},
		diag.Row{
			Case:    "a transcendental follows, a pair or a second result overwrites, or gfx1251 needs longer than gfx1250",
			Targets: gfx125x, Basis: diag.Documented, For: "LLVM 23", Against: "LLVM 22 does not pad it",
		},
	),
	applies:   coexecutes,
	producers: matrix,
	start: func(m *machine) {
		m.beginShadow(arg.VDst, progress{phase: producerWrites})
		m.beginShadow(arg.Src0, progress{phase: producerReads})
		m.beginShadow(arg.Src1, progress{phase: producerReads})
		if m.desc.IsSWMMAC() {
			m.beginShadow(arg.Src2, progress{phase: producerReads})
		}
	},
	lasts:     shadowLasts,
	consumers: valu,
	check: func(m *machine, f *fact) {
		switch isResult := f.phase == producerWrites; {
		case m.is(matrix):
			if isResult && m.usesMatrixCore() && m.multiplies(f.reg) {
				m.violate(f, diag.Established, cure{nops: f.count})
			}
		case f.count == 1:
		case isResult && m.source(f.reg) >= 0, m.Arg(arg.VDst).Reg().Overlaps(f.reg):
			m.violate(f, lo.Ternary(m.is(transcendental), diag.Documented, diag.Established), cure{nops: f.count - 1})
		case m.namesResult(f.reg):
			m.violate(f, diag.Documented, cure{nops: f.count - 1})
		}
	},
	message:      "%s is touched while a matrix operation that uses it is still running; only VALU operations count towards the wait",
	producerDoes: "used here", consumerDoes: "touched here",
}

var matrixAccumulator = pattern{
	rule: diag.Rule{
		ID:      "hazard/wmma-accumulator",
		Why:     "Overwriting the accumulator of a running matrix operation is reported to give wrong results, though LLVM allows it.",
		Targets: gfx125x + "; a warning, and an error under the strict profile",
		Source:  "llvm-project issue 222932, which is open",
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       wmmaIntoV0 + "v_mov_b32 v24, 0",
			Good:      wmmaIntoV0 + "v_nop\nv_nop\nv_nop\nv_nop\nv_mov_b32 v24, 0",
		},
	},
	applies:   coexecutes,
	producers: matrix,
	start: func(m *machine) {
		if m.desc.IsWMMA() && m.Arg(arg.Src2).Reg() != m.Arg(arg.VDst).Reg() {
			m.beginShadow(arg.Src2, progress{basis: diag.Suspected})
		}
	},
	lasts:     shadowLasts,
	consumers: valu,
	check: func(m *machine, f *fact) {
		if f.count > 1 && !m.is(matrix) && m.namesResult(f.reg) {
			m.violate(f, diag.Established, cure{nops: f.count - 1})
		}
	},
	message:      "%s is overwritten while a matrix operation may still read it as its accumulator",
	producerDoes: "read here", consumerDoes: "overwritten here",
}
