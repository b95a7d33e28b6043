package hazard_test

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/hazard/waitcnt"
)

func withoutPositions(f *amdgpu.Function) *amdgpu.Function {
	f = f.Clone()
	for _, b := range f.Blocks {
		for i := range b.Insts {
			b.Insts[i].Pos = 0
		}
	}
	return f
}

func TestCodeWithoutPositionsLosesNoFinding(t *testing.T) {
	messages := func(findings []diag.Finding) []string {
		return lo.Map(findings, func(f diag.Finding, _ int) string { return f.Message })
	}
	for _, processor := range []string{"gfx900", "gfx9-4-generic", "gfx11-generic"} {
		g, opts, found := newGenerator(amdgputest.Target(t, processor), seed()), hazard.Options{Surplus: true}, 0
		for range 40 {
			built := withoutPositions(g.program(3, 12))
			placed, pos := built.Clone(), diag.Pos(0)
			for _, b := range placed.Blocks {
				for i := range b.Insts {
					pos++
					b.Insts[i].Pos = pos
				}
			}
			want := messages(hazard.Check(placed, opts))
			require.ElementsMatch(t, want, messages(hazard.Check(built, opts)), dump{placed})
			require.Equal(t, lo.Must(hazard.Repair(placed, opts)).Edits, lo.Must(hazard.Repair(built, opts)).Edits)
			found += len(want)
		}
		assert.Greater(t, found, 40, processor)
	}
}

func TestUncheckedCodeIsNeverClean(t *testing.T) {
	for name, f := range map[string]*amdgpu.Function{
		"unknown word":      assemble(t, "gfx900", program(".long 0xffffffff")).Functions[0],
		"unresolved jump":   assemble(t, "gfx900", program("s_load_dwordx2 s[4:5], s[0:1], 0 | s_waitcnt 0 | s_setpc_b64 s[4:5]")).Functions[0],
		"unknown processor": {Target: amdgputest.Target(t, "gfx1310")},
		"virtual":           lo.Must(mir.ParseBody(amdgputest.Target(t, "gfx900"), "%0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec")),
	} {
		if len(f.Blocks) == 0 {
			f.NewBlock().Insts = []amdgpu.Inst{f.Build(op.S_ENDPGM)}
		}
		t.Run(name, func(t *testing.T) {
			assert.Len(t, withSeverity(diag.SeverityUnchecked, hazard.Check(f, hazard.Options{})), 1)
			assert.Len(t, withSeverity(diag.SeverityUnchecked, waitcnt.Check(f, waitcnt.Options{})), 1)
			result, err := hazard.Repair(f, hazard.Options{})
			assert.True(t, err != nil || len(withSeverity(diag.SeverityUnchecked, result.Remaining)) == 1)
			assert.Empty(t, hazard.Pass().Check(flow.Prepare(f), pass.Options{}), "package verify says it in the whole check")
		})
	}
}
