package build_test

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify"
)

func TestMistakesOfACallerAreErrors(t *testing.T) {
	v0 := amdgpu.VGPR(0, 1).Operand()
	for name, mistake := range map[string]func(*build.Builder){
		"no source":          func(b *build.Builder) { b.Copy(b.NewReg(amdgpu.VGPRBank, 32), amdgpu.Operand{}) },
		"a part as a source": func(b *build.Builder) { b.Copy(v0, amdgpu.Whole.Operand()) },
		"no block":           func(b *build.Builder) { b.Block = nil; b.Copy(v0, amdgpu.Imm(1)) },
	} {
		b := build.New(&amdgpu.Function{Target: amdgputest.Target(t, "gfx900")})
		mistake(b)
		require.ErrorIs(t, b.Err(), build.ErrIllegal, name)
	}
}

func TestUnsoundFunctionsAreRefused(t *testing.T) {
	for _, f := range []*amdgpu.Function{{}, {Target: new(amdgpu.Target)}, {Target: amdgputest.Target(t, "gfx900"), Blocks: []*amdgpu.Block{{}}}} {
		_, encoding := machine.Encode(f)
		_, relaxing := flow.Relax(f, amdgpu.NoReg)
		_, repairing := hazard.Repair(f, hazard.Options{})
		_, legalizing := legalize.Function(f, legalize.Options{})
		expanding := (&build.Builder{Function: f}).Expand()
		assert.NotContains(t, []error{encoding, relaxing, repairing, legalizing, expanding, asm.Write(io.Discard, f), mir.Write(io.Discard, f)}, nil)
	}
}

// skipping returns a kernel whose first block may branch over the second.
func skipping(t *testing.T) *amdgpu.Function {
	t.Helper()
	f := &amdgpu.Function{Name: "k", Target: amdgputest.Target(t, "gfx900"), Kind: amdgpu.Kernel}
	b := build.New(f)
	b.NewBlock()
	b.Emit(op.S_SLEEP, amdgpu.Imm(1))
	end := b.NewBlock()
	b.Return()
	require.NoError(t, b.Err())
	require.True(t, flow.SetBranch(f, f.Blocks[0], flow.JumpIf(flow.IfSCCZero, end.ID)))
	return f
}

func TestABranchToARemovedBlockIsCaught(t *testing.T) {
	f := skipping(t)
	f.Blocks = slices.Delete(f.Blocks, 2, 3)
	assert.Len(t, verify.Check(f), 1)
	_, err := machine.Encode(f)
	require.Error(t, err)
	require.ErrorContains(t, asm.Write(io.Discard, f), "has no block")
}

func TestBlocksAreAlignedInCodeAndInText(t *testing.T) {
	f := skipping(t)
	f.Blocks[2].Align = 512
	code, err := machine.Encode(f)
	require.NoError(t, err)
	assert.Len(t, code, 512+machine.WordSize)

	var text bytes.Buffer
	require.NoError(t, asm.Write(&text, f))
	object := amdgputest.LLVM(t, "llvm-mc").Run(t, text.Bytes(), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-filetype=obj")
	assert.Equal(t, amdgputest.LLVM(t, "llvm-objcopy").Run(t, object, "-O", "binary", "-j", ".text", "-", "-"), code)
}

func TestFindingsComeBackAtTheBuildersPosition(t *testing.T) {
	b := build.New(&amdgpu.Function{Target: amdgputest.Target(t, "gfx900")})
	b.Pos = 7
	b.Emit(op.V_ADD_F32_e64, amdgpu.VGPR(0, 1).Operand(), amdgpu.SGPR(0, 1).Operand(), amdgpu.SGPR(1, 1).Operand())
	findings := verify.Check(b.Function)
	require.Len(t, findings, 1)
	assert.Equal(t, b.Pos, findings[0].At.Pos)
}

func TestIsVectorCopy(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx900")}
	v, s := amdgpu.VGPR(0, 1).Operand(), amdgpu.SGPR(0, 1).Operand()
	assert.True(t, build.IsVectorCopy(f, new(f.Build(op.COPY, v, s))))
	assert.False(t, build.IsVectorCopy(f, new(f.Build(op.COPY, s, s))))
}
