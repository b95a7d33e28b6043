package rewrite_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/rewrite"
	"github.com/siren/siren/verify"
)

func TestCompactOnCompilerOutput(t *testing.T) {
	for _, processor := range []string{"gfx700", "gfx942", "gfx1201"} {
		t.Run(processor, func(t *testing.T) {
			llc, target := amdgputest.LLVM(t, "llc"), amdgputest.Target(t, processor)
			flags := append(amdgputest.Flags(target), "-x=mir", "-mtriple="+amdgputest.Triple(target), "-o", "-")
			file, err := mir.Read(amdgputest.Corpus(t, processor, amdgputest.Selected)[1].Data, mir.Options{Target: amdgpu.TargetChoice{ID: processor}})
			require.NoError(t, err)

			var total rewrite.Stats
			for _, f := range file.Functions {
				findings := len(verify.Check(f))
				total.Add(rewrite.Compact(f))
				assert.LessOrEqual(t, len(verify.Check(f)), findings, f.Name)
				assert.Zero(t, rewrite.Compact(f), "a second run over %s", f.Name)
			}
			t.Logf("%+v", total)
			assert.Greater(t, min(total.Folded, total.Removed, total.Shrunk), 1000)

			text, err := file.Bytes()
			require.NoError(t, err)
			llc.Run(t, text, append(flags, "-run-pass=none")...) // which verifies
		})
	}
}

func ExampleCompact() {
	target, _ := amdgpu.ParseTarget("gfx900")
	f := &amdgpu.Function{Target: target, IsSSA: true}
	vgpr := func() amdgpu.Operand { return f.NewVirtual(target.ClassFor(amdgpu.VGPRBank, 32)).Operand() }
	ten, result, v0, v1 := vgpr(), vgpr(), amdgpu.VGPR(0, 1).Operand(), amdgpu.VGPR(1, 1).Operand()
	b := f.NewBlock()
	b.Insts = []amdgpu.Inst{f.Build(op.V_MOV_B32_e32, ten, amdgpu.Float(10)), f.Build(op.V_MAD_F32_e64, result, v0, v1, ten)}

	rewrite.Compact(f)
	for _, in := range b.Insts {
		fmt.Println(in.String())
	}
	// Output: V_MADAK_F32 %1, v0, v1, 0x41200000
}

func TestCompactKeepsTheSelectedVGPRs(t *testing.T) {
	const source = "s_set_vgpr_msb 1\nv_add_f32_e64 v1, v2, s3\nv_add_f32_e64 v1, v2, v3\ns_endpgm"
	file, err := asm.Read(source, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx1250"}})
	require.NoError(t, err)
	f := file.Functions[0]
	assert.Equal(t, 1, rewrite.Compact(f).Shrunk)
	assert.Equal(t, op.V_ADD_F32_e64, f.Blocks[0].Insts[1].Op, "commuting would move v258 to a place that reaches only v0 to v255")
}
