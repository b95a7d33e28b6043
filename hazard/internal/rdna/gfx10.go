package rdna

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A fact's phase is the counter on which the memory operation completes.
var vmemSGPRWrite = pattern{
	rule: diag.Rule{
		ID:      "hazard/vmem-sgpr-war",
		Why:     "A memory operation reads its scalar operands late, and a scalar write does not wait for that.",
		Targets: "GFX10.1",
		Source:  measured + "; an implicit write of EXEC: Mesa",
		Example: diag.Example{
			Processor: "gfx1010",
			Bad:       "buffer_load_dword v0, v1, s[8:11], s4 offen\ns_mov_b32 s4, 0",
			Good:      "buffer_load_dword v0, v1, s[8:11], s4 offen\ns_waitcnt_depctr depctr_vm_vsrc(0)\ns_mov_b32 s4, 0",
		},
	}.WithRows(
		diag.Row{Case: "the write names its register", Targets: "GFX10.1", For: measured},
		diag.Row{
			Case: "an implicit write of EXEC, as by s_and_saveexec", Targets: "GFX10.1", Basis: diag.Suspected,
			For: "Mesa's ACO", Against: "LLVM 22 does not pad it",
		},
	),
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.VMEMToScalarWriteHazard) },
	producers: memory,
	start: func(m *machine) {
		for r := range m.uses() {
			if isScalar(r) {
				m.begin(progress{reg: r, phase: uint8(m.completesOn())})
			}
		}
		if m.is(ds) && m.Arg(arg.GDS).Imm() != 0 {
			m.begin(progress{reg: amdgpu.M0, phase: uint8(counter.DS)})
		}
	},
	lasts: func(m *machine, f *fact) bool {
		return !m.is(valu) && !m.drains(counter.VMEMVSrc) && !m.drains(counter.Counter(f.phase)) && !m.drainsAllLoads()
	},
	consumers: salu | smem,
	check: func(m *machine, f *fact) {
		if m.namesResult(f.reg) {
			m.violate(f, diag.Established, waitFor(counter.VMEMVSrc, 0))
		} else if m.writes(f.reg) {
			m.violate(f, diag.Suspected, waitFor(counter.VMEMVSrc, 0))
		}
	},
	message:      "%s is overwritten while a memory operation may still read it, with no VALU operation between",
	producerDoes: "read here", consumerDoes: "overwritten here",
}

// completesOn returns the counter that shows a memory operation to be complete. For a flat one no single counter
// does, so it returns the one for its sources.
func (s *step) completesOn() counter.Counter {
	switch {
	case s.is(ds):
		return counter.DS
	case s.desc.IsFLAT() && !s.desc.IsSegmentSpecificFLAT():
		return counter.VMEMVSrc
	case s.desc.NumResults() == 0 && !s.desc.IsLDSTransfer():
		return counter.Store
	}
	return counter.Load
}

// drainsAllLoads tells the s_waitcnt whose every field is 0, which also waits for all memory sources to be read.
func (s *step) drainsAllLoads() bool {
	return s.drains(counter.Load) && s.drains(counter.DS) && s.drains(counter.Export)
}

var smemSGPRWrite = pattern{
	rule: diag.Rule{
		ID:      "hazard/smem-sgpr-war",
		Why:     "A scalar load reads its address late, and a VALU write of an SGPR does not wait for that.",
		Targets: "GFX10.1",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1010",
			Bad:       "s_load_dword s4, s[0:1], 0x0\nv_readfirstlane_b32 s0, v1",
			Good:      "s_load_dword s4, s[0:1], 0x0\ns_mov_b32 null, 0\nv_readfirstlane_b32 s0, v1",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.SMEMToVectorWriteHazard) },
	producers: smem,
	start: func(m *machine) {
		for r := range m.uses() {
			if isScalar(r) {
				m.begin(progress{reg: r})
			}
		}
	},
	lasts: func(m *machine, _ *fact) bool {
		computes := m.is(salu) && !m.desc.IsSOPP() && !counter.IsWait(m.Inst) && m.Op != op.S_SETVSKIP && m.Op != op.S_VERSION
		return !computes && !m.drains(counter.DS)
	},
	consumers: valu,
	check: func(m *machine, f *fact) {
		if m.writes(f.reg) {
			m.violate(f, diag.Established, cure{filler: op.S_MOV_B32, value: amdgpu.Imm(0)})
		}
	},
	message:      "a VALU operation overwrites %s while a scalar load may still read it, with no SALU operation between",
	producerDoes: "read here", consumerDoes: "overwritten here",
}

var cmpxPermlane = pattern{
	rule: diag.Rule{
		ID:      "hazard/vcmpx-permlane",
		Why:     "A v_permlane that is the next VALU operation after a v_cmpx sees the old EXEC; v_nop does not count.",
		Targets: "GFX10.1, GFX11, GFX12",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1100",
			Bad:       "v_cmpx_eq_u32 0, v1\nv_permlane16_b32 v2, v3, s4, s5",
			Good:      "v_cmpx_eq_u32 0, v1\nv_mov_b32 v3, v3\nv_permlane16_b32 v2, v3, s4, s5",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.VcmpxPermlaneHazard) },
	producers: compare,
	start: func(m *machine) {
		if m.writes(amdgpu.EXEC) {
			m.begin(progress{reg: m.target.EXEC()})
		}
	},
	lasts:     func(m *machine, _ *fact) bool { return !m.is(valu) || m.desc.Base() == op.V_NOP_e64 },
	consumers: permlane,
	check: func(m *machine, f *fact) {
		source := m.Arg(arg.Src0)
		if !isVGPR(source.Reg()) {
			source = amdgpu.VGPR(0, 1).Operand().With(amdgpu.Undef)
		}
		m.violate(f, diag.Established, cure{filler: op.V_MOV_B32_e32, value: source.Value().With(source.Flags & amdgpu.Undef)})
	},
	message:      "v_permlane follows a compare that writes %s, with no VALU operation other than v_nop between",
	producerDoes: "written here", consumerDoes: "read here",
}

var execWrite = pattern{
	rule: diag.Rule{
		ID:      "hazard/vcmpx-exec-war",
		Why:     "A VALU write of EXEC can overtake an earlier read of it by the scalar unit.",
		Targets: "GFX10.1",
		Source:  measured + "; implicit reads by memory operations and branches: LLVM only",
		Example: diag.Example{
			Processor: "gfx1010",
			Bad:       "s_mov_b32 s4, exec_lo\nv_cmpx_eq_u32 0, v1",
			Good:      "s_mov_b32 s4, exec_lo\ns_waitcnt_depctr depctr_sa_sdst(0)\nv_cmpx_eq_u32 0, v1",
		},
	}.WithRows(
		diag.Row{Case: "a SALU or a scalar load reads EXEC", Targets: "GFX10.1", For: measured},
		diag.Row{
			Case: "a memory operation or a branch reads it, or a lane read lies between", Targets: "GFX10.1", Basis: diag.LLVMOnly,
			For: measured, Against: "no other source has it",
		},
	),
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.VcmpxExecWarHazard) },
	producers: salu | smem | memory | export,
	start: func(m *machine) {
		switch {
		case !m.reads(amdgpu.EXEC):
		case m.is(salu|smem) && !m.desc.IsSOPP():
			m.begin(progress{reg: m.target.EXEC()})
		default:
			m.begin(progress{reg: m.target.EXEC(), basis: diag.LLVMOnly})
		}
	},
	lasts: func(m *machine, f *fact) bool {
		if m.Op == op.V_READLANE_B32 || m.Op == op.V_READFIRSTLANE_B32 {
			f.basis = diag.LLVMOnly // it does not count these among the scalar writes
			return true
		}
		return !m.drains(counter.SALUSDst) && (!m.is(valu) || !m.writesScalar())
	},
	consumers: valu,
	check: func(m *machine, f *fact) {
		if m.writes(amdgpu.EXEC) {
			m.violate(f, diag.Established, waitFor(counter.SALUSDst, 0))
		}
	},
	message:      "a VALU operation overwrites %s while an earlier instruction may still read it",
	producerDoes: "read here", consumerDoes: "overwritten here",
}

func (s *step) writesScalar() bool {
	for r := range s.defs() {
		if r.Bank() == amdgpu.ScalarBank {
			return true
		}
	}
	return false
}

// A fact's phase is the side of its operation, and its count is 1 once a branch has followed.
var ldsBranchVMEM = pattern{
	rule: diag.Rule{
		ID:      "hazard/lds-branch-vmem",
		Why:     "LDS and vector memory operations with a branch between them can read their registers in the wrong order.",
		Targets: "GFX10.1",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1010",
			Bad:       "ds_write_b32 v0, v1\ns_branch .Lnext\n.Lnext:\nglobal_load_dword v2, v[4:5], off",
			Good: "ds_write_b32 v0, v1\ns_branch .Lnext\n.Lnext:\n" +
				"s_waitcnt_vscnt null, 0x0\n" +
				"global_load_dword v2, v[4:5], off",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.LDSBranchVMEMWarHazard) },
	producers: memory,
	start:     func(m *machine) { m.begin(progress{phase: m.memorySide()}) },
	lasts: func(m *machine, f *fact) bool {
		if m.is(branch) {
			f.count = 1
		}
		return !m.drains(counter.Store) && !m.is(memory)
	},
	consumers: memory,
	check: func(m *machine, f *fact) {
		if f.count > 0 && f.phase != m.memorySide() {
			m.violate(f, diag.Established, waitFor(counter.Store, 0))
		}
	},
	message:      "an LDS operation and a vector memory operation follow each other across a branch",
	producerDoes: "one is here", consumerDoes: "the other is here",
}

// memorySide is 1 for an operation that ldsBranchVMEM counts as LDS, as it does a load into LDS.
func (s *step) memorySide() uint8 { return lo.Ternary[uint8](s.is(ds|transfer), 1, 0) }
