package build_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify/emu"
)

func checkSpillAndReload(t *bench) {
	descriptor, pointer := amdgpu.SGPR(36, 4), amdgpu.SGPR(32, 1)
	var frames []build.Frame
	if t.target.Generation() < 12 {
		frames = append(frames, build.Frame{Descriptor: descriptor}, build.Frame{Descriptor: descriptor, Pointer: pointer})
	}
	if t.target.Generation() >= 9 {
		frames = append(frames, build.Frame{}, build.Frame{Pointer: pointer})
	}
	for _, frame := range frames {
		if t.exec = someLanes; frame.Descriptor != amdgpu.NoReg {
			t.exec = 2 // the interpreter does not interleave the lanes of a buffer
		}
		frame.Lanes = []amdgpu.Reg{amdgpu.VGPR(50, 1), amdgpu.VGPR(51, 1)}
		for _, bank := range t.banks() {
			for _, padding := range []int64{0, 4088, 1 << 23} {
				b := t.builder()
				b.Frame = frame
				b.Function.NewStackSlot(amdgpu.StackObject{Size: padding})
				b.NewSpillSlot(s(0, t.target.WaveSize()/2-1))
				b.NewSpillSlot(s(0, t.target.WaveSize()/2-1))
				first, second := b.NewSpillSlot(bank(4, 4)), b.NewSpillSlot(bank(8, 4))
				b.Spill(first, bank(4, 4))
				b.Spill(second, bank(8, 4))
				b.Reload(bank(12, 4), first)
				b.Reload(bank(16, 4), second)
				_, laneVGPRs := build.LayOutFrame(b.Function)
				require.LessOrEqual(t, laneVGPRs, 2)
				require.NoError(t, b.Expand())
				t.expect(b, bank(12, 8), valueOf(bank(4, 8)), func(w *emu.Wave) {
					w.Set(pointer, 256)
					w.Set(descriptor.Slice(0, 2), 1<<20)
				})
			}
		}
	}
}

func TestScalarSpillNeedsLanes(t *testing.T) {
	b := build.New(&amdgpu.Function{Target: amdgputest.Target(t, "gfx900")})
	b.Spill(b.NewSpillSlot(s(4, 2)), s(4, 2))
	require.ErrorIs(t, b.Expand(), build.ErrNoScratch)
	require.Equal(t, op.SI_SPILL_S64_SAVE, b.Block.Insts[0].Op)
	require.Len(t, b.Block.Insts, 1)
}

// Each of these pseudo-instructions has one right expansion, so llc's must be the same.
func TestExpandAgreesWithLLC(t *testing.T) {
	pseudos := []string{
		"$sgpr4 = S_XOR_B32_term $sgpr5, $sgpr6",
		"$vgpr0 = V_SET_INACTIVE_B32 0, $vgpr1, 0, $vgpr2, MASK",
		"MASK = ENTER_STRICT_WWM -1\nEXEC = EXIT_STRICT_WWM MASK",
		"MASK = ENTER_STRICT_WQM -1\nEXEC = EXIT_STRICT_WQM MASK",
		"$vgpr0 = SI_SPILL_S32_TO_VGPR $sgpr4, 3, $vgpr0\n$sgpr5 = SI_RESTORE_S32_FROM_VGPR $vgpr0, 3",
		"$sgpr4_sgpr5 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) @g + 8, target-flags(amdgpu-rel32-hi) @g + 8",
		"$sgpr4_sgpr5 = S_GETPC_B64_pseudo",
		"$vgpr0_vgpr1 = V_MOV_B64_DPP_PSEUDO $vgpr0_vgpr1, $vgpr2_vgpr3, 1, 15, 15, 0",
		"$vgpr0_vgpr1 = V_INDIRECT_REG_WRITE_MOVREL_B32_V2 $vgpr0_vgpr1, $vgpr4, 11",
		"$sgpr4_sgpr5 = S_INDIRECT_REG_WRITE_MOVREL_B32_V2 $sgpr4_sgpr5, $sgpr8, 3",
		"$vgpr0_vgpr1 = V_INDIRECT_REG_WRITE_GPR_IDX_B32_V2 $vgpr0_vgpr1, $vgpr4, $sgpr4, 11",
		"$vgpr4 = V_INDIRECT_REG_READ_GPR_IDX_B32_V2 $vgpr0_vgpr1, $sgpr4, 11",
		"SI_RETURN implicit $vgpr0",
	}
	for processor, lacks := range map[string]string{"gfx803": "none", "gfx942": "MOVREL", "gfx1100": "GPR_IDX", "gfx1201": "GPR_IDX"} {
		target := amdgputest.Target(t, processor)
		registers := strings.NewReplacer("MASK", amdgpu.SGPR(8, target.WaveSize()/32).MIRName(), "EXEC", target.EXEC().MIRName())
		var functions []*amdgpu.Function
		for _, pseudo := range slices.DeleteFunc(slices.Clone(pseudos), func(p string) bool { return strings.Contains(p, lacks) }) {
			f, err := mir.ParseBody(target, registers.Replace(pseudo))
			require.NoError(t, err)
			f.Name, functions = fmt.Sprint("f", len(functions)), append(functions, f)
		}
		want := emitted(t, target, functions, "-start-before=postrapseudos")
		for _, f := range functions {
			require.NoError(t, (&build.Builder{Function: f}).Expand())
		}
		require.Equal(t, want, emitted(t, target, functions, "-start-after=postrapseudos"), processor)
	}
}

// emitted returns the instructions that llc makes of some functions, without its waits.
func emitted(t *testing.T, target *amdgpu.Target, functions []*amdgpu.Function, start string) []string {
	var text strings.Builder
	require.NoError(t, mir.Write(&text, functions...))
	flags := append(amdgputest.Flags(target), "-x=mir", "-verify-machineinstrs", "-enable-post-misched=0", start)
	assembly := amdgputest.LLVM(t, "llc").Run(t, []byte(text.String()), flags...)
	return slices.DeleteFunc(regexp.MustCompile(`(?m)^\t[sv]_.*`).FindAllString(string(assembly), -1),
		regexp.MustCompile(`s_(wait|nop|delay)`).MatchString)
}

func checkExpandKeepsValues(t *bench) {
	f, err := mir.ParseBody(t.target, `
			$vgpr0_vgpr1 = V_MOV_B64_PSEUDO 81985529216486895
			$sgpr0_sgpr1 = S_MOV_B64_IMM_PSEUDO -81985529216486895
			$vgpr2_vgpr3 = COPY $sgpr0_sgpr1
			$vgpr4_vgpr5 = V_MOV_B64_PSEUDO $vgpr2_vgpr3
			$vgpr6 = COPY $vgpr6, implicit-def $vgpr6_vgpr7`)
	require.NoError(t, err)
	b := &build.Builder{Function: f}
	require.NoError(t, b.Expand())
	require.NotRegexp(t, "PSEUDO|COPY", listing(f))
	_, after := t.run(b, nil)
	require.EqualValues(t, 81985529216486895, after.Get(amdgpu.VGPR(0, 2), 0))
	require.EqualValues(t, -81985529216486895, int64(after.Get(amdgpu.VGPR(4, 2), 0)))
}

func TestExpandCompilerOutput(t *testing.T) {
	llc := amdgputest.LLVM(t, "llc")
	for _, processor := range []string{"gfx942", "gfx1201"} {
		flags := append(amdgputest.Flags(amdgputest.Target(t, processor)), "-x=mir")
		selected, err := mir.Read(amdgputest.Corpus(t, processor, amdgputest.Selected)[0].Data, mir.Options{})
		require.NoError(t, err)
		text, err := selected.Bytes()
		require.NoError(t, err)
		file, err := mir.Read(llc.Run(t, text, append(flags, "-start-before=si-fix-sgpr-copies", "-stop-before=postrapseudos")...), mir.Options{})
		require.NoError(t, err)
		for _, f := range file.Functions {
			require.NoError(t, (&build.Builder{Function: f}).Expand())
			require.NotRegexp(t, "PSEUDO|COPY|_term|SI_PC", listing(f))
		}
		text, err = file.Bytes()
		require.NoError(t, err)
		llc.Run(t, text, append(flags, "-start-after=postrapseudos", "-verify-machineinstrs", "-filetype=null")...)
	}
}

func TestScratchDescriptorAgreesWithLLC(t *testing.T) {
	const kernel = `define amdgpu_kernel void @k() {
		%p = alloca i32, addrspace(5)
		store volatile i32 0, ptr addrspace(5) %p
		ret void }`
	for _, target := range []*amdgpu.Target{
		amdgputest.Target(t, "gfx600"), amdgputest.Target(t, "gfx803"), amdgputest.Target(t, "gfx900"),
		amdgputest.Target(t, "gfx1030"), amdgputest.Target(t, "gfx1030", 64),
	} {
		assembly := amdgputest.LLVM(t, "llc").Run(t, []byte(kernel), append(amdgputest.Flags(target), "-mtriple=amdgcn--")...)
		require.Contains(t, string(assembly), fmt.Sprintf(", %#x\n", build.ScratchDescriptor(target, false)>>32))
	}
}
