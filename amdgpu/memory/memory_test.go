package memory_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/memory"
	"github.com/siren/siren/encoding/mir"
)

func Example() {
	target, err := amdgpu.ParseTarget("gfx942")
	if err != nil {
		log.Fatal(err)
	}
	f, err := mir.ParseBody(target, `
		%1:vreg_64_align2 = GLOBAL_LOAD_DWORDX2 %0:vreg_64_align2, 16, 0
		GLOBAL_STORE_DWORD %0, %1.sub0, 24, 0`)
	if err != nil {
		log.Fatal(err)
	}
	load, store := &f.Blocks[0].Insts[0], &f.Blocks[0].Insts[1]
	access, _ := memory.AccessOf(f, load)
	fmt.Println(access.Base.Address, access.Offset, access.Size, memory.Disjoint(f, load, store))
	// Output: %0 16 8 true
}

func parse(t *testing.T, processor string, lines ...string) (*amdgpu.Function, []*amdgpu.Inst) {
	t.Helper()
	names := strings.NewReplacer("PTR", "$vgpr2_vgpr3", "RSRC", "$sgpr0_sgpr1_sgpr2_sgpr3", "PAIR", "$vgpr4_vgpr5")
	f, err := mir.ParseBody(amdgputest.Target(t, processor), names.Replace(strings.Join(lines, "\n")))
	require.NoError(t, err)
	var insts []*amdgpu.Inst
	for i := range f.Blocks[0].Insts {
		insts = append(insts, &f.Blocks[0].Insts[i])
	}
	return f, insts
}

func TestAccessOf(t *testing.T) {
	for _, c := range []struct{ processor, inst, want string }{
		{"gfx700", "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 3, 0", "s[0:1] nothing 12 4"},
		{"gfx900", "$sgpr4 = S_LOAD_DWORD_SGPR_IMM $sgpr0_sgpr1, $sgpr2, 8, 0", "s[0:1] s2 8 4"},
		{"gfx900", "$vgpr0 = GLOBAL_LOAD_SBYTE_SADDR $sgpr0_sgpr1, $vgpr1, -5, 0", "s[0:1] v1 -5 1"},
		{"gfx900", "GLOBAL_ATOMIC_CMPSWAP PTR, PAIR, 4, 0", "v[2:3] nothing 4 4"},
		{"gfx900", "PAIR = DS_READ2ST64_B32_gfx9 $vgpr0, 3, 1, 0", "v0 nothing 256 516"},
		{"gfx900", "DS_WRITE2_B64_gfx9 $vgpr0, PTR, PAIR, 1, 2, 0", "v0 nothing 8 16"},
		{"gfx900", "$vgpr0 = BUFFER_LOAD_FORMAT_X_OFFEN $vgpr1, RSRC, $sgpr4, 12, 0, 0", "v1 s4 12 0"},
		{"gfx900", "$vgpr0 = DS_BPERMUTE_B32 $vgpr0, $vgpr1, 0", "none"},
		{"gfx900", "$vgpr0 = GLOBAL_LOAD_DWORD", "none"},
		{"gfx942", "GLOBAL_LOAD_LDS_DWORD PTR, 0, 0", "none"},
	} {
		f, insts := parse(t, c.processor, c.inst)
		got := "none"
		if a, ok := memory.AccessOf(f, insts[0]); ok {
			got = fmt.Sprintf("%v %v %d %d", a.Base.Address, a.Base.Offset, a.Offset, a.Size)
		}
		assert.Equal(t, c.want, got, c.inst)
	}
}

func TestSizesAgreeWithLLVM(t *testing.T) {
	compared := 0
	for _, processor := range []string{"gfx600", "gfx803", "gfx942", "gfx1201"} {
		for _, source := range amdgputest.Corpus(t, processor, amdgputest.Allocated) {
			file, err := mir.Read(source.Data, mir.Options{})
			require.NoError(t, err)
			for _, f := range file.Functions {
				for _, b := range f.Blocks {
					for _, in := range b.Insts {
						// LLVM widens scalar loads without saying so in their memory operands.
						if a, ok := memory.AccessOf(f, &in); ok && len(in.Memory()) == 1 && !in.Desc().IsSMEM() {
							require.Equal(t, in.Memory()[0].Size, a.Size, mir.Format(f, &in))
							compared++
						}
					}
				}
			}
		}
	}
	require.Greater(t, compared, 500)
}

func TestDisjoint(t *testing.T) {
	const (
		store       = "GLOBAL_STORE_DWORDX2 PTR, PAIR, 8, 0"
		bufferStore = "BUFFER_STORE_DWORD_OFFEN $vgpr0, $vgpr1, RSRC, 0, 0, 0, 0"
		ldsStore    = "DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0"
		flatLoad    = "$vgpr0 = FLAT_LOAD_DWORD PTR, 0, 0"
	)
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{store, "$vgpr0 = GLOBAL_LOAD_DWORD PTR, 4, 0", true},
		{store, "$vgpr0 = GLOBAL_LOAD_DWORD PTR, 16, 0", true},
		{store, "$vgpr0 = GLOBAL_LOAD_DWORD PTR, 5, 0", false},
		{store, "$vgpr0 = GLOBAL_LOAD_UBYTE PTR, 15, 0", false},
		{store, "$vgpr0 = GLOBAL_LOAD_DWORD PAIR, 100, 0", false},
		{store, "$vgpr0 = GLOBAL_LOAD_DWORD PTR, 16, 0 :: (volatile load (s32), addrspace 1)", false},
		{store, "$sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0", false},
		{store, "$vgpr0 = SCRATCH_LOAD_DWORD $vgpr1, 0, 0", true},
		{store, "$vgpr0 = V_MOV_B32_e32 0", true},
		{store, ldsStore, true},
		{store, bufferStore, false},
		{store, bufferStore + " :: (store (s32) into %stack.0)", true},
		{bufferStore + " :: (store (s32) into %stack.1)", bufferStore + " :: (store (s32) into %stack.0)", true},
		{bufferStore, "$vgpr0 = BUFFER_LOAD_DWORD_OFFEN $vgpr1, RSRC, 0, 4, 0, 0", true},
		{bufferStore, "$vgpr0 = BUFFER_LOAD_DWORD_IDXEN $vgpr1, RSRC, 0, 4, 0, 0", false},
		{bufferStore, "$vgpr0 = BUFFER_LOAD_DWORD_OFFEN $vgpr1, RSRC, $sgpr4, 4, 0, 0", false},
		{ldsStore, flatLoad, false},
		{ldsStore, flatLoad + " :: (load (s32), addrspace 1)", true},
		{ldsStore, "GLOBAL_LOAD_LDS_DWORD PTR, 0, 0", false},
		{ldsStore, "S_BARRIER", false},
	} {
		f, insts := parse(t, "gfx900", c.a, c.b)
		assert.Equal(t, c.want, memory.Disjoint(f, insts[0], insts[1]), "%s and %s", c.a, c.b)
		assert.Equal(t, c.want, memory.Disjoint(f, insts[1], insts[0]), "%s and %s", c.b, c.a)
	}
}

func TestClustering(t *testing.T) {
	f, insts := parse(t, "gfx900", "PAIR = GLOBAL_LOAD_DWORDX2 PTR, 0, 0", "PAIR = GLOBAL_LOAD_DWORDX2 PTR, 56, 0",
		"PAIR = GLOBAL_LOAD_DWORDX2 PTR, 64, 0", "PAIR = GLOBAL_LOAD_DWORDX2 PAIR, 8, 0", "GLOBAL_STORE_DWORDX2 PTR, PAIR, 8, 0")
	assert.True(t, memory.ShouldCluster(f, insts[:3]...))
	assert.False(t, memory.ShouldCluster(f, slices.Repeat(insts[:3], 2)...))
	assert.False(t, memory.ShouldCluster(f, insts[0], insts[3]))
	assert.False(t, memory.ShouldCluster(f, insts[0], insts[4]))
	first, _ := memory.AccessOf(f, insts[0])
	for i, want := range []bool{true, true, false, false} {
		other, _ := memory.AccessOf(f, insts[i])
		assert.Equal(t, want, first.IsNear(other), i)
	}
}

func TestClassification(t *testing.T) {
	for inst, want := range map[string]string{
		"$vgpr0 = FLAT_LOAD_DWORD PTR, 0, 0":                              "flat slow",
		"$vgpr0 = FLAT_LOAD_DWORD PTR, 0, 0 :: (load (s32), addrspace 1)": "slow",
		"$sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0":                    "fast",
		"$vgpr0 = SCRATCH_LOAD_DWORD_SADDR %stack.2, 0, 0":                "slow {2 v0 false}",
		"$vgpr0 = SCRATCH_LOAD_DWORD_SADDR %stack.2, 4, 0":                "slow",
		"BUFFER_STORE_DWORD_OFFEN $vgpr0, %stack.1, RSRC, 0, 0, 0, 0":     "{1 v0 true}",
		"BUFFER_STORE_BYTE_OFFEN $vgpr0, %stack.1, RSRC, 0, 0, 0, 0":      "",
		"SI_SPILL_V64_SAVE PAIR, %stack.1, $sgpr32, 0":                    "{1 v[4:5] true}",
		"$sgpr4 = SI_SPILL_S32_RESTORE %stack.3":                          "{3 s4 false}",
		"$exec_lo = S_MOV_B32 0":                                          "boundary",
		"S_SETREG_B32 $sgpr0, 1":                                          "boundary",
		"S_ENDPGM 0":                                                      "boundary",
		"SCHED_BARRIER 0":                                                 "boundary",
		"SCHED_BARRIER 1":                                                 "",
	} {
		f, insts := parse(t, "gfx900", inst)
		got := ""
		if memory.MayReachFlat(insts[0]) {
			got = "flat "
		}
		got += []string{"", "fast ", "slow "}[memory.LatencyOf(insts[0])]
		if slot, ok := memory.SlotAccessOf(f, insts[0]); ok {
			got += fmt.Sprint(slot)
		}
		if memory.IsSchedulingBoundary(f, insts[0]) {
			got += "boundary"
		}
		assert.Equal(t, want, strings.TrimSpace(got), inst)
	}
}
