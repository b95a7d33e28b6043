package amdgputest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/verify/emu"
)

func TestRandomProgramsRunAndShowResults(t *testing.T) {
	for _, id := range []string{"gfx600", "gfx803", "gfx950", "gfx1030", "gfx1100", "gfx1201"} {
		g := amdgputest.NewGenerator(amdgputest.Target(t, id), emu.Supports)
		for shape := range amdgputest.NumShapes {
			for seed := range uint64(100) {
				report, err := emu.Compare(g.Program(shape, seed), g.Program(shape, seed), emu.Options{Trials: 2})
				require.NoError(t, err, "%s %v %d", id, shape, seed)
				require.Nil(t, report.Difference, "%s %v %d", id, shape, seed)
				require.Greater(t, report.Values, 2*report.Trials, "%s %v %d: more than EXEC", id, shape, seed)
			}
		}
	}
}
