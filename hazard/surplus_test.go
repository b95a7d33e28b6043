package hazard_test

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard"
)

func TestAWaitThatServesAnotherRuleIsNotSurplus(t *testing.T) {
	const write, read = "v_add_f32 v1, v2, v3 | ", " | v_mov_b32_dpp v4, v1 row_shr:1 row_mask:0xf bank_mask:0xf | s_endpgm"
	for name, c := range map[string]struct {
		target, code string
		want         []string
	}{
		"a wait state":      {"gfx900", write + "s_waitcnt vmcnt(0) | s_nop 0" + read, nil},
		"not needed as one": {"gfx900", write + "s_waitcnt vmcnt(0) | s_nop 1" + read, []string{"remove it"}},
		"one of too few":    {"gfx900", write + "s_waitcnt vmcnt(0)" + read, nil},
		"others stay":       {"gfx900", "s_nop 3 | " + write + "s_waitcnt vmcnt(0) | s_nop 0" + read, []string{"remove this instruction"}},
		"flat loads, which only strict doubts": {
			"gfx803", "flat_load_dword v1, v[8:9] | flat_load_dword v2, v[8:9] | s_waitcnt vmcnt(0) | v_not_b32 v3, v1 | s_endpgm", nil,
		},
		"a parameter load": {
			"gfx1100", "s_waitcnt_depctr depctr_vm_vsrc(0) | ds_load_b32 v2, v1 | s_waitcnt 0 | lds_param_load v1, attr0.x | s_endpgm", []string{"remove it"},
		},
		"an export's sequence": {
			"gfx1150", "s_setprio 2 | exp mrt0 v0, v1, v2, v3 done | s_setprio 0 | s_nop 0 | .L: | s_nop 0 | s_endpgm", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			notes := withSeverity(diag.SeverityNote, assemble(t, c.target, program(c.code)).check(hazard.Options{Surplus: true}))
			notes = slices.DeleteFunc(notes, func(f diag.Finding) bool { return f.IsDisputed })
			assert.ElementsMatch(t, c.want, lo.Map(notes, func(f diag.Finding, _ int) string { return f.Cure }))
		})
	}
}
