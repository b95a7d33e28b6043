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

func isGFX125x(t *amdgpu.Target) bool { return t.Has(feature.GFX1250Insts) }

func isLaunched(f *amdgpu.Function) bool { return f.Kind == amdgpu.Kernel || f.Kind == amdgpu.Shader }

func mayFollowOtherCode(f *amdgpu.Function) bool { return !isLaunched(f) }

// The hardware registers that these rules name.
const (
	modeRegister                         = 1
	statusRegister, privateStateRegister = 2, 4
	privateExceptions, userExceptions    = 17, 18
	scratchBaseLow, scratchBaseHigh      = 20, 21
)

// hardwareRegister returns the register that an s_getreg or s_setreg names.
func (s *step) hardwareRegister() int64 { return operandOf(s.Inst) & 0x3f }

// aluIdle is s_wait_alu 0.
func aluIdle() (w counter.Wait) {
	for c := counter.VALUVDst; c < counter.Count; c++ {
		w = w.With(c, 0)
	}
	return w
}

var statusRead = pattern{
	rule: diag.Rule{
		ID:      "hazard/getreg-idle",
		Why:     "s_getreg reads the wave's status and exception flags without waiting for the instructions that set them.",
		Targets: gfx125x,
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       "v_cmp_eq_u32 vcc_lo, v0, v1\ns_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)",
			Good:      "v_cmp_eq_u32 vcc_lo, v0, v1\ns_wait_alu 0\ns_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)",
		},
	},
	applies:   isGFX125x,
	atEntry:   mayFollowOtherCode,
	producers: alu | smem | memory,
	start: func(m *machine) {
		if !m.desc.IsSOPP() {
			m.begin(progress{})
		}
	},
	lasts:     func(m *machine, _ *fact) bool { return !m.is(salu) || m.wait.And(aluIdle()) != m.wait },
	consumers: getRegister,
	check: func(m *machine, f *fact) {
		switch m.hardwareRegister() {
		case statusRegister, privateStateRegister, privateExceptions, userExceptions:
			m.violate(f, diag.Established, cure{wait: aluIdle()})
		}
	},
	message:      "the wave's status is read while earlier instructions may still change it",
	producerDoes: "this one, for example", consumerDoes: "read here",
}

// A fact's count is the v_nop instructions since.
var modeWrite = pattern{
	rule: diag.Rule{
		ID:      "hazard/setreg-mode",
		Why:     "A write of the lowest bit of MODE must follow two v_nop; LLVM pads no other field.",
		Targets: gfx125x,
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       "v_add_f32 v0, v1, v2\ns_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 1), s0",
			Good:      "v_add_f32 v0, v1, v2\nv_nop\nv_nop\ns_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 1), s0",
		},
	},
	applies:   isGFX125x,
	atEntry:   mayFollowOtherCode,
	producers: valu,
	start: func(m *machine) {
		if m.desc.Base() != op.V_NOP_e64 {
			m.begin(progress{})
		}
	},
	lasts:     func(m *machine, f *fact) bool { return m.countVALU(f, 1) },
	consumers: setRegister,
	check: func(m *machine, f *fact) {
		if operandOf(m.Inst) == modeRegister {
			m.violate(f, diag.Established, cure{nops: 2 - f.count})
		}
	},
	message:      "MODE is written before two v_nop have followed the last VALU operation",
	producerDoes: "issued here", consumerDoes: "written here",
}

var lostMSBs = pattern{
	rule: diag.Rule{
		ID:      "hazard/setreg-msb",
		Why:     "An s_set_vgpr_msb directly after an s_setreg_imm32_b32 of MODE is lost.",
		Targets: "gfx1250",
		Source:  "LLVM 23",
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\ns_set_vgpr_msb 64",
			Good:      "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\ns_nop 0\ns_set_vgpr_msb 64",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Has(feature.SetregVGPRMsbFixup) },
	producers: setRegister,
	start: func(m *machine) {
		if m.desc.Has(arg.Imm) && m.hardwareRegister() == modeRegister {
			m.begin(progress{basis: diag.Documented})
		}
	},
	lasts:        func(*machine, *fact) bool { return false },
	consumers:    setMSBs,
	check:        func(m *machine, f *fact) { m.violate(f, diag.Established, cure{filler: op.S_NOP}) },
	message:      "s_set_vgpr_msb directly follows a write of MODE, and is lost",
	producerDoes: "written here", consumerDoes: "lost",
}

const vsrcRead = "s_wait_alu depctr_vm_vsrc(0)\n"

// A fact's phase is 1 if its producer is the arrival.
var asyncArrival = pattern{
	rule: diag.Rule{
		ID:      "hazard/async-arrive",
		Why:     "ds_atomic_async_barrier_arrive_b64 needs vm_vsrc(0) on both sides.",
		Targets: gfx125x,
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       "ds_store_b32 v2, v3\nds_atomic_async_barrier_arrive_b64 v1\n" + vsrcRead,
			Good:      "ds_store_b32 v2, v3\n" + vsrcRead + "ds_atomic_async_barrier_arrive_b64 v1\n" + vsrcRead,
		},
	},
	applies:   isGFX125x,
	needs:     arrival,
	atEntry:   mayFollowOtherCode,
	producers: memory,
	start:     func(m *machine) { m.begin(progress{phase: lo.Ternary[uint8](m.is(arrival), 1, 0)}) },
	lasts:     func(m *machine, _ *fact) bool { return !m.drains(counter.VMEMVSrc) },
	consumers: alu | smem | memory,
	check: func(m *machine, f *fact) {
		if m.is(arrival) || f.phase == 1 && !m.desc.IsWait() && !m.is(setMSBs) && m.Op != op.S_NOP && m.Op != op.S_DELAY_ALU {
			m.violate(f, diag.Established, waitFor(counter.VMEMVSrc, 0))
		}
	},
	message:      "an asynchronous arrival at a barrier is not set apart by vm_vsrc(0)",
	producerDoes: "between this", consumerDoes: "and this",
}

// A fact's count is the writes of scalar registers since.
var scratchBase = pattern{
	rule: diag.Rule{
		ID:      "hazard/scratch-base",
		Why:     "A read of the base of flat scratch can be forwarded a recent write of s102 or s103 by mistake.",
		Targets: gfx125x,
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx1250",
			Bad:       "s_mov_b32 s102, 0\nv_mov_b32 v0, src_flat_scratch_base_lo",
			Good:      "s_mov_b32 s102, 0\ns_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)\nv_mov_b32 v0, src_flat_scratch_base_lo",
		},
	},
	applies:   isGFX125x,
	producers: alu | smem,
	start: func(m *machine) {
		for half := range 2 {
			if r := amdgpu.SGPR(firstAliasOfScratch+half, 1); m.namesResult(r) {
				m.begin(progress{reg: r})
			}
		}
	},
	lasts: func(m *machine, f *fact) bool {
		const mostWrites = 9
		if m.is(alu) && m.writesScalar() {
			f.count++
		}
		return f.count <= mostWrites && (!m.drains(counter.SALUSDst) || !m.drains(counter.VALUSDst))
	},
	consumers: alu,
	check: func(m *machine, f *fact) {
		half := f.reg.Number() - firstAliasOfScratch
		if m.reads(amdgpu.FlatScratchBase.Slice(half, 1)) || m.is(getRegister) && m.hardwareRegister() == int64(scratchBaseLow+half) {
			m.violate(f, diag.Established, cure{wait: counter.For(counter.SALUSDst, 0).With(counter.VALUSDst, 0)})
		}
	},
	message:      "the base of flat scratch is read before 10 scalar writes have followed that of %s",
	producerDoes: "written here", consumerDoes: "read here",
}

const firstAliasOfScratch = 102

const twoLoads = "s_clause 0x1\nglobal_load_b32 v1, v0, s[0:1]\nglobal_load_b32 v2, v0, s[2:3]\ns_endpgm\n" +
	".amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel"

// A fact says that no vector memory operation has run yet. Its count is what is left of the current clause.
var entryClause = pattern{
	rule: diag.Rule{
		ID:      "hazard/entry-clause",
		Why:     "A wave's first vector memory operation may not be in a clause.",
		Targets: gfx125x,
		Source:  "LLVM 23",
		Example: diag.Example{Processor: "gfx1250", Bad: "k:\n" + twoLoads, Good: "k:\nglobal_wb\nv_nop\n" + twoLoads},
	},
	applies: isGFX125x,
	needs:   prefix,
	atEntry: isLaunched,
	lasts: func(m *machine, f *fact) bool {
		if f.count = max(f.count, 1) - 1; m.Op == op.S_CLAUSE {
			f.count, f.origin, f.trail = uint8(clauseLength(m.Inst)), m.site, 0
		}
		return !m.is(vmem)
	},
	consumers: vmem,
	check: func(m *machine, f *fact) {
		if f.count > 0 {
			m.violate(f, diag.Documented, cure{})
		}
	},
	message:      "the wave's first vector memory operation is in a clause",
	producerDoes: "the clause starts here",
	advice:       "start the kernel with `global_wb` and `v_nop`",
}
