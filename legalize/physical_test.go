package legalize_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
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
