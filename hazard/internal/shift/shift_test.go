package shift_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/hazard/internal/hazardtest"
	"github.com/siren/siren/hazard/internal/shift"
	"github.com/siren/siren/verify/emu"
)

func TestRepairKeepsEveryValue(t *testing.T) {
	for name, c := range map[string]struct{ result, value string }{
		"through the result":       {"$vgpr2_vgpr3", "$vgpr4_vgpr5"},
		"amount in the result":     {"$vgpr6_vgpr7", "$vgpr4_vgpr5"},
		"amount in the value":      {"$vgpr2_vgpr3", "$vgpr6_vgpr7"},
		"in place":                 {"$vgpr2_vgpr3", "$vgpr2_vgpr3"},
		"in place at v0":           {"$vgpr0_vgpr1", "$vgpr0_vgpr1"},
		"in place with the amount": {"$vgpr6_vgpr7", "$vgpr6_vgpr7"},
	} {
		t.Run(name, func(t *testing.T) {
			target := amdgputest.Target(t, "gfx90a")
			before, err := mir.ParseBody(target, c.result+" = V_LSHLREV_B64_e64 $vgpr7, "+c.value+", implicit $exec")
			require.NoError(t, err)
			after := before.Clone()
			require.Positive(t, hazardtest.Engine(shift.Pass).Repair(after, pass.Options{}))
			assert.Empty(t, hazardtest.Engine(shift.Pass).Check(after, pass.Options{Profile: diag.Strict}))

			report, err := emu.Compare(before, after, emu.Options{})
			require.NoError(t, err)
			assert.Nil(t, report.Difference)
			assert.Positive(t, report.Values)

			var text bytes.Buffer
			require.NoError(t, mir.Write(&text, after))
			amdgputest.LLVM(t, "llc").Run(t, text.Bytes(), "-mtriple=amdgcn--", "-mcpu=gfx90a", "-x", "mir", "-run-pass=none", "-o", "-")
		})
	}
}
