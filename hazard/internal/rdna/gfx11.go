package rdna

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

func fromGFX11(t *amdgpu.Target) bool { return t.Generation() >= 11 }

func isGFX11Wave64(t *amdgpu.Target) bool { return t.Generation() == 11 && t.WaveSize() == 64 }

// beginForVGPRs starts an occurrence for each vector operand.
func (m *machine) beginForVGPRs(p progress) {
	for _, o := range m.named() {
		if p.reg = o.Reg(); isVGPR(p.reg) {
			m.begin(p)
		}
	}
}

// beginForResults starts an occurrence for each vector result.
func (m *machine) beginForResults(p progress) {
	for p.reg = range m.defs() {
		if isVGPR(p.reg) {
			m.begin(p)
		}
	}
}

// countVALU counts the current instruction in a fact if it is a VALU operation, and reports whether the count is
// still at most the limit.
func (m *machine) countVALU(f *fact, limit uint8) bool {
	if m.is(valu) {
		f.count++
	}
	return f.count <= limit
}

// A fact's count is the VALU operations since. Its phase is 1 if a transcendental, which may finish out of turn, is
// among them or is the producer.
var ldsDirectVALU = pattern{
	rule: diag.Rule{
		ID:      "hazard/ldsdir-valu",
		Why:     "A parameter or direct load writes its VGPR without waiting for earlier VALU operations on it.",
		Targets: "GFX11, GFX12",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1100",
			Bad:       "v_add_f32 v2, v1, v3\nlds_param_load v1, attr0.x wait_vdst:15",
			Good:      "v_add_f32 v2, v1, v3\nlds_param_load v1, attr0.x wait_vdst:0",
		},
	},
	applies:   fromGFX11,
	producers: valu,
	start: func(m *machine) {
		if m.is(transcendental) {
			m.beginForVGPRs(progress{phase: 1})
		} else {
			m.beginForVGPRs(progress{})
		}
	},
	lasts: func(m *machine, f *fact) bool {
		const mostInFlight = 14
		if m.is(transcendental) {
			f.phase = 1
		}
		superseded := m.is(valu) && m.namesWhole(f.reg)
		return !superseded && !m.drainsVALU() && m.wait.Get(counter.VALUVDst) > valuBehind(f) && m.countVALU(f, mostInFlight)
	},
	consumers: ldsDirect,
	check: func(m *machine, f *fact) {
		if m.writes(f.reg) && m.wait.Get(counter.VALUVDst) > valuBehind(f) {
			m.violate(f, diag.Established, waitFor(counter.VALUVDst, valuBehind(f)))
		}
	},
	message:      "a load from LDS overwrites %s while a VALU operation may still use it",
	producerDoes: "used here", consumerDoes: "overwritten here",
}

// valuBehind returns how many VALU operations are sure to finish after the one of an ldsDirectVALU fact.
func valuBehind(f *fact) int {
	if f.phase == 1 {
		return 0
	}
	return int(f.count)
}

func (s *step) namesWhole(r amdgpu.Reg) bool {
	for _, o := range s.named() {
		if o.Reg().Contains(r) {
			return true
		}
	}
	return false
}

var ldsDirectVMEM = pattern{
	rule: diag.Rule{
		ID:      "hazard/ldsdir-vmem",
		Why:     "A parameter or direct load writes its VGPR without waiting for an earlier memory operation to read it.",
		Targets: "GFX11, GFX12",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1100",
			Bad:       "global_store_b32 v[2:3], v1, off\nlds_param_load v1, attr0.x wait_vdst:15",
			Good: "global_store_b32 v[2:3], v1, off\n" +
				"s_waitcnt_depctr depctr_vm_vsrc(0)\n" +
				"lds_param_load v1, attr0.x wait_vdst:15",
		},
	},
	applies:   fromGFX11,
	producers: memory,
	start:     func(m *machine) { m.beginForVGPRs(progress{}) },
	lasts: func(m *machine, _ *fact) bool {
		return !m.is(valu|export) && !m.drains(counter.VMEMVSrc) && !m.drainsAllLoads()
	},
	consumers: ldsDirect,
	check: func(m *machine, f *fact) {
		if m.writes(f.reg) && !m.drains(counter.VMEMVSrc) {
			m.violate(f, diag.Established, waitFor(counter.VMEMVSrc, 0))
		}
	},
	message:      "a load from LDS overwrites %s while a memory operation may still use it",
	producerDoes: "used here", consumerDoes: "overwritten here",
}

// The phases of partialForwarding. A fact's count is the VALU operations since the first write, or since the second.
const (
	wroteFirst = iota
	changedEXEC
	wroteSecond // the fact's other register
)

var partialForwarding = pattern{
	rule: diag.Rule{
		ID:      "hazard/partial-forwarding",
		Why:     "Two results forwarded to one VALU operation are merged under one EXEC, though a scalar write changed it between them.",
		Targets: "GFX11 in wave64",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1100",
			Wave:      64,
			Bad:       "v_mov_b32 v1, 1\ns_mov_b64 exec, s[4:5]\nv_mov_b32 v2, 2\nv_add_f32 v3, v1, v2",
			Good: "v_mov_b32 v1, 1\ns_mov_b64 exec, s[4:5]\nv_mov_b32 v2, 2\n" +
				"s_waitcnt_depctr depctr_va_vdst(0)\n" +
				"v_add_f32 v3, v1, v2",
		},
	},
	applies:   isGFX11Wave64,
	producers: valu,
	start:     func(m *machine) { m.beginForResults(progress{}) },
	lasts: func(m *machine, f *fact) bool {
		const mostBetweenWrites, mostBeforeRead = 2, 4
		switch {
		case m.drainsVALU(), m.is(valu) && (m.writes(f.reg) || m.writes(f.other)):
			return false
		case f.phase == wroteSecond:
			return m.countVALU(f, mostBeforeRead)
		case m.is(salu) && m.writes(amdgpu.EXEC):
			f.phase = changedEXEC
		case m.is(valu) && f.phase == changedEXEC:
			for r := range m.defs() {
				if isVGPR(r) {
					second := *f
					second.phase, second.other, second.count = wroteSecond, r, 0
					m.begun = append(m.begun, second)
				}
			}
		}
		return m.countVALU(f, mostBetweenWrites)
	},
	consumers: valu,
	check: func(m *machine, f *fact) {
		if f.phase != wroteSecond {
			return
		}
		if first, second := m.source(f.reg), m.source(f.other); first >= 0 && second >= 0 && first != second {
			m.violate(f, diag.Established, waitFor(counter.VALUVDst, 0))
		}
	},
	message:      "%s and another source were written just before, on either side of a scalar write of EXEC",
	producerDoes: "written here", consumerDoes: "read here",
}

// A fact's count is the VALU operations since, and its phase the transcendentals among them.
var transUse = pattern{
	rule: diag.Rule{
		ID:      "hazard/trans-use-gfx11",
		Why:     "A VALU operation does not always wait for the result of a transcendental; s_nop does not help.",
		Targets: "GFX11.0",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1100",
			Bad:       "v_sqrt_f32 v1, v0\nv_add_f32 v2, v1, v3",
			Good:      "v_sqrt_f32 v1, v0\ns_waitcnt_depctr depctr_va_vdst(0)\nv_add_f32 v2, v1, v3",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.VALUTransUseHazard) },
	producers: transcendental,
	start:     func(m *machine) { m.beginForResults(progress{}) },
	lasts: func(m *machine, f *fact) bool {
		const mostVALUs, mostTranscendentals = 5, 1
		if m.is(transcendental) {
			f.phase++
		}
		return !m.drainsVALU() && m.countVALU(f, mostVALUs) && f.phase <= mostTranscendentals
	},
	consumers: valu,
	check: func(m *machine, f *fact) {
		if m.source(f.reg) >= 0 {
			m.violate(f, diag.Established, waitFor(counter.VALUVDst, 0))
		}
	},
	message:      "%s is read before 6 VALU operations, or 2 transcendentals, have followed the transcendental that writes it",
	producerDoes: "written here", consumerDoes: "read here",
}

var matrixInput = pattern{
	rule: diag.Rule{
		ID:      "hazard/wmma",
		Why:     "A matrix operation reads A, B and its index before the one just before it has written its result.",
		Targets: "GFX11, GFX12",
		Source:  "AMD's RDNA3 manual; " + measured,
		Example: diag.Example{
			Processor: "gfx1200",
			Bad: "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], v[8:15]\n" +
				"v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[12:15], v[16:23]",
			Good: "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], v[8:15]\n" +
				"v_nop\n" +
				"v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[12:15], v[16:23]",
		},
	},
	applies:   fromGFX11,
	producers: matrix,
	start:     func(m *machine) { m.beginForResults(progress{phase: m.runsBeside()}) },
	lasts:     func(m *machine, _ *fact) bool { return !m.is(fillers) },
	consumers: matrix,
	check: func(m *machine, f *fact) {
		if m.multiplies(f.reg) && f.phase&m.runsBeside() == 0 {
			m.violate(f, diag.Established, cure{nops: 1})
		}
	},
	message:      "%s, the result of a matrix operation, is an input of the next, with no VALU operation between",
	producerDoes: "written here", consumerDoes: "read here",
}

// runsBeside is 1 for the matrix operations that matrixCoexecution keeps further apart.
func (s *step) runsBeside() uint8 {
	return lo.Ternary[uint8](coexecutes(s.target) && s.usesMatrixCore(), 1, 0)
}

// multiplies reports whether a matrix operation reads a register as A, as B or, from GFX12 on, as its index.
func (s *step) multiplies(r amdgpu.Reg) bool {
	isInput := func(name arg.Name) bool { return s.Arg(name).Reg().Overlaps(r) }
	return isInput(arg.Src0) || isInput(arg.Src1) || s.desc.IsSWMMAC() && s.target.Generation() >= 12 && isInput(arg.Src2)
}
