package legalize_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify/emu"
)

func TestPhysicalRegisters(t *testing.T) {
	formatAssembly := func(f *amdgpu.Function) string {
		var source strings.Builder
		require.NoError(t, asm.Write(&source, f))
		return source.String()
	}
	for _, c := range readCases(t, "assembly.txtar") {
		t.Run(c.name, func(t *testing.T) {
			file, err := asm.Read([]byte(c.source), asm.Options{Target: amdgpu.TargetChoice{ID: c.target.String()}})
			require.NoError(t, err)
			require.Empty(t, file.Findings)
			c.check(t, file.Functions[0], formatAssembly, emu.Options{})
		})
	}
}

func TestCodeWithoutPositionsKeepsItsOwnHazards(t *testing.T) {
	const source = "global_load_dword v1, v[2:3], off\nv_add_f32 v4, v1, v1\nv_add_f32_e64 v5, s0, s1\ns_endpgm\n"
	file, err := asm.Read(source, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx900"}})
	require.NoError(t, err)
	f := file.Functions[0]
	for i := range f.Blocks[0].Insts {
		f.Blocks[0].Insts[i].Pos = 0
	}
	stats, err := legalize.Function(f, legalize.Options{})
	require.NoError(t, err)
	require.Equal(t, 1, stats.CopiesInserted)
	require.Equal(t, 5, f.NumInsts(), "the missing wait is the input's, and not for legalize to add")
}
