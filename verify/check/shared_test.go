package check_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check"
)

func TestKernelsThatShareAHelperAreCheckedAndRepaired(t *testing.T) {
	const kernel = ".amdhsa_kernel K\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel\n"
	source := `.p2align 8
a: s_call_b64 s[4:5], helper
v_not_b32 v2, v1
s_endpgm
.p2align 8
b: s_call_b64 s[4:5], helper
s_waitcnt lgkmcnt(0)
v_not_b32 v2, v1
s_endpgm
helper: v_lshlrev_b32 v1, 2, v0
ds_swizzle_b32 v1, v1
s_setpc_b64 s[4:5]
.rodata
.p2align 6
` + strings.ReplaceAll(kernel, "K", "a") + strings.ReplaceAll(kernel, "K", "b")
	assert.Equal(t, []string{"3 waitcnt/read"}, places(checked(t, source, on("gfx906"))))

	file := lo.Must(asm.Read(source, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx906"}}))
	for form, data := range map[string][]byte{"source": []byte(source), "object": lo.Must(lo.Must(file.Object()).Relocatable())} {
		repaired, err := check.Repair(t.Context(), "k", data, check.RepairOptions{Options: on("gfx906")})
		require.NoError(t, err, form)
		require.NoError(t, repaired.Declined, form)
		assert.Equal(t, 1, repaired.Edits, form)
		assert.True(t, repaired.IsClean(), form)
	}
}
