package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

func TestStageFollowsTheFunction(t *testing.T) {
	target, err := amdgpu.ParseTarget("gfx900")
	require.NoError(t, err)
	f := &amdgpu.Function{Target: target, IsSSA: true}
	b := f.NewBlock()
	b.Insts = append(b.Insts, f.Build(op.S_MOV_B32, f.NewVirtual(target.LaneMaskClass()).Operand(), amdgpu.Imm(1)))
	assert.Equal(t, amdgpu.StageSSA, f.Stage())

	f.SetStage(amdgpu.StageVirtual)
	assert.Equal(t, amdgpu.StageVirtual, f.Stage())
	assert.False(t, f.IsSSA)

	b.Insts[0].Args[0].Set(amdgpu.M0.Operand())
	assert.Equal(t, amdgpu.StageAllocated, f.Stage(), "an allocator need not say that it ran")
	f.SetStage(amdgpu.StageAllocated)
	assert.Zero(t, f.NumVirtuals())
}
