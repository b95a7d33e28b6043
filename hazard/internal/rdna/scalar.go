package rdna

import (
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// In both patterns here, a VALU's read primes a scalar register, and a write of it is then not interlocked with the
// next read. A fact's phase is the counter that shows the write to be done.

var maskWrite = pattern{
	rule: diag.Rule{
		ID:      "hazard/mask-write",
		Why:     "Once a VALU operation has read a register as a lane mask, a read of it does not wait for the next write.",
		Targets: "GFX11 in wave64",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1100",
			Wave:      64,
			Bad:       "v_cndmask_b32 v1, v2, v3, s[4:5]\ns_mov_b64 s[4:5], 0\ns_not_b32 s6, s4",
			Good: "v_cndmask_b32 v1, v2, v3, s[4:5]\ns_mov_b64 s[4:5], 0\n" +
				"s_waitcnt_depctr depctr_sa_sdst(0)\n" +
				"s_not_b32 s6, s4",
		},
	}.WithRows(append(implicitWaitRows("GFX11 in wave64"), diag.Row{
		Case: "a VALU reads any SGPR between the read of the mask and the write", Targets: "GFX11 in wave64", Basis: diag.Disputed,
		For: measured, Against: "Mesa's ACO, like LLVM before 22, takes that read to end the hazard",
	})...),
	applies:   isGFX11Wave64,
	producers: alu | smem,
	start: func(m *machine) {
		if m.is(valu) && (m.scalarUse().read != scalarSet{} || m.source(amdgpu.M0) >= 0) {
			m.undisputed = scalarSet{}
		}
		m.beginScalarWrites(m.undisputed)
		written, mask := m.scalarUse().written, scalarsOf(m.laneMask())
		m.primed, m.undisputed = m.primed.without(written).union(mask), m.undisputed.without(written).union(mask)
	},
	arms: func(s *step, r amdgpu.Reg) bool { return s.laneMask().Overlaps(r) },
	lasts: func(m *machine, f *fact) bool {
		done := counter.Counter(f.phase)
		if m.waitsImplicitly(done) || done != counter.SALUSDst && m.drainsVALU() {
			f.basis = diag.Disputed
		}
		return !m.drains(done) && !m.awaitsVALUWrite(f)
	},
	consumers:    alu,
	check:        checkScalarRead,
	message:      "%s is read before its write is known to be done, and a VALU operation read it as a lane mask before that write",
	producerDoes: "written here", consumerDoes: "read here",
}

// laneMask returns the register that the instruction reads as a mask or a carry, or NoReg.
func (s *step) laneMask() amdgpu.Reg {
	switch s.desc.Base() {
	case op.V_DIV_FMAS_F32_e64, op.V_DIV_FMAS_F64_e64:
		return amdgpu.VCC
	case op.V_CNDMASK_B32_e64, op.V_ADDC_U32_e64, op.V_SUBB_U32_e64, op.V_SUBBREV_U32_e64,
		amdgpu.Describe(op.V_CNDMASK_B16_t16_e64).Base(), amdgpu.Describe(op.V_CNDMASK_B16_fake16_e64).Base():
		if s.desc.Has(arg.Src2) {
			return s.Arg(arg.Src2).Reg()
		}
		return amdgpu.VCC
	}
	return amdgpu.NoReg
}

var scalarReread = pattern{
	rule: diag.Rule{
		ID:      "hazard/sgpr-reread",
		Why:     "Once a VALU operation has read an SGPR pair or VCC, reads of it no longer wait for writes of it.",
		Targets: "GFX12",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1201",
			Bad:       "v_not_b32 v1, s4\ns_mov_b32 s4, 0\nv_not_b32 v2, s4",
			Good:      "v_not_b32 v1, s4\ns_mov_b32 s4, 0\ns_wait_alu depctr_sa_sdst(0)\nv_not_b32 v2, s4",
		},
	}.WithRows(implicitWaitRows("GFX12")...),
	applies:   func(t *amdgpu.Target) bool { return t.HasExtra(feature.SGPRRereadHazard) },
	producers: alu | ds,
	mayStart: func(m *machine, in *amdgpu.Inst) bool {
		return m.touchesScalars() || m.dsNops > 0 || in.Op == op.DS_NOP || in.Desc().IsReturn() || in.Is(amdgpu.TailCall)
	},
	start: func(m *machine) {
		m.forgetAfterDSNops()
		if m.is(valu) {
			m.primed = m.primed.union(m.scalarUse().leading.pairs())
		}
		if m.leavesFunction() && !cullsAtCalls(m.code.Function) {
			m.primed = allScalars
		}
		m.beginScalarWrites(m.primed)
	},
	arms: func(s *step, r amdgpu.Reg) bool {
		return s.is(valu) && s.scalarUse().leading.pairs().meets(scalarsOf(r))
	},
	lasts: func(m *machine, f *fact) bool {
		if m.waitsImplicitly(counter.Counter(f.phase)) {
			f.basis = diag.Disputed
		}
		replacesVCC := m.is(alu) && m.scalarUse().written.meets(vcc) && amdgpu.VCC.Contains(f.reg)
		return !m.drains(counter.Counter(f.phase)) && !m.is(smem|buffer|image) && !replacesVCC && !m.awaitsVALUWrite(f)
	},
	consumers:    alu,
	check:        checkScalarRead,
	message:      "%s is read before its write is known to be done, and a VALU operation may have read its pair before that write",
	producerDoes: "written here", consumerDoes: "read here",
}

// cullsAtCalls reports whether a function has LLVM's convention under which reads are forgotten before a call or a return.
func cullsAtCalls(f *amdgpu.Function) bool {
	return strings.Contains(f.Attributes, `"amdgpu-sgpr-hazard-boundary-cull"`)
}

// isUnguarded reports whether LLVM has been told to leave a pattern alone in a function.
func isUnguarded(f *amdgpu.Function, p *pattern) bool {
	return p == &scalarReread && strings.Contains(f.Attributes, `"amdgpu-sgpr-hazard-wait"="0"`)
}

// forgetAfterDSNops clears the primed registers at the end of a long enough run of ds_nop.
func (m *machine) forgetAfterDSNops() {
	const lanesPerNop = 8
	if m.Op != op.DS_NOP {
		m.dsNops = 0
	} else if m.dsNops++; m.dsNops >= m.target.WaveSize()/lanesPerNop {
		m.primed = scalarSet{}
	}
}

func (m *machine) beginScalarWrites(undisputed scalarSet) {
	if !m.is(alu) || !m.primed.meets(m.scalarUse().written) || m.desc.IsCall() && !m.target.HasExtra(feature.SGPRRereadHazard) {
		return
	}
	for r := range m.defs() {
		if !m.primed.meets(scalarsOf(r)) {
			continue
		}
		done := counter.SALUSDst
		if m.is(valu) && amdgpu.VCC.Contains(r) {
			done = counter.VALUVCC
		} else if m.is(valu) {
			done = counter.VALUSDst
		}
		if amdgpu.VCC.Contains(r) && m.target.HasExtra(feature.SGPRRereadHazard) {
			r = amdgpu.VCC // its halves count as one
		}
		m.begin(progress{reg: r, phase: uint8(done), basis: lo.Ternary(undisputed.meets(scalarsOf(r)), diag.Established, diag.Disputed)})
	}
}

// awaitsVALUWrite reports whether the instruction is a scalar one that the hardware holds until a fact's write is done.
func (m *machine) awaitsVALUWrite(f *fact) bool {
	if !m.is(salu) || counter.Counter(f.phase) == counter.SALUSDst {
		return false
	}
	read := m.scalarUse().read
	if counter.Counter(f.phase) == counter.VALUVCC {
		return read.meets(vcc)
	}
	return read.without(vcc).meets(m.primed.union(scalarsOf(f.reg)))
}

func checkScalarRead(m *machine, f *fact) {
	done := counter.Counter(f.phase)
	if m.leavesFunction() || (m.is(valu) || done == counter.SALUSDst) && m.scalarUse().read != (scalarSet{}) && m.reads(f.reg) {
		m.violate(f, diag.Established, waitFor(done, 0))
	}
}
