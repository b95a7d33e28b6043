package rdna

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// These two are GCN's only hazards that distance does not end.

// rewriteVCC brings VCCZ up to date.
func rewriteVCC() cure {
	return cure{filler: op.S_MOV_B64, value: amdgpu.VCC.Operand().With(amdgpu.Undef)}
}

// The phases of smemVCCZ.
const (
	loading = iota
	loaded
)

var smemVCCZ = pattern{
	rule: diag.Rule{
		ID:      "hazard/smem-vccz",
		Why:     "A scalar load can corrupt VCCZ when it returns, and only a write of VCC after that repairs it.",
		Targets: "GFX6, GFX7",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx700",
			Bad:       "v_cmp_eq_u32 vcc, 0, v0\ns_load_dword s4, s[0:1], 0x0\ns_cbranch_vccz .Ldone\n.Ldone:\ns_endpgm",
			Good: "v_cmp_eq_u32 vcc, 0, v0\ns_load_dword s4, s[0:1], 0x0\n" +
				"s_waitcnt lgkmcnt(0)\ns_mov_b64 vcc, vcc\n" +
				"s_cbranch_vccz .Ldone\n.Ldone:\ns_endpgm",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Generation() < 8 },
	producers: smem,
	start:     func(m *machine) { m.begin(progress{phase: loading}) },
	lasts: func(m *machine, f *fact) bool {
		if m.drains(counter.DS) || m.leavesFunction() {
			f.phase = loaded
		}
		return f.phase == loading || !m.writesWholeVCC()
	},
	consumers: vcczBranch,
	check: func(m *machine, f *fact) {
		c := rewriteVCC()
		if f.phase == loading {
			c.wait = counter.For(counter.DS, 0)
		}
		m.violate(f, diag.Established, c)
	},
	message:      "a scalar load may have corrupted VCCZ since VCC was last written",
	producerDoes: "issued here", consumerDoes: "VCCZ is read here",
}

var partialVCC = pattern{
	rule: diag.Rule{
		ID:      "hazard/partial-vcc",
		Why:     "A write of one half of VCC does not update VCCZ.",
		Targets: "GFX6 to GFX9",
		Source:  measured,
		Example: diag.Example{
			Processor: "gfx900",
			Bad:       "s_mov_b32 vcc_lo, s4\ns_cbranch_vccz .Ldone\n.Ldone:\ns_endpgm",
			Good:      "s_mov_b32 vcc_lo, s4\ns_mov_b64 vcc, vcc\ns_cbranch_vccz .Ldone\n.Ldone:\ns_endpgm",
		},
	}.WithRows(
		diag.Row{Case: "one half is written", Targets: "GFX6 to GFX9", For: measured},
		diag.Row{
			Case: "both halves are written, one after the other", Targets: "GFX8, GFX9", Basis: diag.Disputed,
			For: measured, Against: "no other source has it, and GCC 12 and 14 emit it throughout their libraries",
		},
	),
	applies:   func(t *amdgpu.Target) bool { return t.Generation() < 10 },
	mayOccur:  namesPartOfVCC,
	producers: alu | smem,
	start: func(m *machine) {
		if m.namesResult(amdgpu.VCC) && !m.writesWholeVCC() {
			m.begin(progress{reg: amdgpu.VCC, basis: lo.Ternary(m.completesVCC(), diag.Disputed, diag.Established)})
		}
	},
	lasts:        func(m *machine, _ *fact) bool { return !m.namesResult(amdgpu.VCC) && !m.writesWholeVCC() },
	consumers:    vcczBranch,
	check:        func(m *machine, f *fact) { m.violate(f, diag.Established, rewriteVCC()) },
	message:      "VCCZ is stale, because only half of %s was written last",
	producerDoes: "written here", consumerDoes: "VCCZ is read here",
}

func namesPartOfVCC(c *flow.Census) bool {
	return slices.ContainsFunc(c.Specials, func(o amdgpu.Operand) bool {
		return o.Is(amdgpu.Def) && o.Reg().Overlaps(amdgpu.VCC) && o.Reg() != amdgpu.VCC
	})
}

// completesVCC reports whether the last write of VCC in this block was of the half that the current one leaves.
func (m *machine) completesVCC() bool {
	earlier := step{target: m.target}
	for at := m.site; at.Index > 0 && m.target.Generation() >= 8; {
		at.Index--
		if earlier.set(m.code.Inst(at)); earlier.writes(amdgpu.VCC) {
			return !earlier.writesWholeVCC() && earlier.writes(amdgpu.VCCLo) != m.writes(amdgpu.VCCLo)
		}
	}
	return false
}

func (s *step) writesWholeVCC() bool { return s.writes(amdgpu.VCCLo) && s.writes(amdgpu.VCCHi) }
