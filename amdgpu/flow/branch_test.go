package flow_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

func fromMIR(t *testing.T, processor string, lines ...string) *amdgpu.Function {
	t.Helper()
	f, err := mir.ParseBody(amdgputest.Target(t, processor), strings.Join(lines, "\n"))
	require.NoError(t, err)
	return f
}

func TestBranchOf(t *testing.T) {
	for ending, want := range map[string]*flow.Branch{
		"S_NOP 0":              {When: flow.Always, Taken: flow.Next, Otherwise: flow.Next},
		"S_BRANCH %bb.2":       {When: flow.Always, Taken: 2, Otherwise: flow.Next},
		"S_CBRANCH_VCCZ %bb.2": {When: flow.IfVCCZero, Taken: 2, Otherwise: flow.Next},
		"$exec = S_MOV_B64_term 0\nS_CBRANCH_EXECZ %bb.2\nS_BRANCH %bb.1": {When: flow.IfEXECZero, Taken: 2, Otherwise: 1},

		"S_CBRANCH_SCC0 %bb.2\nS_CBRANCH_VCCZ %bb.1":     nil,
		"%0:sreg_64 = SI_IF $vcc, %bb.2\nS_BRANCH %bb.1": nil,
		"S_SETPC_B64 $sgpr0_sgpr1":                       nil,
		"S_ENDPGM 0":                                     nil,
	} {
		f := fromMIR(t, "gfx900", ending, "bb.1:", "bb.2:")
		got, ok := flow.BranchOf(f.Blocks[0])
		require.Equal(t, want != nil, ok, ending)
		if ok {
			assert.Equal(t, *want, got, ending)
		}
		assert.Equal(t, ok, flow.SetBranch(f, f.Blocks[0], flow.Jump(1)), ending)
	}
}

func TestReversingKeepsThePaths(t *testing.T) {
	for when := flow.Never; when <= flow.IfEXECNotZero; when++ {
		for _, otherwise := range []amdgpu.BlockID{flow.Next, 1} {
			f := fromMIR(t, "gfx900", "successors: %bb.1", "$sgpr0 = S_MOV_B32 0", "bb.1:", "$sgpr0 = S_MOV_B32 1", "bb.2:")
			branch := flow.Branch{When: when, Taken: 2, Otherwise: otherwise}
			for seed := range uint64(2) {
				for _, form := range []flow.Branch{branch, branch.Reversed()} {
					require.True(t, flow.SetBranch(f, f.Blocks[0], form))
					require.Empty(t, verify.Check(f))
					w := emu.NewWave(f, 0)
					for _, r := range []amdgpu.Reg{amdgpu.SCC, amdgpu.VCC, amdgpu.EXEC} {
						w.Set(r, seed)
					}
					require.NoError(t, w.Run())
					isTaken := when == flow.Always || when != flow.Never && uint64(when%2) == seed
					require.Equal(t, isTaken, w.Get(amdgpu.SGPR(0, 1), 0) == 0, "%+v", form)
				}
			}
		}
	}
}

func TestBranchRange(t *testing.T) {
	for distance, want := range map[int64]bool{131072: true, 131076: false, -131068: true, -131072: false, 6: false} {
		assert.Equal(t, want, flow.InBranchRange(distance), distance)
	}
}

// farApart returns a function whose forward and backward branches span some s_nop.
func farApart(t *testing.T, processor string, count int) *amdgpu.Function {
	f := fromMIR(t, processor, "S_CMP_EQ_U32 $sgpr0, 0", "S_CBRANCH_SCC1 %bb.2", "bb.1:", "S_CMP_EQ_U32 $sgpr1, 0",
		"bb.2:", "$sgpr1 = S_CSELECT_B32 1, 0", "S_CBRANCH_VCCZ %bb.1", "S_BRANCH %bb.3", "bb.3:", "S_ENDPGM 0")
	f.Name, f.Kind = "far", amdgpu.Kernel
	f.Blocks[1].Insts = append(f.Blocks[1].Insts, slices.Repeat([]amdgpu.Inst{f.Build(op.S_NOP, amdgpu.Imm(0))}, count)...)
	return f
}

func TestRelax(t *testing.T) {
	scratch := amdgpu.SGPR(10, 3)
	for count, want := range map[int]int{32765: 0, 32766: 1, 32767: 2} {
		relaxed, err := flow.Relax(farApart(t, "gfx900", count), scratch)
		require.NoError(t, err)
		require.Equal(t, want, relaxed, count)
	}
	for _, tooLittle := range []amdgpu.Reg{amdgpu.NoReg, amdgpu.SGPR(11, 3), amdgpu.SGPR(10, 2)} {
		_, err := flow.Relax(farApart(t, "gfx900", 40000), tooLittle)
		require.ErrorIs(t, err, flow.ErrNoScratch)
	}
	for _, processor := range []string{"gfx600", "gfx942", "gfx1201"} {
		f := farApart(t, processor, 33000)
		for range 2 { // the second time, only the distances change
			f.Blocks[0].Insts = slices.Insert(f.Blocks[0].Insts, 0, f.Build(op.S_NOP, amdgpu.Imm(1)))
			longest := slices.MaxFunc(f.Blocks, func(a, b *amdgpu.Block) int { return len(a.Insts) - len(b.Insts) })
			longest.Insts = append(longest.Insts, f.Build(op.S_NOP, amdgpu.Imm(1)))
			_, err := flow.Relax(f, scratch)
			require.NoError(t, err)
		}
		require.Empty(t, verify.Check(f))

		// The reader works the targets out from the distances alone.
		var text bytes.Buffer
		require.NoError(t, asm.Write(&text, f))
		file, err := asm.Read(text.Bytes(), asm.Options{Target: amdgpu.TargetChoice{ID: processor}})
		require.NoError(t, err)
		require.Equal(t, []op.Code{op.S_CSELECT_B32, op.S_CMP_EQ_U32}, longJumpTargets(file.Functions[0]))
		t.Run(processor, func(t *testing.T) {
			amdgputest.LLVM(t, "llvm-mc").Run(t, text.Bytes(), "-triple=amdgcn-amd-amdhsa", "-mcpu="+processor, "-filetype=obj")
		})
	}
}

func longJumpTargets(f *amdgpu.Function) (first []op.Code) {
	g := flow.NewGraph(f)
	for i, b := range f.Blocks {
		if len(b.Insts) > 0 && b.Insts[len(b.Insts)-1].Is(amdgpu.Local) {
			first = append(first, f.Blocks[g.Succs[i][0].To].Insts[0].Op)
		}
	}
	return first
}

// The function sums 1 to n in each lane whose n is above 2, and leaves 0 in the others.
func TestMaskIfAndLoop(t *testing.T) {
	for _, processor := range []string{"gfx600", "gfx803", "gfx942", "gfx1030", "gfx1201"} {
		target := amdgputest.Target(t, processor)
		f := &amdgpu.Function{Name: "sum", Target: target}
		n, sum := amdgpu.VGPR(0, 1).Operand(), amdgpu.VGPR(1, 1).Operand()
		mask := func(first int) amdgpu.Operand { return amdgpu.SGPR(first, target.WaveSize()/32).Operand() }
		b := build.New(f)
		b.Scratch = []amdgpu.Reg{amdgpu.SGPR(10, 2)}
		head := b.Block
		b.Constant(sum, 0)
		b.Compare(mask(0), amdgpu.Imm(2), build.Below, n)
		preheader, loop := b.NewBlock(), b.NewBlock()
		b.Add(sum, sum, n)
		b.Add(n, n, amdgpu.Imm(-1))
		b.Compare(mask(0), n, build.NotEqual, amdgpu.Imm(0))
		b.NewBlock()
		join := b.NewBlock()
		require.NoError(t, b.Err())
		require.Error(t, flow.MaskIf(f, join, head, mask(0), mask(2)))
		require.NoError(t, flow.MaskLoop(f, preheader, loop, mask(0), mask(4)))
		require.NoError(t, flow.MaskIf(f, head, join, mask(0), mask(2)))
		require.Error(t, flow.MaskLoop(f, preheader, loop, mask(0), mask(4)))
		require.Empty(t, verify.Check(f))
		require.Equal(t, 1, flow.PrologueLen(f, join))

		for _, exec := range []uint64{0xf0f0f0f7, 0x3} {
			w := emu.NewWave(f, 1)
			w.Set(target.EXEC(), exec)
			w.Set(sum.Reg(), 0)
			for lane := range target.WaveSize() {
				w.SetLane(n.Reg(), lane, uint64(lane))
			}
			require.NoError(t, w.Run())
			require.Equal(t, exec, w.Get(target.EXEC(), 0))
			for lane := range target.WaveSize() {
				want := 0
				if lane > 2 && exec>>lane&1 != 0 {
					want = lane * (lane + 1) / 2
				}
				require.EqualValues(t, want, w.Get(sum.Reg(), lane), "lane %d", lane)
			}
		}
	}
}

func TestMaskedSSACompiles(t *testing.T) {
	f := fromMIR(t, "gfx942", `
		%0:vgpr_32 = COPY $vgpr0
		%1:sreg_64_xexec = V_CMP_LT_U32_e64 2, %0
		bb.1:
		bb.2:
		%2:vgpr_32 = PHI %0, %bb.1, %3, %bb.2
		%3:vgpr_32 = V_ADD_U32_e32 -3, %2
		%4:sreg_64_xexec = V_CMP_LT_U32_e64 2, %3
		bb.3:
		bb.4:
		%5:vgpr_32 = PHI %0, %bb.0, %3, %bb.3
		$vgpr0 = COPY %5
		SI_RETURN implicit $vgpr0`)
	saved := func() amdgpu.Operand { return f.NewVirtual(f.Target.LaneMaskClass()).Operand() }
	require.NoError(t, flow.MaskLoop(f, f.Blocks[1], f.Blocks[2], amdgpu.Virtual(4).Operand(), saved()))
	require.NoError(t, flow.MaskIf(f, f.Blocks[0], f.Blocks[4], amdgpu.Virtual(1).Operand(), saved()))
	require.Empty(t, verify.Check(f))
	w := emu.NewWave(f, 1)
	for lane := range 64 {
		w.SetLane(amdgpu.VGPR(0, 1), lane, uint64(lane))
	}
	require.NoError(t, w.Run())
	for lane := range 64 {
		require.EqualValues(t, lane%3, w.Get(amdgpu.VGPR(0, 1), lane))
	}
	var text bytes.Buffer
	require.NoError(t, mir.Write(&text, f))
	amdgputest.LLVM(t, "llc").Run(t, text.Bytes(), "-x=mir", "-mcpu=gfx942", "-start-after=si-fix-sgpr-copies", "-verify-machineinstrs")
}

func TestWhatDependsOnEXEC(t *testing.T) {
	f := fromMIR(t, "gfx900", "$sgpr0_sgpr1 = SI_SPILL_S64_RESTORE %stack.0", "$exec = S_OR_B64 $exec, $sgpr0_sgpr1",
		"$vgpr0 = V_MOV_B32_e32 0", "S_SENDMSG 1", "$sgpr0 = V_READFIRSTLANE_B32 $vgpr0", "SI_KILL_I1_PSEUDO 0, 0",
		"SI_LOOP $vcc, %bb.0")
	b := f.Blocks[0]
	assert.Equal(t, 2, flow.PrologueLen(f, b))
	for i := range b.Insts {
		in := &b.Insts[i]
		terminator, isKill := flow.KillTerminator(in.Op)
		assert.Equal(t, i == 3 || i == 4, flow.NeedsActiveLanes(f, in), in.String())
		assert.Equal(t, i == 5, isKill && terminator == op.SI_KILL_I1_TERMINATOR, in.String())
		assert.Equal(t, i == 6, flow.IsPerLaneBranch(in), in.String())
	}
}
