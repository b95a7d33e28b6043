package legalize_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify/emu"
)

// Input that is wrong beyond repair may be refused or passed on to the verifier, but must not bring a panic.
func TestMalformedInputBringsNoPanic(t *testing.T) {
	const programs = 5000
	generator := amdgputest.NewGenerator(amdgputest.Target(t, "gfx90a"), emu.Supports)
	for seed := range uint64(programs) {
		f := generator.Program(amdgputest.Shape(seed%uint64(amdgputest.NumShapes)), seed)
		random := rand.New(rand.NewPCG(seed, 0))
		for range 3 {
			damage(f, random)
		}
		require.NotPanics(t, func() {
			_, _ = legalize.Function(f, legalize.Options{AssumeUniform: seed%2 == 0})
		}, "program %d", seed)
	}
}

func damage(f *amdgpu.Function, random *rand.Rand) {
	pick := func() *amdgpu.Inst {
		if insts := f.Blocks[random.IntN(len(f.Blocks))].Insts; len(insts) > 0 {
			return &insts[random.IntN(len(insts))]
		}
		return &amdgpu.Inst{}
	}
	in, other := pick(), pick()
	if len(in.Args) == 0 || len(other.Args) == 0 {
		return
	}
	switch place := random.IntN(len(in.Args)); random.IntN(4) {
	case 0:
		in.Args = slices.Delete(in.Args, place, place+1)
	case 1:
		in.Op = other.Op
	default:
		in.Args[place].Set(other.Args[random.IntN(len(other.Args))])
	}
}
