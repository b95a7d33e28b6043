package compile_test

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/legalize/compile"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/emu"
)

func parse(t testing.TB, processor, body string) *amdgpu.Function {
	t.Helper()
	f, err := mir.ParseBody(amdgputest.Target(t, processor), body)
	require.NoError(t, err)
	return f
}

// compileAndCompare compiles a copy of a function, and requires that it computes the same.
func compileAndCompare(t testing.TB, before *amdgpu.Function, opts compile.Options) (*amdgpu.Function, compile.Result) {
	t.Helper()
	after := before.Clone()
	result, err := compile.Function(after, opts)
	require.NoError(t, err, before.Name)
	require.Equal(t, amdgpu.StageAllocated, after.Stage())
	report, err := emu.Compare(before, after, emu.Options{Trials: 4, AssumeUniform: opts.AssumeUniform, IgnoreScratch: true, StepLimit: 4000})
	require.NoError(t, err, before.Name)
	require.Nil(t, report.Difference, "%s: %v\n%s", before.Name, report.Difference, listing(after))
	require.NotZero(t, report.Values, before.Name)
	return after, result
}

// cleanAssembly writes functions, and requires that no pass has anything to say about the text.
func cleanAssembly(t testing.TB, functions ...*amdgpu.Function) []byte {
	t.Helper()
	var text bytes.Buffer
	require.NoError(t, asm.Write(&text, functions...))
	report, err := check.Bytes(t.Context(), "compiled.s", text.Bytes(), check.Options{})
	require.NoError(t, err)
	require.Empty(t, report.Findings)
	return text.Bytes()
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		"%0:sreg_64 = IMPLICIT_DEF\nSI_CALL_ISEL %0, 0\nS_ENDPGM 0":                             "calls are not compiled",
		"%0:sreg_32 = S_ADD_I32 $sp_reg, 64\n$sp_reg = COPY %0\nS_ENDPGM 0":                     "dynamic stack",
		"INLINEASM &\"s_nop 0\", 1\nS_ENDPGM 0":                                                 "inline assembly",
		"%0:vgpr_32 = STRICT_WWM $vgpr0\nS_ENDPGM 0, implicit %0":                               "STRICT_WWM is not compiled for gfx900",
		"%0:vgpr_32 = V_MOV_B32_e32 0":                                                          "does not end with a return",
		"%0:vgpr_32 = V_NOT_B32_e32 %1:vgpr_32\n%1 = V_NOT_B32_e32 %0\nS_ENDPGM 0, implicit %1": "%1",
	} {
		f := parse(t, "gfx900", body)
		before := listing(f)
		_, err := compile.Function(f, compile.Options{})
		var refusal *legalize.Error
		require.ErrorAs(t, err, &refusal, body)
		assert.Contains(t, refusal.Cause, want)
		assert.Equal(t, before, listing(f), "a refused function stays as it was")
	}
}

// newPressure returns a kernel that loads many values before it uses any.
func newPressure(t testing.TB, processor string, values int) *amdgpu.Function {
	t.Helper()
	k, err := compile.NewKernel(amdgputest.Target(t, processor), compile.Signature{
		Name: "pressure", Parameters: []compile.Parameter{compile.Pointer("data")}, WorkgroupSize: [3]int{64},
	})
	require.NoError(t, err)
	offset := k.Compute(op.V_LSHLREV_B32_e64, imm(2), k.WorkItemID[0])
	var loaded []amdgpu.Operand
	for i := range values {
		loaded = append(loaded, k.Compute(op.GLOBAL_LOAD_DWORD_SADDR, k.Arguments[0], offset, imm(256*i)))
	}
	sum := offset
	for _, value := range loaded {
		sum = k.Compute(op.V_XOR_B32_e64, k.Compute(op.V_LSHLREV_B32_e64, imm(1), sum), value)
	}
	k.Emit(op.GLOBAL_STORE_DWORD_SADDR, offset, sum, k.Arguments[0])
	k.Return()
	require.NoError(t, k.Err())
	return k.Function
}

func TestOccupancyLimitsTheRegisters(t *testing.T) {
	for processor, waves := range map[string]int{"gfx900": 8, "gfx942": 8, "gfx1030": 16, "gfx1100": 16} {
		f := newPressure(t, processor, 110)
		_, free := compileAndCompare(t, f, compile.Options{})
		assert.Less(t, free.Occupancy, waves, processor)
		assert.Zero(t, free.ScratchBytes, processor)

		after, limited := compileAndCompare(t, f, compile.Options{Occupancy: waves})
		assert.Equal(t, waves, limited.Occupancy, processor)
		assert.InDelta(t, free.VGPRs-limited.VGPRs, limited.SpilledVGPRs, 3, "%s spills little more than it must", processor)
		assert.Equal(t, 4*limited.SpilledVGPRs, after.Launch().Get(launch.PrivateSegmentSize), processor)
		cleanAssembly(t, after)
	}
}

func TestFarSlotsAndHighVGPRs(t *testing.T) {
	after, _ := compileAndCompare(t, newPressure(t, "gfx1010", 1100), compile.Options{VGPRs: 8})
	assert.Contains(t, listing(after), "BUFFER_LOAD_DWORD_OFFEN")
	after, result := compileAndCompare(t, newPressure(t, "gfx1250", 300), compile.Options{})
	assert.Greater(t, result.VGPRs, 300)
	assert.Regexp(t, `(?s)hwreg\(HW_REG_WAVE_MODE, 25, 1\), 1.*s_set_vgpr_msb`, string(cleanAssembly(t, after)))
}

func TestLimitTooTightForOneInstruction(t *testing.T) {
	_, err := compile.Function(newPressure(t, "gfx900", 4), compile.Options{VGPRs: 1})
	require.ErrorContains(t, err, "the limit leaves too few vector registers")
}

// v_writelane writes a lane whatever EXEC is. In the arm of a branch it must spare what the other lanes keep for the join,
// although that is dead in the arm's own lanes.
func TestWholeWaveWriteSparesInactiveLanes(t *testing.T) {
	f := parse(t, "gfx942", `
	bb.0:
		%0:vgpr_32 = V_NOT_B32_e32 $vgpr0
		%1:sreg_64 = V_CMP_LT_U32_e64 5, $vgpr1
		%2:sreg_64 = SI_IF %1, %bb.2
	bb.1:
		%3:vgpr_32 = IMPLICIT_DEF
		%4:vgpr_32 = V_WRITELANE_B32 77, 3, %3
		%5:sreg_32 = V_READLANE_B32 %4, 3
		%6:vgpr_32 = V_NOT_B32_e32 %5
	bb.2:
		%7:vgpr_32 = PHI %0, %bb.0, %6, %bb.1
		SI_END_CF %2
		$vgpr0 = COPY %7
		SI_RETURN implicit $vgpr0`)
	f.Kind = amdgpu.Callable
	after := f.Clone()
	_, err := compile.Function(after, compile.Options{})
	require.NoError(t, err)
	report, err := emu.Compare(f, after, emu.Options{Trials: 32})
	require.NoError(t, err)
	require.Nil(t, report.Difference, listing(after))
}

func TestCallableKeepsWhatItsCallerReliesOn(t *testing.T) {
	var body strings.Builder
	const values = 90
	for i := range values {
		body.WriteString(strings.ReplaceAll("%sN:sreg_32 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 0, 0\n%vN:vgpr_32 = V_XOR_B32_e64 %sN, $vgpr0\n", "N", strconv.Itoa(i)))
	}
	for i := range values {
		body.WriteString(strings.ReplaceAll("$vgpr0 = V_XAD_U32_e64 %sN, %vN, $vgpr0\n", "N", strconv.Itoa(i)))
	}
	f := parse(t, "gfx900", body.String()+"SI_RETURN implicit $vgpr0")
	f.Kind = amdgpu.Callable
	after, result := compileAndCompare(t, f, compile.Options{})
	require.NotZero(t, result.SpilledSGPRs)

	const active = 0xff00ff
	untouched, w := emu.NewWave(after, 1), emu.NewWave(after, 1)
	w.Set(amdgpu.EXEC, active)
	require.NoError(t, w.Run())
	for n := range result.VGPRs {
		for lane := range 64 {
			if r := amdgpu.VGPR(n, 1); active>>lane&1 == 0 || n >= 40 && n/8%2 == 1 {
				require.Equal(t, untouched.Get(r, lane), w.Get(r, lane), "lane %d of %s", lane, r)
			}
		}
	}
	for _, n := range []int{0, 3, 30, 31, 32, 39, 48, 55, 64, 71, 80, 87, 96, 101} {
		assert.Equal(t, untouched.Get(amdgpu.SGPR(n, 1), 0), w.Get(amdgpu.SGPR(n, 1), 0), "s%d", n)
	}
}

func TestKernelGetsItsInputs(t *testing.T) {
	for _, processor := range []string{"gfx700", "gfx900", "gfx942", "gfx1100", "gfx1201"} {
		target := amdgputest.Target(t, processor)
		k, err := compile.NewKernel(target, compile.Signature{
			Name: "k", Parameters: []compile.Parameter{compile.Value("n", 4), compile.Pointer("p")}, Dimensions: 3, LDSBytes: 512,
		})
		require.NoError(t, err)
		k.Barrier()
		for i, value := range append(append(k.WorkItemID, k.WorkgroupID...), k.Arguments[0], k.Arguments[1].Part(amdgpu.Dwords(1, 1))) {
			k.Copy(amdgpu.VGPR(10+i, 1).Operand(), value)
		}
		k.Return()
		_, err = compile.Function(k.Function, compile.Options{})
		require.NoError(t, err, processor)
		text := string(cleanAssembly(t, k.Function))
		assert.Contains(t, text, ".amdhsa_group_segment_fixed_size 512")
		assert.Regexp(t, `(?s)\.offset: +8.*\.value_kind: +global_buffer`, text)

		w := emu.NewWave(k.Function, 1)
		launchWave(w, k.Function, map[launch.Field][]uint64{
			launch.KernargPointer: {0x1000}, launch.WorkItemIDs: {1, 2, 3}, launch.WorkgroupIDX: {4}, launch.WorkgroupIDY: {5}, launch.WorkgroupIDZ: {6},
		})
		w.Store(emu.Global, 0, 0x1000, 7)
		w.Store(emu.Global, 0, 0x100c, 8)
		require.NoError(t, w.Run())
		for i := range 8 {
			assert.Equal(t, uint64(i+1), w.Get(amdgpu.VGPR(10+i, 1), 0), "%s: input %d", processor, i)
		}
	}
}

func launchWave(w *emu.Wave, f *amdgpu.Function, values map[launch.Field][]uint64) {
	regs := map[amdgpu.Reg]uint64{}
	for _, input := range f.Target.LaunchInputs(f.Launch()) {
		if given := values[input.Field]; given != nil {
			regs[input.Reg] |= given[input.Index] << input.Shift
		}
	}
	for r, value := range regs {
		w.Set(r, value)
	}
}

func TestBadSignatures(t *testing.T) {
	for want, s := range map[string]compile.Signature{
		"it needs a name":               {},
		"parameter x cannot have 3":     {Name: "k", Parameters: []compile.Parameter{compile.Value("x", 3)}},
		"1, 2 or 3 dimensions":          {Name: "k", Dimensions: 4},
		"from 1 to 1024 work-items":     {Name: "k", WorkgroupSize: [3]int{64, 64}},
		"group_segment_fixed_size must": {Name: "k", LDSBytes: -1},
	} {
		_, err := compile.NewKernel(amdgputest.Target(t, "gfx942"), s)
		assert.ErrorContains(t, err, want)
	}
}

func TestWideVectorsAreComputedOneElementAtATime(t *testing.T) {
	const elements = 40
	k, err := compile.NewKernel(amdgputest.Target(t, "gfx942"), compile.Signature{Name: "k"})
	require.NoError(t, err)
	k.Function.IsSSA = true
	id := k.WorkItemID[0]
	values := lo.Times(elements, func(i int) amdgpu.Operand { return k.Compute(op.V_ADD_U32_e64, imm(i+1), id) })
	values = lo.Map(values, func(v amdgpu.Operand, _ int) amdgpu.Operand { return k.Compute(op.V_MUL_LO_U32_e64, v, v) })
	address := k.Compute(op.V_LSHLREV_B32_e64, imm(2), id)
	for i, v := range values {
		k.Emit(op.DS_WRITE_B32_gfx9, address, v, imm(256*i))
	}
	k.Return()
	_, result := compileAndCompare(t, k.Function, compile.Options{})
	assert.Equal(t, 3, result.VGPRs)
}

func TestBareBarrierOrdersLDS(t *testing.T) {
	const body = "%0:vgpr_32 = COPY $vgpr0\nDS_WRITE_B32_gfx9 %0, %0, 0, 0\nGLOBAL_STORE_DWORD_SADDR %0, %0, $sgpr0_sgpr1, 0, 0\nS_BARRIER\nS_ENDPGM 0"
	for processor, want := range map[string]string{"gfx900": "s_waitcnt vmcnt(0) lgkmcnt(0)", "gfx942": "s_waitcnt lgkmcnt(0)"} {
		after, _ := compileAndCompare(t, parse(t, processor, body), compile.Options{})
		insts := after.Blocks[0].Insts
		assert.Equal(t, want, asm.Format(after, &insts[len(insts)-3]), processor)
	}
}

func TestConstantsAreSetOnceAndInPairs(t *testing.T) {
	const body = `
		$vgpr0 = V_MOV_B32_e32 0
		$vgpr1 = V_MOV_B32_e32 1
		S_CBRANCH_SCC1 %bb.2
	bb.1:
		$vgpr0 = V_MOV_B32_e32 0
		$vgpr1 = V_NOT_B32_e32 $vgpr0
	bb.2:
		S_ENDPGM 0, implicit $vgpr0, implicit $vgpr1`
	after, _ := compileAndCompare(t, parse(t, "gfx1100", body), compile.Options{})
	assert.Equal(t, 4, after.NumInsts(), listing(after))
	assert.True(t, after.Blocks[0].Insts[0].Desc().IsVOPD())
}

func TestFinishedFrameIsRefused(t *testing.T) {
	f := parse(t, "gfx942", "S_ENDPGM 0")
	f.NewStackSlot(amdgpu.StackObject{Size: 4})
	_, err := compile.Function(f, compile.Options{})
	require.ErrorContains(t, err, "its frame already")
}
